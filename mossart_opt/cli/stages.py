"""The stages of ``mossart verify``. Importing this module loads CVXPY and the solver."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mossart_opt import audit as judge
from mossart_opt.audit.results import Report, Verdict
from mossart_opt.cli.console import progress
from mossart_opt.cli.options import Features, Lam
from mossart_opt.cli.solve import Solver
from mossart_opt.problem import (
    ConvergenceWarning,
    Floats,
    Formulation,
    Indices,
    Solution,
)
from mossart_opt.reference import recheck, solve_reference
from mossart_opt.reference.certificate import CLAIM_TOLERANCE
from mossart_opt.reference.evaluate import Bounds
from mossart_opt.report import count
from mossart_opt.report.audit import summarise
from mossart_opt.report.verify import Certified, Stage, Verification
from mossart_opt.solver import solve
from mossart_opt.solver.losses import loss_of
from mossart_opt.solver.penalties import penalty_of

#: The most rows and columns of a subsample: CVXPY takes a fraction of a second on it.
SUBSAMPLE = (30, 20)
#: One subsample is solved at each of these shares of its own λ_max.
SUBSAMPLE_RATIOS = (0.6, 0.3, 0.05)


@dataclass
class Stages:
    """Each method runs one stage, and adds its outcome to ``result``."""

    tol: float
    seed: int
    device: str
    result: Verification = field(default_factory=Verification)

    def audit_solver(self, formulation: Formulation, examples: int) -> None:
        """Audit the production solver on generated instances."""

        def production(features: Floats, lam: float) -> Solution:
            return self._solve_small(features, lam, formulation)

        name = f"Solver audit, {formulation}"
        with progress(name) as step:
            report = judge.audit(
                production,
                formulation,
                examples=examples,
                seed=self.seed,
                tol=self.tol,
                name="our solver",
                callback=lambda done, total, stage: step.update(stage, done, total),
            )
        self._add_audit(name, report)

    def audit_maps(self, formulations: Sequence[Formulation], *, own_only: bool = False) -> None:
        """Hold the proximal and other maps of each loss and penalty to its CVXPY expression."""
        pieces = {
            f"Maps of the {role} {piece.name}": (piece, form)
            for form in formulations
            for role, piece in (("loss", loss_of(form)), ("penalty", penalty_of(form)))
            if not (own_only and isinstance(getattr(form, role), str))
        }
        for name, (piece, form) in pieces.items():
            with progress(name):
                self._add_audit(name, judge.audit_maps(piece, form, seed=self.seed))

    def check_claims(self) -> None:
        """Run the quick pass over the papers' claims."""
        from mossart_opt.proofs_numeric import prove

        name, started = "The papers' claims", time.perf_counter()
        with progress(name) as step:
            proof = prove(quick=True, seed=self.seed, on_result=lambda r: step.advance(r.claim.id))
        self._add(name, Verdict(proof.outcome), proof.summary, started)

    def certify(
        self,
        name: str,
        samples: Floats,
        features: Features,
        formulation: Formulation,
        lam: Lam,
        rows: Indices | None = None,
    ) -> Floats:
        """Solve real data, have the judge recheck the certificate, and return the features."""
        started = time.perf_counter()
        with progress("Making features"):
            matrix, _ = features.make(samples, self.seed)
        solution, history = Solver().run(matrix, lam, formulation, self.tol, self.device)
        with progress("Rechecking"):
            checked = recheck(matrix, solution, tol=self.tol)
        self.result.certified = Certified(name, solution, checked, history, rows)
        evidence = (
            f"The judge recomputed a gap of {checked.gap:.1e} on {count(len(matrix), 'sample')}."
        )
        evidence = " ".join(checked.reasons) or evidence
        self._add("Certificate on real data", checked.verdict, evidence, started)
        return matrix

    def compare_subsamples(self, matrix: Floats, formulation: Formulation) -> None:
        """Solve random corners of the features both ways, and compare the two intervals."""
        generator = np.random.default_rng(self.seed)
        for ratio in SUBSAMPLE_RATIOS:
            started = time.perf_counter()
            picks = [
                np.sort(generator.choice(length, min(length, most), replace=False))
                for length, most in zip(matrix.shape, SUBSAMPLE, strict=True)
            ]
            corner = np.array(matrix[np.ix_(*picks)], dtype=np.float64)
            name = f"Subsample, {len(corner)} × {corner.shape[1]} at {ratio:g} λ_max"
            with progress(name):
                lam = Lam(ratio=ratio).value(corner, formulation)
                ours = self._solve_small(corner, lam, formulation)
                outcome = self._compare(corner, ours, solve_reference(corner, lam, formulation))
            self._add(name, *outcome, started)

    def _compare(self, corner: Floats, ours: Solution, reference: Bounds) -> tuple[Verdict, str]:
        checked = recheck(corner, ours, tol=self.tol)
        intervals = " and ".join(
            f"[{side.lower_bound:.8g}, {side.objective:.8g}]" for side in (checked, reference)
        )
        if checked.verdict == Verdict.FAIL:
            return Verdict.FAIL, " ".join(checked.reasons)
        highest_bound = max(checked.lower_bound, reference.lower_bound)
        if (1 - CLAIM_TOLERANCE) * highest_bound > min(checked.objective, reference.objective):
            return Verdict.FAIL, f"Our interval and CVXPY's do not meet: {intervals}."
        if reference.gap > self.tol or checked.reasons:
            return Verdict.INCONCLUSIVE, (
                f"Our gap of {checked.gap:.1e} and CVXPY's of {reference.gap:.1e} are not both "
                f"within {self.tol:g}."
            )
        difference = abs(checked.objective - reference.objective) / (reference.objective or 1.0)
        return Verdict.PASS, f"Our objective is within {difference:.1e} of CVXPY's."

    def _solve_small(self, features: Floats, lam: float, formulation: Formulation) -> Solution:
        """Aim below the tolerance, so that the judge's own slack cannot decide the verdict."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the judge says what counts
            return solve(features, lam, formulation, tol=self.tol / 4)

    def _add_audit(self, name: str, report: Report) -> None:
        self.result.audits.append(report)
        self.result.stages.append(Stage(name, report.verdict, summarise(report), report.seconds))

    def _add(self, name: str, verdict: Verdict, evidence: str, started: float) -> None:
        self.result.stages.append(Stage(name, verdict, evidence, time.perf_counter() - started))
