"""How often `bound_optimum` settles a problem, and how long it takes.

python -m benchmarks.judge models                        # every shipped model, on every family
python -m benchmarks.judge problems --problems FOLDER    # .mat, MPS and QPS files
python -m benchmarks.judge growth                        # where float64 takes over

A problem is settled if its optimum is enclosed to 1e-4, or it is proved infeasible or unbounded.
Times include CVXPY's compilation.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from scipy.io import loadmat

from benchmarks import harness
from mossart_opt.audit import MODEL_NAMES, Instance, Model, model_named
from mossart_opt.audit.instances.cost import cost_of
from mossart_opt.audit.instances.files import read_instances
from mossart_opt.audit.instances.plans import Plan
from mossart_opt.problem import LOSSES, PENALTIES
from mossart_opt.reference import bound_optimum

TOL = 1e-4
MODELS = [*MODEL_NAMES, *(f"{loss}+{penalty}" for loss in LOSSES for penalty in PENALTIES)]
#: Problems of Maros and Mészáros (1999) and of Netlib, with optima by Clarabel or HiGHS.
OPTIMA = {
    "TAME": 0.0,
    "HS21": -99.96,
    "HS35MOD": 0.25,
    "HS53": 4.093023,
    "HS51": 0.0,
    "GENHS28": 0.9271737,
    "HS118": 664.8205,
    "QAFIRO": -1.590782,
    "QSHARE2B": 11703.69,
    "CVXQP2_S": 8120.940,
    "CVXQP3_S": 11943.43,
    "DUALC2": 3551.308,
    "DUALC1": 6155.251,
    "QISRAEL": 2.534784e7,
    "DUAL4": 0.7460908,
    "DUAL2": 0.03373368,
    "afiro": -464.7531,
    "adlittle": 225494.96,
    **dict.fromkeys(["galenet", "woodinfe", "forest6"], math.inf),
}
#: For each model, the lengths of its axes as multiples of a size, and the sizes.
GROWTH = {
    "lp": ({"n": 1, "m": 2, "p": 0.25}, (25, 50, 100, 200, 400, 800)),
    "qp": ({"n": 1, "m": 2, "p": 0.25}, (25, 50, 100, 200, 400, 800)),
    "lasso": ({"n": 2, "r": 1}, (25, 50, 100, 200, 400, 800)),
    "logistic": ({"n": 10, "r": 1}, (10, 30, 100, 300)),
    "transport": ({"m": 1, "n": 1}, (10, 30, 100, 200, 300)),
    "total-variation": ({"n": 1}, (100, 1000, 10_000, 100_000)),
    "sdp": ({"n": 1, "k": 1}, (5, 10, 20, 30, 45, 60)),
}


def timed_proof(model: Model, instance: Instance) -> tuple[float, Any]:
    problem = model.problem(**instance.data)
    return harness.timed(lambda: bound_optimum(problem, tol=TOL), repeats=1)


def arithmetic(proof: Any) -> str:
    return "exact" if proof.rigorous else "float64"


def drawn(model: Model, each: int, seed: int) -> Iterator[Instance]:
    """Yield instances of every family, as the audit draws them. Only those of "long" are long."""
    # A formulation's own cost is that of the audit's judge, which poses only some rows of Θ.
    generator = replace(model.generator, cost=lambda data: cost_of(model.problem(**data)))
    families = generator.traits()
    short = [family for family in families if family != "long"]
    for family in families:
        for lap in range(each):
            random = Random(f"judge {seed} {model.name} {family} {lap}")
            if found := generator.draw(random, family, short):
                yield found[1]


def models(names: list[str], each: int, seed: int) -> None:
    everything, misses = [], Counter[str]()

    def row(name: str, runs: list[tuple[float, Any]]) -> list[Any]:
        settled = [proof for _, proof in runs if proof.status != "unknown"]
        return [
            name,
            len(runs),
            f"{len(settled) / len(runs):.2%}",
            sum(proof.status != "optimal" for proof in settled),
            sum(not proof.rigorous for proof in settled),
            *(1e3 * np.percentile([seconds for seconds, _ in runs], [50, 99])),
        ]

    def rows() -> Iterator[list[Any]]:
        for name in names:
            model, runs = model_named(name), []
            for instance in drawn(model, each, seed):
                runs.append(timed_proof(model, instance))
                if runs[-1][1].status == "unknown":
                    misses.update(instance.traits)
            everything.extend(runs)
            yield row(name, runs)
        yield row("All", everything)

    header = ["Model", "Instances", "Settled", "No optimum", "In float64", "Median ms", "99% ms"]
    harness.table(f"The judge on every family, seed {seed}", header, rows())
    most = ", ".join(f"{trait} {count}" for trait, count in misses.most_common(10))
    print(f"\nNot settled: {sum(p.status == 'unknown' for _, p in everything)}. Traits: {most}.")


def problems(folder: Path) -> None:
    model, counts = model_named("qp"), Counter[str]()

    def rows() -> Iterator[list[Any]]:
        for instance in read_instances(folder, model):
            path = next(folder.rglob(instance.family))
            # The model has no constant term, and the published optima include it.
            constant = float(np.sum(loadmat(path).get("r", 0) if path.suffix == ".mat" else 0))
            seconds, proof = timed_proof(model, instance)
            known = OPTIMA.get(path.stem, math.nan)
            lower, upper = proof.lower + constant, proof.upper + constant
            size = abs(known) or 1.0
            close = [
                known == end or abs(known - end) <= TOL * size < math.inf for end in (lower, upper)
            ]
            # The optima above have seven digits.
            excluded = lower > known + 1e-6 * size or upper < known - 1e-6 * size
            counts.update(all=1, lower=close[0], both=all(close), excluded=excluded)
            ends = (f"{value:.8g}" for value in (known, lower, upper))
            yield [
                path.stem,
                len(instance.q),
                proof.status,
                *ends,
                arithmetic(proof),
                1e3 * seconds,
            ]

    header = ["Problem", "Variables", "Status", "Optimum", "Lower", "Upper", "Arithmetic", "ms"]
    harness.table("The judge on public problems", header, rows())
    print(
        f"\nOf {counts['all']}, {counts['lower']} have the lower bound within {TOL:g} or are "
        f"proved infeasible, and {counts['both']} the upper bound too. {counts['excluded']} "
        "exclude the known optimum."
    )


def growth(names: list[str], most: int | None, seed: int) -> None:
    def rows() -> Iterator[list[Any]]:
        for name in names:
            model, (shares, sizes) = model_named(name), GROWTH[name]
            for size in sizes[:most]:
                lengths = {letter: round(share * size) for letter, share in shares.items()}
                instance = model.generator.build(Plan("typical", (), lengths, seed))
                seconds, proof = timed_proof(model, instance)
                shape = ", ".join(f"{letter} = {n:,}" for letter, n in lengths.items())
                yield [name, shape, proof.status, f"{proof.gap:.0e}", arithmetic(proof), seconds]

    header = ["Model", "Axes", "Status", "Gap", "Arithmetic", "Seconds"]
    harness.table("The judge on dense problems of growing size", header, rows())


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("part", choices=["models", "problems", "growth"])
    parser.add_argument("--model", action="append", help="by default, all")
    parser.add_argument("--each", type=int, default=2, help="the instances of each family")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--problems", type=Path, help="a folder of .mat, MPS or QPS files")
    arguments = parser.parse_args(argv)
    quick, seed = arguments.quick, arguments.seed
    if arguments.part == "models":
        models(arguments.model or (["lp"] if quick else MODELS), arguments.each, seed)
    elif arguments.part == "growth":
        growth(arguments.model or list(GROWTH), 1 if quick else None, seed)
    elif arguments.problems is None:
        parser.error("Name the folder, with --problems.")
    else:
        problems(arguments.problems)


if __name__ == "__main__":
    main()
