"""`bench`: run solvers in turn on growing instances, and judge every answer."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from mossart_opt.audit.candidate import Adapter, CandidateError, Measures, Solver, as_adapter
from mossart_opt.audit.instances.files import read_instances
from mossart_opt.audit.instances.plans import Plan
from mossart_opt.audit.judging.checks import fails, judge_status, soundness
from mossart_opt.audit.judging.judge import Judge
from mossart_opt.audit.judging.trial import Setup, Trial
from mossart_opt.audit.model import Model
from mossart_opt.audit.models.catalogue import as_model
from mossart_opt.audit.results import Instance, Verdict
from mossart_opt.audit.tally import worst_of
from mossart_opt.bench.standings import Entrant, Race, Run
from mossart_opt.files import PathLike
from mossart_opt.problem import (
    Formulation,
    InputError,
    check_choice,
    check_count,
    check_memory,
    check_positive,
)

_SIZES, _OTHER_AXES = 9, 10
#: By default the axis grows to this length, or until judging an instance would cost this much.
_LARGEST, _BUDGET = 10_000, 500_000
_BYTES_A_COST = 1000


def bench(
    solvers: Sequence[Solver | Adapter] | Mapping[str, Solver | Adapter],
    model: Formulation | Model | str = Formulation(),
    *,
    grow: str | None = None,
    largest: int | None = None,
    sizes: Mapping[str, int] | None = None,
    instances: PathLike | Sequence[PathLike] = (),
    examples: int = 2,
    repeats: int = 5,
    seed: int = 0,
    tol: float = 1e-3,
    feasibility_tol: float = 1e-6,
    max_exponent: float | None = None,
    max_slowdown: float | None = None,
    callback: Callable[[int, int, str], object] | None = None,
) -> Race:
    """Time solvers side by side while one axis grows a hundredfold.

    Parameters
    ----------
    solvers : sequence, or mapping by name
        Whatever `audit` takes. The first is the one that the others are compared with.
    model : Formulation, Model or str
    grow : str, optional
        The letter of the axis, by default the first.
    largest : int, optional
        Its last length: by default 10,000, or less where the judge would be slow.
    sizes : mapping, optional
        The lengths of the other axes, by default 10.
    instances : path or paths
        Problems of your own, to use in place of growing ones.
    examples, repeats : int
        The instances of each size, and the timings of each solver on each.
    seed : int
    tol, feasibility_tol : float
        The relative tolerances within which an answer counts.
    max_exponent : float, optional
        Fails a solver whose exponent of time has its whole interval above this.
    max_slowdown : float, optional
        Likewise for the time of each other solver over that of the first.
    callback : callable, optional
        Called as ``callback(done, total, stage)``.

    Returns
    -------
    Race
    """
    started, model = time.monotonic(), as_model(model)
    adapters = list(map(as_adapter, solvers.values() if isinstance(solvers, Mapping) else solvers))
    names = list(solvers) if isinstance(solvers, Mapping) else [one.name for one in adapters]
    if len(adapters) < 1 + (max_slowdown is not None):
        raise InputError("Name a solver, and for max_slowdown a second one to hold to the first.")
    for name, limit in (("max_exponent", max_exponent), ("max_slowdown", max_slowdown)):
        check_positive(name, 1 if limit is None else limit)
    if own := read_instances(instances, model):
        if max_exponent is not None:
            raise InputError("An exponent needs growing instances. Leave out your own.")
        axis, chosen = None, [(max(one.shape, default=1), one) for one in own]
    else:
        growth = _Growth.of(model, grow, sizes or {}, check_count("seed", seed, 0))
        axis, draws = growth.axis, range(check_count("examples", examples))
        chosen = [(n, growth.instance(n, k)) for n in growth.lengths(largest) for k in draws]

    tolerances = check_positive("tol", tol), check_positive("feasibility_tol", feasibility_tol)
    setups = [Setup(adapter, model, *tolerances) for adapter in adapters]
    tiny, count = Instance(model.example, "typical"), check_count("repeats", repeats, 3)
    _heat(setups, -1, 0, tiny, 1)  # imports and compilation are no part of any timing
    starts, heats = _heat(setups, -1, 0, tiny, 2 * count), []
    for place, (size, instance) in enumerate(chosen):
        if callback is not None:
            callback(place, len(chosen), f"{axis} = {size:,}" if axis else instance.family)
        heats.append(_heat(setups, place, size, instance, count))
    entrants = tuple(
        Entrant(name, not adapter.python, start, runs)
        for name, adapter, start, *runs in zip(names, adapters, starts, *heats, strict=True)
    )
    lengths, seconds = tuple(sorted({size for size, _ in chosen})), time.monotonic() - started
    return Race(model.name, axis, lengths, tol, seed, entrants, max_exponent, max_slowdown, seconds)


@dataclass(frozen=True, eq=False)
class _Growth:
    """Typical instances of a model, of which one axis varies."""

    model: Model
    axis: str
    others: Mapping[str, int]
    seed: int

    @classmethod
    def of(cls, model: Model, grow: str | None, sizes: Mapping[str, int], seed: int) -> "_Growth":
        if model.generator is None or not (letters := model.signature.letters):
            raise InputError(
                f"The model {model.name} cannot grow. Give it axes and no strategy, or name "
                "instances of your own."
            )
        for letter in (grow or letters[0], *sizes):
            check_choice("axis", letter, letters)
        given = {
            a: check_count(f"The length of {a}", n, model.signature.least(a))
            for a, n in sizes.items()
        }
        return cls(model, grow or letters[0], dict.fromkeys(letters, _OTHER_AXES) | given, seed)

    def instance(self, length: int, draw: int = 0) -> Instance:
        assert self.model.generator is not None
        sizes = {**self.others, self.axis: length}
        return self.model.generator.build(Plan("typical", (), sizes, 1000 * self.seed + draw))

    def lengths(self, largest: int | None) -> list[int]:
        if largest is None:
            # Growing from below never builds an instance far past the budget.
            for largest in np.geomspace(20, _LARGEST, 28).round().astype(int).tolist():
                if self.model.cost(self.instance(round(1.26 * largest)).data) > _BUDGET:
                    break
        assert largest is not None
        sizes = {**self.others, self.axis: check_count("largest", largest, 10)}
        cells = sum(
            np.prod([float(sizes[a]) for a in d.letters]) for d in self.model.signature.data
        )
        check_memory(_BYTES_A_COST * cells, f"Judging {self.axis} = {largest:,}", "Lower largest.")
        return sorted(
            set(np.geomspace(max(2, largest / 100), largest, _SIZES).round().astype(int).tolist())
        )


@dataclass
class _Tally:
    """One solver's trials on one instance so far."""

    verdicts: list[Verdict] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    false_status: bool = False
    message: str = ""

    def add(self, trial: Trial) -> None:
        status = judge_status(trial)
        findings = [finding for finding in (soundness(trial), status) if finding]
        self.verdicts.append(worst_of([finding.verdict for finding in findings]))
        self.seconds += [trial.call.seconds] * (trial.error is None)
        self.false_status |= fails(status)
        self.message = next(
            (finding.message for finding in findings if finding.message), self.message
        )


def _heat(
    setups: Sequence[Setup], place: int, size: int, instance: Instance, repeats: int
) -> list[Run]:
    """Run the solvers in turn on one instance, with a different one first in each round."""
    judge: Judge = setups[0].model.judge(instance.data)
    tallies = [_Tally() for _ in setups]
    with np.errstate(all="ignore"):
        for lap, turn in np.ndindex(repeats, len(setups)):
            k = (lap + turn) % len(setups)
            if not setups[k].hung and (Verdict.FAIL not in tallies[k].verdicts or place < 0):
                tallies[k].add(Trial(setups[k], instance, judge=judge))
    runs = []
    for setup, tally in zip(setups, tallies, strict=True):
        verdict, peak = worst_of(tally.verdicts), None
        if not tally.verdicts:
            verdict, tally.message = Verdict.FAIL, "It had hung on a smaller instance."
        elif verdict == Verdict.PASS or (place < 0 and not setup.hung):
            with suppress(CandidateError):  # tracing slows the call, so it is not among those timed
                peak = setup.solver.ask(
                    instance.data, setup.presentation(), Measures(memory=True)
                ).peak
        runs.append(
            Run(place, size, verdict, tally.false_status, tuple(tally.seconds), peak, tally.message)
        )
    return runs
