"""QP solvers side by side, through `bench`: only answers that the judge confirms are timed.

python -m benchmarks.qp_solvers                      # dense problems, as the variables grow
python -m benchmarks.qp_solvers --problems FOLDER    # .mat, MPS and QPS files

Each time includes turning the dense arrays into the form that the solver takes.
"""

from pathlib import Path

from rich.console import Console

from benchmarks import harness
from benchmarks.third_party import programs
from mossart_opt.bench import bench
from mossart_opt.report import to_terminal
from mossart_opt.report.bench import race_document

SOLVERS = {
    "Clarabel": programs.clarabel_qp,
    "OSQP": programs.osqp_qp,
    "SCS": programs.scs_qp,
    "HiGHS": programs.highs_qp,
    "PIQP": programs.piqp_qp,
    "DAQP": programs.daqp_qp,
}


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--solver", action="append", choices=SOLVERS)
    parser.add_argument("--problems", type=Path, default=(), help="a folder of your own")
    arguments = parser.parse_args(argv)
    solvers = {name: SOLVERS[name] for name in arguments.solver or SOLVERS}
    largest = 20 if arguments.quick else None
    race = bench(solvers, "qp", grow="n", largest=largest, instances=arguments.problems)
    Console().print(to_terminal(race_document(race)), crop=False)


if __name__ == "__main__":
    main()
