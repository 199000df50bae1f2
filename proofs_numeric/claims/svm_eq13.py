"""Eq. 13: lowering the rank and the nuclear norm raises the spectral norm.

No counterexample is smaller than the first one here: a V of rank 1 has ‖V‖₂ = ‖X‖_F, so 3 × 3 is
needed, and with three non-zeros ‖X‖₂ is just the largest entry. Swapping X and V refutes the
converse. The repair follows from ‖X‖²_F = ‖V‖²_F ≤ ‖V‖₂‖V‖_* and ‖V‖_* ≤ √r′‖V‖_F.
"""

from dataclasses import replace
from itertools import permutations, product
from typing import Any

import numpy as np

from mossart_opt.compressed import pack_left, spectral_bound
from mossart_opt.problem import Floats
from mossart_opt.proofs_numeric.claim import COMPRESSED_SVM, Claim, Run
from mossart_opt.proofs_numeric.evidence import Check, Evidence, Plot, Undecided, always, at_most
from mossart_opt.proofs_numeric.permuted import Pair, alignment_premise, draw_spectra

CONCLUSION = "‖V‖₂ ≥ ‖X‖₂"


def _search(rng: np.random.Generator, draws: int) -> tuple[list[Pair], Check, Plot]:
    """Search small integer matrices, and confirm the worst find in ball arithmetic."""
    X = rng.choice([0, 0, 1, 1, 2], size=(draws, 3, 3))
    V = rng.permuted(X, axis=1)
    before, after = np.linalg.svd([X, V], compute_uv=False)
    room = ((before > 1e-9).sum(axis=1) - (after > 1e-9).sum(axis=1)) * before[:, 0]
    drop = before.sum(axis=1) - after.sum(axis=1)
    meets = np.flatnonzero((drop > 1e-6) & (drop < room - 1e-6))
    ratios = after[meets, 0] / before[meets, 0]
    if not (finds := int((ratios < 1 - 1e-6).sum())):
        raise Undecided(f"A search of {draws:,} pairs did not find a counterexample.")
    pair = Pair.of(X[meets[ratios.argmin()]], V[meets[ratios.argmin()]])
    found = pair.record(f"{CONCLUSION}, in a random search", pair.raises_spectral_norm)
    detail = (
        f"It fails on {finds:,} of the {len(meets):,} pairs that meet the premise. In the worst, "
    )

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        fails, share = ratios < 1 - 1e-6, drop[meets] / room[meets]
        axes.scatter(share[~fails], ratios[~fails], s=8, rasterized=True, label="conclusion holds")
        axes.scatter(share[fails], ratios[fails], s=14, rasterized=True, label="counterexample")
        axes.set(xlabel="(‖X‖_* − ‖V‖_*) ÷ (r − r′)σ₁", ylabel="‖V‖₂ ÷ ‖X‖₂")
        axes.legend()

    found = replace(found, detail=detail + found.detail, trials=len(meets))
    return [pair], found, Plot("Random 3 × 3 pairs that meet the premise of Eq. 13.", draw)


def _alignments(X: Floats) -> Floats:
    """Return X under every choice of one permutation a column."""
    return np.array(list(product(*(permutations(column) for column in X.T)))).mT


def _is_best(pair: Pair) -> bool:
    """Whether no alignment of X has a lower rank or nuclear norm than V."""
    values = np.linalg.svd(_alignments(pair.X.astype(float)), compute_uv=False)
    lowest = values.sum(axis=1).min() >= float(sum(pair.after)) - 1e-9
    return bool(lowest and (values > 1e-9).sum(axis=1).min() == len(pair.after))


def check(run: Run) -> Evidence:
    """Verify two known counterexamples, search for more, and check the repair."""
    least = Pair.of([[1, 0, 1], [0, 1, 0], [0, 0, 1]], [[1, 1, 0], [0, 0, 1], [0, 0, 1]])
    best = Pair.of([[1, 1, 1], [0, 1, 1], [0, 0, 1]], [[1, 0, 1], [0, 1, 1], [0, 1, 1]])
    finds, search, plot = _search(run.rng, run.count(40_000, least=10_000))
    pairs = [least, best, *finds]
    tight = spectral_bound(least.X.T.astype(float), least.V.T.astype(float))
    spectra = [*draw_spectra(run.rng, run.count(200)), tight]
    floors = np.array([(s.before @ s.before / s.after.sum(), s.after[0]) for s in spectra])
    stable = [s for s in spectra if len(s.after) * s.before[0] ** 2 <= s.before @ s.before]
    stable.append(spectral_bound(np.eye(2), pack_left(np.eye(2))))
    sorted_first = [
        (np.linalg.norm(_alignments(X), 2, axis=(1, 2)).max(), np.linalg.norm(np.sort(X, 0), 2))
        for X in run.rng.random((run.count(30), 3, 3))
    ]
    premises = [pair.lowers_nuclear_norm and pair.meets_eq13 for pair in pairs]
    return Evidence(
        premises=[
            alignment_premise(*pairs),
            always("0 ≤ ‖X‖_* − ‖V‖_* ≤ (r − r′)σ₁", premises, "interval"),
            always("The second V has the least rank and nuclear norm of all", [_is_best(best)]),
        ],
        printed=[
            least.record(CONCLUSION, least.raises_spectral_norm),
            best.record(f"{CONCLUSION}, for the best alignment", best.raises_spectral_norm),
            search,
        ],
        repairs=[
            at_most("‖V‖₂ ≥ ‖X‖²_F/‖V‖_*", floors),
            at_most(
                f"{CONCLUSION} if r′ is at most the stable rank of X",
                [(s.before[0], s.after[0]) for s in stable],
            ),
            at_most("For X ≥ 0, sorting each column maximises ‖V‖₂", sorted_first),
        ],
        controls=[at_most("0.99‖V‖₂ ≥ ‖X‖²_F/‖V‖_*, on the first pair", floors[-1] * [1, 0.99])],
        plots=[plot],
    )


CLAIM = Claim(
    id="svm-eq13",
    paper=COMPRESSED_SVM,
    source="Eq. 13",
    statement="If 0 ≤ ‖X‖_* − ‖V‖_* ≤ (r − r′)σ₁, then ‖V‖₂ ≥ ‖X‖₂.",
    hypotheses="Each column of V permutes that of X, and rank V = r′ < r = rank X.",
    repair="‖V‖₂ ≥ ‖X‖²_F/‖V‖_* ≥ ‖X‖_F/√r′, so the conclusion holds if r′ ≤ ‖X‖²_F/‖X‖₂².",
    check=check,
)
