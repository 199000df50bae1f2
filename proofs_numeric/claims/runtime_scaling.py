"""The complexity O(r²n^1.373), in Section 2.1.

Each iteration of Algorithm 1 writes the n² entries of Θ, so it costs Ω(n²); in fact O(rn²). The
rule behind 1.373, that a p × q by q × t product costs O(p·q^0.373·t), would take a dot product
without reading it. The two timings of Table 2 cannot tell an exponent from a fixed overhead.

Like the paper's analysis, the verdict is about a fixed number of iterations. It includes their
set-up and the certificate, whose fixed cost pulls each fitted exponent a little below its limit.
Whole solves, whose number of iterations can grow with n, are measured beside it.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from mossart_opt.features import FourierFeatures
from mossart_opt.problem import ConvergenceWarning, Floats, Formulation, Status
from mossart_opt.proofs_numeric import meters
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Check, Evidence, Plot, always
from mossart_opt.proofs_numeric.exponent import Exponent
from mossart_opt.solver import lambda_max, solve
from mossart_opt.solver.api import MethodName

CLAIMED, NEAR_LINEAR = 1.373, 1.1
FEATURES = 6


@dataclass(frozen=True)
class Plan:
    """Solve from ``first`` samples to a hundred times as many, for fixed iterations or to a gap."""

    first: int
    iterations: int | None = None


@dataclass(frozen=True)
class Subject:
    """A method, with a larger plan for the clock, lest the cost of a call hide the rest."""

    name: str
    method: MethodName
    counted: Plan
    timed: Plan


DENSE = Subject("Algorithm 1, fixed iterations", "dense", Plan(16, 3), Plan(64, 20))
REDUCED = Subject("reduced, fixed iterations", "reduced", Plan(500, 10), Plan(5000, 10))
WHOLE = (
    Subject("reduced, to a gap of 10⁻³", "reduced", Plan(500), Plan(5000)),
    Subject("columnwise, to a gap of 10⁻³", "columnwise", Plan(16), Plan(64)),
)
Meter = Callable[[meters.Job], Any]


def _measure(
    method: MethodName, plan: Plan, features: Floats, n_sizes: int, meter: Meter
) -> tuple[Exponent, bool]:
    """Fit the meter's readings on the first n samples, and say if every solve went as planned."""
    form = Formulation("l1", "l11" if method == "columnwise" else "l12")
    wanted = Status.ITERATION_LIMIT if plan.iterations else Status.OPTIMAL
    limits: dict[str, Any] = {"max_iter": plan.iterations} if plan.iterations else {}
    sizes = np.geomspace(plan.first, 100 * plan.first, n_sizes).round().astype(int).tolist()
    statuses: set[Status] = set()
    readings: list[Any] = []

    def job(n: int, lam: float) -> None:
        tol = 1e-12 if plan.iterations else 1e-3
        statuses.add(solve(features[:n], lam, form, method=method, tol=tol, **limits).status)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for n in sizes:
            one = partial(job, n, 0.1 * lambda_max(features[:n], form))
            if not readings:
                one()  # imports and caches are not part of the cost
            readings.append(meter(one))
    return Exponent.fit(sizes, readings), statuses == {wanted}


def check(run: Run) -> Evidence:
    """Fit each method's exponent over two decades of n."""
    gauges: dict[str, Meter] = {"Work": meters.count_work, "Peak memory": meters.peak_memory}
    if run.clock:
        gauges["Time"] = lambda job: [meters.seconds(job) for _ in range(3)]
    subjects = [DENSE, REDUCED, *(() if run.quick else WHOLE)]
    mapping = FourierFeatures(FEATURES, random_state=int(run.rng.integers(2**31)))
    largest = 100 * (REDUCED.timed if run.clock else REDUCED.counted).first
    features = mapping.fit_transform(run.rng.normal(size=(largest, 3)))
    fits, as_planned = {}, []
    for subject, (quantity, meter) in product(subjects, gauges.items()):
        plan = subject.timed if quantity == "Time" else subject.counted
        fit, planned = _measure(subject.method, plan, features, 7 if run.quick else 11, meter)
        fits[quantity, subject.name] = fit
        as_planned.append(planned)

    def grows(subject: Subject, limit: float) -> list[Check]:
        return [fits[q, subject.name].at_most(f"{q} ({subject.name})", limit) for q in gauges]

    def draw(figure: Any) -> None:
        units = {"Work": "array entries", "Peak memory": "bytes", "Time": "seconds"}
        for axes, quantity in zip(figure.subplots(1, len(gauges)), gauges, strict=True):
            for subject in subjects:
                fit = fits[quantity, subject.name]
                axes.loglog(fit.sizes, fit.costs, "o-", markersize=3, label=f"{fit.slope:.2f}")
            axes.set(title=quantity, xlabel="samples n", ylabel=units[quantity])
            axes.legend(loc="lower right", handlelength=0.8, labelspacing=0.2)
        names = [subject.name for subject in subjects]
        figure.legend(axes.lines, names, loc="outside lower center", ncols=2)

    # Noisy timings must not hide behind the counts, which refute the claim on their own.
    timed = [fits["Time", DENSE.name].at_most("Time (Algorithm 1)", CLAIMED)] if run.clock else []
    return Evidence(
        premises=[always("Each solve used its iterations, or reached its gap", as_planned)],
        printed=grows(DENSE, CLAIMED),
        repairs=grows(REDUCED, NEAR_LINEAR),
        controls=[fits["Work", REDUCED.name].at_most(f"Work ({REDUCED.name})", 0.7), *timed],
        remarks=[check for subject in subjects[2:] for check in grows(subject, CLAIMED)],
        plots=[Plot(f"Cost against n at r = {FEATURES}, with each fitted exponent.", draw)],
    )


CLAIM = Claim(
    id="runtime-scaling",
    paper=MOSSART,
    source="Section 2.1",
    statement="Algorithm 1 costs O(r²n^1.373).",
    hypotheses="r ≪ n, and a fixed number of iterations.",
    repair="An iteration costs Θ(rn²). For ℓ1,2, one of the reduced method is linear in n.",
    check=check,
)
