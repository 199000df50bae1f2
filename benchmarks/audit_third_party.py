"""Audits of scikit-learn, OSQP and SCS at their default settings, on plain and on scaled data.

python -m benchmarks.audit_third_party [--failures]
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from mossart_opt.audit.families import FAMILIES
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, MultiTaskLasso
from sklearn.svm import SVC, LinearSVC

from benchmarks import harness
from mossart_opt.audit import Verdict, audit
from mossart_opt.reference import lasso

SCALED = [name for name in FAMILIES if "scale" in name]
GROUPS = {"plain": [name for name in FAMILIES if name not in SCALED], "scaled": SCALED}


def fit(estimator, features, targets):
    """Fit, and return "optimal" unless scikit-learn warns that it did not converge."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        estimator.fit(features, targets)
    warned = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return "iteration_limit" if warned else "optimal"


def regression(kind, **settings):
    def solver(features, targets, lam):
        estimator = kind(alpha=lam / len(features), fit_intercept=False, **settings)
        return {"status": fit(estimator, features, targets), "coef": estimator.coef_.T}

    return solver


def classification(kind, **settings):
    def solver(features, labels, cost):
        estimator = kind(C=cost, random_state=0, **settings)
        status = fit(estimator, features, labels)
        return {"status": status, "coef": estimator.coef_, "intercept": estimator.intercept_}

    return solver


def conic(name, **settings):
    def solver(features, targets, lam):
        problem = lasso.primal(features, targets, lam)
        problem.solve(name, **settings)
        return {"status": problem.status, "coef": problem.var_dict["coef"].value}

    return solver


# CVXPY tightens both solvers, so the rows "own defaults" put their own settings back.
OSQP_OWN = {"eps_abs": 1e-3, "eps_rel": 1e-3, "max_iter": 4000, "polishing": False}
TIGHT = {"tol": 1e-10, "max_iter": 10**6}
PEERS = {
    "Lasso": (regression(Lasso), "lasso"),
    "Lasso, tol=1e-10": (regression(Lasso, **TIGHT), "lasso"),
    "MultiTaskLasso": (regression(MultiTaskLasso), "multitask-lasso"),
    "LinearSVC, no intercept": (
        classification(LinearSVC, loss="hinge", fit_intercept=False),
        "svm-no-intercept",
    ),
    "LinearSVC": (classification(LinearSVC, loss="hinge"), "svm"),
    # Its default of no limit can run for hours at a large cost.
    "SVC, linear kernel": (classification(SVC, kernel="linear", max_iter=10**6), "svm"),
    "OSQP, own defaults": (conic("OSQP", **OSQP_OWN), "lasso"),
    "OSQP through CVXPY": (conic("OSQP"), "lasso"),
    "SCS, own defaults": (conic("SCS", eps_abs=1e-4, eps_rel=1e-4), "lasso"),
    "SCS through CVXPY": (conic("SCS"), "lasso"),
}


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--failures", action="store_true", help="print the shrunk instances")
    parser.add_argument("--peer", action="append", choices=PEERS)
    arguments = parser.parse_args(argv)
    each, failures = 1 if arguments.quick else 10, []
    checks = ["runs", "answer", "optimality", "status"]

    def rows() -> Iterator[list[Any]]:
        for name in arguments.peer or (["Lasso"] if arguments.quick else PEERS):
            for group, families in GROUPS.items():
                options = {"examples": each * len(families), "families": families, "checks": checks}
                report = audit(*PEERS[name], **options)
                failed = [record for record in report.records if record.verdict == Verdict.FAIL]
                unsure = sum(record.verdict == Verdict.INCONCLUSIVE for record in report.records)
                worst = max((record.gap or 0.0 for record in report.records), default=0.0)
                most = Counter(record.family for record in failed).most_common(3)
                where = ", ".join(f"{family} {count}" for family, count in most)
                counts = len(report.records), len(failed), report.check("status").failed, unsure
                yield [name, group, *counts, worst, where]
                failures.extend(f"{name}, {group} data. {one}" for one in report.failures)

    header = ["Solver", "Data", "Instances", "Failed", "Said optimal", "Inconclusive", "Worst gap"]
    harness.table("Third-party solvers", [*header, "Most failures"], rows())
    if arguments.failures:
        print("", *failures, sep="\n\n")


if __name__ == "__main__":
    main()
