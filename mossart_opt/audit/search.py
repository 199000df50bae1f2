"""Searching for a failure, once the fixed sample has passed.

Each round takes five kinds of step. It climbs from the instances with the worst gap, varies those
that ran the solver's rarest lines, sends a harsh trait down each of its branches, tries sizes and
magnitudes just past the numbers that guard its unreached lines, and has Hypothesis draw afresh.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from random import Random

import numpy as np
from hypothesis import strategies as st
from numpy.random import RandomState

from mossart_opt.audit.failures.shrinking import without
from mossart_opt.audit.instances.changes import power_of_two, snap
from mossart_opt.audit.instances.drawing import draw
from mossart_opt.audit.instances.generator import Generator
from mossart_opt.audit.instances.plans import Plan, draw_plan
from mossart_opt.audit.instances.signature import SQUARE_KINDS, UNITLESS_KINDS
from mossart_opt.audit.instances.traits import EXTREME, TRAITS, compatible
from mossart_opt.audit.judging.checks import Check
from mossart_opt.audit.judging.trial import RESOLVED_SHARE
from mossart_opt.audit.lines import Arc, constants
from mossart_opt.audit.results import Data, Instance
from mossart_opt.audit.tasks import Sample, Task

#: A lineage ends after this many changes, lest it drift to where float64 itself fails.
_DEPTH = 12
_PARENTS = 6
#: A parent may cost this share of the largest instance.
_CHEAP = 0.1

#: The instances that are steered past the solver's numbers may cost this many of the largest.
_STEERING_COST, _LONGEST = 12, 20_000
#: The ways past a length: its multiple, the length of the other axis or 0 for the same, and traits.
_PAST = (
    (1.0, 6, ("heavy-ends", "rare-class")),
    (2.5, 6, ("trend", "near-lambda-max")),
    (1.3, 0, ("small-lambda", "banded")),
    (2.5, 6, ("sorted",)),
)

Drawn = tuple[Plan | None, Instance]


@dataclass(frozen=True, eq=False)
class _Seen:
    task: Task
    gap: float
    arcs: frozenset[Arc]


class Search:
    """Proposes instances in rounds, from what the earlier ones showed."""

    def __init__(self, sample: Sample, checks: Sequence[Check], tol: float) -> None:
        assert sample.model.generator is not None
        self.sample, self.checks, self.tol = sample, checks, tol
        self.generator: Generator = sample.model.generator
        self.pool = [name for name in sample.families if name != "long"] or ["typical"]
        self.random, self.rng = Random(f"search {sample.seed}"), RandomState(sample.seed % 2**32)
        self.seen: list[_Seen] = []
        self.arcs = Counter[Arc]()
        self.depth: dict[str, int] = {}
        #: The seed of the change that made an instance, and its parent's gap.
        self.made_by: dict[str, tuple[int, float]] = {}

    def observe(self, task: Task, gap: float | None, arcs: frozenset[Arc], passed: bool) -> None:
        """Take note of an instance's outcome."""
        self.arcs.update(arcs)
        cheap = task.cost <= _CHEAP * self.sample.budget and task.origin in ("sample", "search")
        if self.depth.setdefault(task.key, 0) < _DEPTH and passed and cheap:
            self.seen.append(_Seen(task, gap or 0.0, arcs))

    def rounds(self, count: int) -> Iterator[list[Task]]:
        """Yield ``count`` tasks in rounds. Observe each round before asking for the next."""
        fresh, steered = self._fresh(count), self._past_thresholds()

        def steer() -> Task | None:
            return next(steered, None)

        steps = cycle([self._climb, self._vary_rare, steer, self._cross])
        while count > 0:
            proposed = [
                next(steps)() or self._cross() or next(fresh, None)
                for _ in range(min(count - 1, 7))
            ]
            proposed.append(next(fresh, None))
            count -= len(proposed)
            yield [task for task in proposed if task is not None]

    def _climb(self) -> Task | None:
        uphill = [seen for seen in self.seen if seen.gap > RESOLVED_SHARE * self.tol]
        return self._child_of(sorted(uphill, key=lambda seen: -seen.gap)[:_PARENTS])

    def _vary_rare(self) -> Task | None:
        seldom = {arc for arc, count in self.arcs.items() if count < len(self.seen) / 8}

        def rarity(seen: _Seen) -> int:
            return min(self.arcs[arc] for arc in seldom & seen.arcs)

        rare = [seen for seen in self.seen if not seldom.isdisjoint(seen.arcs)]
        return self._child_of(sorted(rare, key=rarity)[:_PARENTS])

    def _cross(self) -> Task | None:
        """Add a harsh trait to an instance that took a branch which most others do not take."""
        planned = [seen for seen in self.seen if seen.task.plan]
        takers: dict[Arc, list[int]] = {}
        for place, seen in enumerate(planned):
            for arc in seen.arcs:
                takers.setdefault(arc, []).append(place)
        branches = sorted({tuple(p) for p in takers.values() if len(p) < len(planned) / 2})
        harsh = [name for name in self.pool if name in EXTREME]
        for _ in range(4 if branches and harsh else 0):
            plan = planned[self.random.choice(self.random.choice(branches))].task.plan
            assert plan is not None
            name = self.random.choice(harsh)
            kept = {name, *(other for other in plan.traits if compatible(name, [other]))}
            plan = replace(plan, traits=tuple(other for other in TRAITS if other in kept))
            drawn = self.generator.within(plan, self.sample.budget)
            if drawn and (task := self._task(drawn)):
                return task
        return None

    def _child_of(self, parents: Sequence[_Seen]) -> Task | None:
        for _ in range(4 if parents else 0):
            parent = parents[int(len(parents) * self.random.random() ** 3)]
            # A change that raised the gap is made once more, before any other.
            made = self.made_by.pop(parent.task.key, None)
            seed = made[0] if made and parent.gap > 1.1 * made[1] else self.rng.randint(2**30)
            if (child := self._mutated(parent.task, RandomState(seed))) and (
                task := self._task(child)
            ):
                self.depth[task.key] = self.depth.get(parent.task.key, 0) + 1
                self.made_by[task.key] = seed, parent.gap
                return task
        return None

    def _mutated(self, parent: Task, rng: RandomState) -> Drawn | None:
        plan = parent.plan
        if rng.random_sample() < 0.7 or plan is None:
            data = self.generator.signature.conform(self._nudged(parent.instance.data, rng))
            return None if data is None else (None, replace(parent.instance, data=data))
        name = self.pool[rng.randint(len(self.pool))]
        traits = {*plan.traits, name} if compatible(name, plan.traits) else plan.traits
        sizes = {
            letter: min(n * rng.choice([1, 1, 2]), max(n, 24)) for letter, n in plan.sizes.items()
        }
        seed = plan.seed if rng.random_sample() < 0.5 else rng.randint(2**30)
        plan = replace(plan, traits=tuple(t for t in TRAITS if t in traits), sizes=sizes, seed=seed)
        return self.generator.within(plan, self.sample.budget)

    def _nudged(self, data: Data, rng: RandomState) -> Data:
        """Return the data with a weight moved, a row or column stretched or gone, or noise."""
        signature = self.generator.signature
        datum = signature.data[rng.randint(len(signature.data))]
        value, factor = data[datum.name], rng.choice([0.25, 0.5, 0.75, 1.5, 2.0, 4.0])
        if datum.is_weight:
            return {**data, datum.name: float(f"{value * factor:.6g}")}
        if (
            not np.ndim(value)
            or not value.size
            or datum.kind in UNITLESS_KINDS
            or value.dtype.kind != "f"
        ):
            return data
        axis = rng.randint(value.ndim)
        index, move = rng.randint(value.shape[axis]), rng.randint(3)
        if move == 0 and value.shape[axis] > 2:
            axes = {other.name: other.letters for other in signature.data}
            return without(data, axes, datum.letters[axis], index)
        if move == 1 and datum.kind not in SQUARE_KINDS:
            noise = snap(rng.normal(size=value.shape) * 2.0 ** -rng.randint(1, 5), 10)
            return {
                **data,
                datum.name: value + noise * power_of_two(np.nan_to_num(value)) * (value != 0),
            }
        stretched = value.copy()
        for along in (-2, -1) if datum.kind in SQUARE_KINDS else (axis,):
            np.moveaxis(stretched, along, 0)[index % value.shape[along]] *= factor
        return {**data, datum.name: stretched}

    def _past_thresholds(self) -> Iterator[Task]:
        """Yield instances whose sizes or magnitudes lie past each number in the solver."""
        numbers, left = constants(self.arcs), _STEERING_COST * self.sample.budget
        for variant, number in product(range(len(_PAST)), numbers):
            for plan in self._plans_past(number, variant):
                drawn = self.generator.within(plan, min(left, 4 * self.sample.budget))
                if drawn and (task := self._task(drawn, long="long" in plan.traits)):
                    left = max(left - task.cost, self.sample.budget / 4)
                    yield task

    def _plans_past(self, number: float, variant: int) -> Iterator[Plan]:
        letters, families = self.generator.signature.letters, self.sample.families
        times, other, traits = _PAST[variant]
        if isinstance(number, int) and 4 <= number < _LONGEST and "long" in families:
            for letter in letters[: 2 if number > 100 else None]:
                sizes = dict.fromkeys(letters, 4) | dict.fromkeys(letters[:2], other or number + 2)
                sizes[letter] = round(times * number) + 2
                chosen = tuple(name for name in families if name in ("long", *traits))
                yield Plan("long", chosen, sizes, self.rng.randint(2**30))
        elif 3 <= abs(math.log2(abs(number))) <= 40 and "extreme-scale" in families and variant < 2:
            size = abs(number) ** (1, 0.5)[variant]  # it may bound the entries, or their squares
            past = float(power_of_two(size)) * (4 if size > 1 else 0.25)
            yield replace(
                draw_plan(self.generator.signature, self.random, "typical", ()), unit=past
            )

    def _fresh(self, count: int) -> Iterator[Task]:
        families = st.sampled_from(self.pool)
        strategy = families.flatmap(lambda family: self.generator.drawn(family, self.pool))
        for drawn in draw(strategy, count // 4, self.sample.seed, lambda drawn: drawn[1].data):
            if task := self._task(drawn):
                yield task
        for _ in range(count):
            found = self.generator.draw(
                self.random, self.pool[self.rng.randint(len(self.pool))], self.pool
            )
            if found and (task := self._task(found)):
                yield task

    def _task(self, drawn: Drawn, long: bool = False) -> Task | None:
        plan, instance = drawn
        try:
            cost = self.sample.model.cost(instance.data)
            self.sample.model.judge(instance.data)
        except Exception:  # a change that the model does not allow
            return None
        cost = cost if long or cost > _CHEAP * self.sample.budget else 0.0
        task = Task(replace(instance, family="search"), self.checks, "search", plan, False, cost)
        if task.key in self.depth:
            return None
        self.depth[task.key] = 0
        return task
