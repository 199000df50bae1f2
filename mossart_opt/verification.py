"""`verify`: hold our own solver to the CVXPY model, and certify real data."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.audit import Report, Verdict, audit, audit_maps
from mossart_opt.problem import (
    Array,
    ConvergenceWarning,
    Floats,
    Formulation,
    Progress,
    Solution,
    check_callback,
    check_count,
    check_matrix,
    check_positive,
)
from mossart_opt.reference import recheck, solve_reference
from mossart_opt.reference.certificate import CLAIM_TOLERANCE, Recheck
from mossart_opt.report import count
from mossart_opt.report.audit import summarise
from mossart_opt.solver import lambda_max, solve
from mossart_opt.solver.losses import loss_of
from mossart_opt.solver.penalties import penalty_of
from mossart_opt.solver.placement import to_device, to_host
from mossart_opt.solver.task import check_formulation

#: The most rows and columns of a subsample: CVXPY takes a fraction of a second on it.
_SUBSAMPLE = (30, 20)
#: One subsample is solved at each of these shares of its own λ_max.
_SUBSAMPLE_RATIOS = (0.6, 0.3, 0.05)

#: A verdict with its evidence; and a stage's name with the job that gives them.
_Finding: TypeAlias = tuple[Verdict, str]
_Plan: TypeAlias = Iterator[tuple[str, Callable[[], _Finding]]]


@dataclass(frozen=True)
class Stage:
    """What was checked, how it ended, and on what evidence."""

    name: str
    verdict: Verdict
    evidence: str
    seconds: float


@dataclass(eq=False)
class Verification:
    """What `verify` returns.

    Attributes
    ----------
    stages : list of Stage
    audits : list of Report
        Those behind the stages that are audits.
    solution : Solution or None
        That of the real data, with the judge's ``recheck`` of it and the ``history`` of its bounds.
        There is none if a piece's maps have failed, as no certificate could rest on them.
    """

    stages: list[Stage] = field(default_factory=list)
    audits: list[Report] = field(default_factory=list, repr=False)
    solution: Solution | None = None
    recheck: Recheck | None = None
    history: list[Progress] = field(default_factory=list, repr=False)

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of a stage."""
        verdicts = {stage.verdict for stage in self.stages}
        if Verdict.FAIL in verdicts:
            return Verdict.FAIL
        return Verdict.PASS if verdicts == {Verdict.PASS} else Verdict.INCONCLUSIVE


def verify(
    data: ArrayLike | None = None,
    formulation: Formulation | None = None,
    *,
    feature_map: Callable[[Floats], Floats] | None = None,
    lam: float | None = None,
    lam_ratio: float = 0.3,
    tol: float = 1e-4,
    examples: int = 140,
    seed: int = 0,
    device: str = "cpu",
    callback: Callable[[int, int, str], object] | None = None,
) -> Verification:
    """Check the solver against the CVXPY model, and have the judge recheck a solve of real data.

    Without ``data``, this audits the maps of the loss and the penalty and then the solver, and
    certifies scikit-learn's digits; the default formulation adds ℓ1,1 and the papers' claims. With
    ``data``, it audits only pieces of your own, certifies the data, and compares small subsamples
    with CVXPY.

    Parameters
    ----------
    data : (n, d) array, optional
    formulation : Formulation, optional
    feature_map : callable, optional
        From samples to features, such as ``FourierFeatures(50).fit_transform``. By default ``data``
        are the features, and the digits get 100 Fourier features.
    lam : float, optional
        λ for the real data. By default it is ``lam_ratio`` · λ_max.
    lam_ratio : float
    tol : float
        The relative duality gap that passes.
    examples : int
        The fixed sample of each audit of the solver. The search adds half as many.
    seed : int
    device : str
        Where to solve the real data: "cpu", "cuda" or "cuda:N".
    callback : callable, optional
        Called as ``callback(done, total, stage)`` before each stage, and as it goes on.
    """
    form = check_formulation(formulation)
    for name, value in (("lam", 1 if lam is None else lam), ("lam_ratio", lam_ratio), ("tol", tol)):
        check_positive(name, value)
    check_callback("feature_map", feature_map)
    check_callback("callback", callback)
    to_device(np.zeros((1, 1)), device)  # an absent device is refused before any work
    verifier = _Verifier(tol, check_count("examples", examples), check_count("seed", seed, 0))
    thorough = data is None and form == Formulation()
    forms = [form, Formulation(penalty="l11")] if thorough else [form]
    plan = list(verifier.maps(forms, own_only=data is not None))
    n_maps = len(plan)
    if data is None:
        plan += verifier.solvers(forms, claims=thorough)
        features = _digits(form, feature_map, seed)
    else:
        features = check_matrix(data, "data")
        features = features if feature_map is None else check_matrix(feature_map(features))
    certify = partial(verifier.certify, features, form, lam, lam_ratio, device)
    plan.append(("Certificate on real data", certify))
    if data is not None:
        plan += verifier.subsamples(features, form)
    for done, (name, job) in enumerate(plan):
        if done == n_maps and verifier.result.verdict == Verdict.FAIL:
            break
        if callback is not None:
            verifier.tell = partial(_tell, callback, done, len(plan), name)
        verifier.tell("")
        started = time.perf_counter()
        verifier.result.stages.append(Stage(name, *job(), time.perf_counter() - started))
    return verifier.result


def _tell(
    callback: Callable[[int, int, str], object], done: int, total: int, name: str, detail: str
) -> None:
    callback(done, total, f"{name}: {detail}" if detail else name)


def _digits(form: Formulation, feature_map: Callable[[Floats], Floats] | None, seed: int) -> Floats:
    """Return features of the 1,797 digits, or of a tenth where the solver's time is quadratic."""
    from sklearn.datasets import load_digits

    from mossart_opt.features import FourierFeatures

    samples = load_digits().data[:: 1 if penalty_of(form).euclidean else 10]
    return (feature_map or FourierFeatures(random_state=seed).fit_transform)(samples)


def _share_of_lambda_max(features: Array, form: Formulation, ratio: float) -> float:
    # All-zero features have a λ_max of 0, and the same answer at every λ.
    return ratio * (lambda_max(features, form.unconstrained()) or 1.0)


class _Verifier:
    """Plans the stages and runs them. ``tell`` reports how the present one is going."""

    def __init__(self, tol: float, examples: int, seed: int) -> None:
        self.tol, self.examples, self.seed, self.result = tol, examples, seed, Verification()
        self.tell: Callable[[str], None] = lambda _: None

    def maps(self, forms: list[Formulation], own_only: bool) -> _Plan:
        """Hold the proximal and other maps of each loss and penalty to its CVXPY expression."""
        jobs = {}
        for form in forms:
            for role, resolve in (("loss", loss_of), ("penalty", penalty_of)):
                built_in = isinstance(piece := getattr(form, role), str)
                if not (built_in and own_only):
                    piece = resolve(form) if built_in else piece
                    job = partial(self._audit, audit_maps, piece, form)
                    jobs[f"Maps of the {role} {piece.name}"] = job
        yield from jobs.items()

    def solvers(self, forms: list[Formulation], claims: bool) -> _Plan:
        """Audit the solver on generated instances, and check the papers' claims if asked."""
        for form in forms:
            yield f"Solver audit, {form}", partial(self._audit_solver, form)
        if claims:
            yield "The papers' claims", self._claims

    def certify(
        self, features: Floats, form: Formulation, lam: float | None, ratio: float, device: str
    ) -> _Finding:
        """Solve real data, and have the judge recheck the certificate."""
        result, placed = self.result, to_device(features, device)

        def watch(progress: Progress) -> None:
            result.history.append(progress)
            self.tell(f"iteration {progress.iteration:,}, gap {progress.gap:.1e}")

        lam = lam or _share_of_lambda_max(placed, form, ratio)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            result.solution = to_host(solve(placed, lam, form, tol=self.tol, callback=watch))
        result.recheck = checked = recheck(features, result.solution, tol=self.tol)
        samples = count(len(features), "sample")
        evidence = f"The judge recomputed a gap of {checked.gap:.1e} on {samples}."
        return checked.verdict, " ".join(checked.reasons) or evidence

    def subsamples(self, features: Floats, form: Formulation) -> _Plan:
        """Solve random corners of the features both ways, and compare the two intervals."""
        generator = np.random.default_rng(self.seed)
        for ratio in _SUBSAMPLE_RATIOS:
            picks = [
                np.sort(generator.choice(length, min(length, most), replace=False))
                for length, most in zip(features.shape, _SUBSAMPLE, strict=True)
            ]
            corner = np.array(features[np.ix_(*picks)], dtype=np.float64)
            name = f"Subsample, {len(corner)} × {corner.shape[1]} at {ratio:g} λ_max"
            yield name, partial(self._compare, corner, form, ratio)

    def _audit(self, run: Callable[..., Report], *arguments: object, **options: object) -> _Finding:
        self.result.audits.append(report := run(*arguments, seed=self.seed, **options))
        return report.verdict, summarise(report)

    def _audit_solver(self, form: Formulation) -> _Finding:
        def solver(features: Floats, lam: float) -> Solution:
            return self._solve_small(features, lam, form)

        def watch(done: int, total: int, stage: str) -> None:
            self.tell(f"{stage}, {done} of {total}")

        options = {"examples": self.examples, "tol": self.tol, "name": "our solver"}
        return self._audit(audit, solver, form, callback=watch, cover=None, **options)

    def _claims(self) -> _Finding:
        from mossart_opt.proofs_numeric import prove

        proof = prove(quick=True, seed=self.seed, on_result=lambda done: self.tell(done.claim.id))
        return Verdict(proof.outcome), proof.summary

    def _compare(self, corner: Floats, form: Formulation, ratio: float) -> _Finding:
        lam = _share_of_lambda_max(corner, form, ratio)
        ours = recheck(corner, self._solve_small(corner, lam, form), tol=self.tol)
        if ours.verdict == Verdict.FAIL:
            return Verdict.FAIL, " ".join(ours.reasons)
        theirs = solve_reference(corner, lam, form)
        highest_bound = max(ours.lower_bound, theirs.lower_bound)
        if (1 - CLAIM_TOLERANCE) * highest_bound > min(ours.objective, theirs.objective):
            both = (f"[{side.lower_bound:.8g}, {side.objective:.8g}]" for side in (ours, theirs))
            return Verdict.FAIL, f"Our interval and CVXPY's do not meet: {' and '.join(both)}."
        if theirs.gap > self.tol or ours.reasons:
            return Verdict.INCONCLUSIVE, (
                f"Our gap of {ours.gap:.1e} and CVXPY's of {theirs.gap:.1e} are not both within "
                f"{self.tol:g}."
            )
        difference = abs(ours.objective - theirs.objective) / (theirs.objective or 1.0)
        return Verdict.PASS, f"Our objective is within {difference:.1e} of CVXPY's."

    def _solve_small(self, features: Floats, lam: float, form: Formulation) -> Solution:
        """Aim below the tolerance, so that the judge's own slack cannot decide the verdict."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return solve(features, lam, form, tol=self.tol / 4)
