"""Default audits of other people's solvers, from the models' signatures alone.

python -m benchmarks.audit_third_party audits [--failures]    # the counts
python -m benchmarks.audit_third_party findings               # each finding, without the audit
python -m benchmarks.audit_third_party defects                # how often known ones are found
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import harness
from benchmarks.audit_false_alarms import reply_to
from benchmarks.third_party import estimators, programs
from benchmarks.third_party.defects import DEFECTS, Defect
from benchmarks.third_party.findings import FINDINGS
from mossart_opt.audit import Instance, Record, Verdict, audit
from mossart_opt.audit.external.isolated import IsolatedSolver
from mossart_opt.audit.instances.traits import EXTREME

PEERS = {
    programs.clarabel_qp: "qp",
    programs.daqp_qp: "qp",
    programs.highs_qp: "qp",
    programs.osqp_qp: "qp",
    programs.piqp_qp: "qp",
    programs.proxqp_qp: "qp",
    programs.proxqp_qp_with_gap: "qp",
    programs.qpsolvers_qp: "qp",
    programs.quadprog_qp: "qp",
    programs.scs_qp: "qp",
    programs.scipy_linprog: "lp",
    programs.cvxopt_socp: "socp",
    programs.ecos_socp: "socp",
    estimators.celer_lasso: "lasso",
    estimators.skglm_lasso: "lasso",
    estimators.sklearn_lasso: "lasso",
    estimators.sklearn_lasso_lars: "lasso",
    estimators.sklearn_saga: "logistic-l1",
    estimators.sklearn_graphical_lasso: "graphical-lasso",
    estimators.sklearn_isotonic: "isotonic",
    estimators.scipy_isotonic: "isotonic",
    estimators.scipy_nnls: "nnls",
    estimators.statsmodels_quantile: "quantile-regression",
    estimators.pot_emd: "transport",
    estimators.pot_simplex: "project-simplex",
    estimators.skimage_chambolle: "total-variation",
    estimators.pyproximal_l1: "prox-l1",
    estimators.pyproximal_nuclear: "prox-nuclear",
    estimators.pyproximal_simplex: "project-simplex",
    estimators.pyproximal_l1_ball: "project-l1-ball",
}


def audits(names: list[str], examples: int, show_failures: bool) -> None:
    failures = []

    def count(records: list[Record]) -> list[int]:
        failed = [record for record in records if record.verdict == Verdict.FAIL]
        false = [record for record in failed if "status" in record.checks]
        ordinary = [record for record in false if EXTREME.isdisjoint(record.traits)]
        unsure = [record for record in records if record.verdict == Verdict.INCONCLUSIVE]
        return [len(group) for group in (records, unsure, failed, false, ordinary)]

    def rows() -> Iterator[list[Any]]:
        for peer, model in PEERS.items():
            if peer.__name__ in names:
                with IsolatedSolver(f"{peer.__module__}:{peer.__name__}") as solver:
                    report = audit(solver, model, examples=examples)
                failures.extend(f"{peer.__name__}. {failure}" for failure in report.failures)
                yield [peer.__name__, model, *count(list(report.records))]

    counts = ["Instances", "Inconclusive", "Failed", "False status", "On ordinary data"]
    harness.table("Third-party solvers", ["Solver", "Model", *counts], rows())
    print("", *failures * show_failures, sep="\n\n")


def findings() -> None:
    def row(finding: Any) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):
            given, right = finding()
        if isinstance(given, str) or isinstance(right, str):
            same = str(given) == str(right)
        else:
            same = np.allclose(given, right, rtol=1e-6, atol=1e-6)
        return [finding.__name__, str(given), str(right), "gone" if same else "confirmed"]

    harness.table("Findings in plain code", ["Finding", "Given", "Right", ""], map(row, FINDINGS))


def is_shown(defect: Defect, instance: Instance) -> bool:
    """Return whether the solver fails on an instance by this defect."""
    return bool(defect.shows(reply_to(instance, defect.solver, defect.model), **instance.data))


def defects(seeds: int, examples: int) -> None:
    def row(name: str) -> list[Any]:
        defect, met, shown = DEFECTS[name], [], 0
        for seed in range(seeds):
            report = audit(defect.solver, defect.model, seed=seed, examples=examples)
            met.append(sum(is_shown(defect, r.instance) for r in report.records if r.instance))
            shown += any(is_shown(defect, failure.instance) for failure in report.failures)
        return [name, sum(map(bool, met)), shown, ", ".join(map(str, met))]

    header = ["Defect", "Seeds that fail on it", "Seeds that show it shrunk", "Instances by seed"]
    harness.table(f"Known defects on {seeds} seeds", header, map(row, DEFECTS))


def main(argv: list[str] | None = None) -> None:
    parser, names = harness.parser(__doc__), [peer.__name__ for peer in PEERS]
    parser.add_argument("part", choices=["audits", "findings", "defects"])
    parser.add_argument("--peer", action="append", choices=names)
    parser.add_argument("--failures", action="store_true", help="print the shrunk instances")
    parser.add_argument("--seeds", type=int, default=5, help="for the defects")
    arguments = parser.parse_args(argv)
    examples = 1 if arguments.quick else 300
    if arguments.part == "audits":
        audits(
            arguments.peer or names[: 1 if arguments.quick else None], examples, arguments.failures
        )
    elif arguments.part == "defects":
        defects(1 if arguments.quick else arguments.seeds, examples)
    else:
        findings()


if __name__ == "__main__":
    main()
