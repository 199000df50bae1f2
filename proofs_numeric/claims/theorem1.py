"""Theorem 1: the proxy's optimum concentrates at the true one.

The ℓ1 loss depends on the basis, so the true optimum is not defined by the kernel. Take one sample,
λ = 2, and a basis that starts with its feature. The optimum is min(λ, ‖φ‖₁): truly 1, and 2 for
the proxy, whose ‖φ‖₁ grows as √r. The gap stays 1 while the claimed bound falls to 0, so any
constants fail at a large enough r; the check shows it for c₁ = c₂ = 10.

The proof's trace identity is that of the squared loss. There the objectives differ by exactly
⟨Δ, E(Θ)⟩, with Δ = K̂ − K and E(Θ) = (I − Θ)(I − Θ)ᵀ. Putting each optimiser into the other
problem gives ⟨Δ, E(Θ̂)⟩ ≤ F̂* − F* ≤ ⟨Δ, E(Θ*)⟩. For large λ all three equal tr Δ.
"""

import math
from typing import Any

import numpy as np

from mossart_opt.problem import PENALTIES, Floats, Formulation
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import (
    Check,
    Evidence,
    Plot,
    at_most,
    instance,
    negligible,
    rare,
)
from mossart_opt.proofs_numeric.fourier_cases import fourier_features
from mossart_opt.proofs_numeric.optima import optimum
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.reference import objective_of, solve_reference

FAILURE, CONSTANT = 0.05, 10.0
SAMPLES = 8


def _basis_dependence() -> Check:
    # For one sample the objective is ‖φ‖₁|1 − θ| + λ|θ|, which is least at 0 or 1.
    first, second, lam = rational([[5], [0]]), rational([[3], [4]]), 10
    values = [min(np.abs(phi).sum(), lam) for phi in (first, second)]
    defined = (first.T @ first != second.T @ second).any() or values[0] == values[1]
    detail = f"Φ and Ψ have the same Gram matrix, and optima of {values[0]} and {values[1]}."
    return instance("The kernel fixes the true optimum", defined, detail, Φ=first, Ψ=second, λ=lam)


def _gap(rng: np.random.Generator, r: int) -> float:
    return min(2.0, float(np.abs(fourier_features(rng, 2, r)[0][1]).sum())) - 1.0


def _claimed(r: Any) -> Any:
    tau = np.sqrt(32 * math.log(2 / FAILURE) / r)
    return CONSTANT * (tau + CONSTANT * tau**2)


def _sandwich(rng: np.random.Generator, lam: float, penalty: str) -> tuple[float, ...]:
    """Return ⟨Δ, E(Θ̂)⟩, F̂* − F*, ⟨Δ, E(Θ*)⟩ and the repaired bound, under the squared loss."""
    features, kernel = fourier_features(rng, SAMPLES, 50)
    gram = features @ features.T
    form, values, errors = Formulation("squared", penalty), [], []
    for matrix in (gram, kernel):
        eigenvalues, vectors = np.linalg.eigh(matrix)
        root = vectors * np.sqrt(eigenvalues.clip(0))
        theta = optimum(root, lam / 2, form)  # this loss carries a factor of ½
        values.append(2 * objective_of(root, theta, lam / 2, form))
        errors.append((np.eye(SAMPLES) - theta) @ (np.eye(SAMPLES) - theta).T)
    low, high = (float(((gram - kernel) * error).sum()) for error in errors)
    bound = SAMPLES * np.abs(gram - kernel).max() * max(error.trace() for error in errors)
    return low, values[0] - values[1], high, bound


def check(run: Run) -> Evidence:
    """Refute the theorem in two ways, and check the repair under the squared loss."""
    r, draws = 100_000, 6
    hits = sum(_gap(run.rng, r) >= _claimed(r) for _ in range(draws))
    phi = fourier_features(run.rng, 2, 20)[0][1:]
    formula = solve_reference(phi, 2.0).objective - min(2.0, np.abs(phi).sum())
    settings = [(run.rng.uniform(0.2, 3), PENALTIES[i % 2]) for i in range(run.count(20))]
    sides = np.array([_sandwich(run.rng, *setting) for setting in [*settings, (100.0, "l12")]])
    low, gap, high, bound = sides.T
    sizes = np.geomspace(10, r, 9).astype(int)
    gaps = [_gap(run.rng, int(size)) for size in sizes]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.loglog(sizes, gaps, "o-", label="gap between the optima")
        axes.loglog(sizes, _claimed(sizes), label="claimed bound, c₁ = c₂ = 10")
        axes.set(xlabel="features r")
        axes.legend()

    def ordered(statement: str, smaller: Floats, larger: Floats) -> Check:
        return at_most(statement, np.column_stack([smaller, larger]), tol=1e-5, scale=SAMPLES)

    event = f"With one sample, r = {r:,} and c₁ = c₂ = 10, the gap rarely exceeds the bound"
    return Evidence(
        premises=[negligible("For one sample, CVXPY's optimum is min(λ, ‖φ‖₁)", formula, 1e-6)],
        printed=[_basis_dependence(), rare(event, hits, draws, FAILURE)],
        repairs=[
            ordered("⟨Δ, E(Θ̂)⟩ ≤ F̂* − F*", low, gap),
            ordered("F̂* − F* ≤ ⟨Δ, E(Θ*)⟩", gap, high),
            at_most("|F̂* − F*| ≤ nτ·max‖I − Θ‖²_F", np.column_stack([np.abs(gap), bound])),
        ],
        controls=[ordered("F̂* − F* ≤ ⟨Δ, E(Θ*)⟩ − 0.001, at large λ", gap[-1:], high[-1:] - 1e-3)],
        plots=[Plot("With one sample, the claimed bound falls and the gap does not.", draw)],
    )


CLAIM = Claim(
    id="theorem1",
    paper=MOSSART,
    source="Theorem 1",
    statement="The proxy's optimum is within c₁(nτ + c₂n²τ²) of the true one, very probably.",
    hypotheses="The ℓ1 loss of Eq. 3; constants that depend on neither r nor τ.",
    repair="Under the squared loss the gap is at most nτ·max‖I − Θ‖²_F, with probability "
    "at least 1 − n(n + 1) exp(−rτ²/3).",
    check=check,
)
