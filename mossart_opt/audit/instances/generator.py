"""The one generator of instances: a signature and a plan make data."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from hypothesis import strategies as st

from mossart_opt.audit.instances.changes import power_of_two, snap, statistic, suppressor
from mossart_opt.audit.instances.plans import Plan, Source, draw_plan
from mossart_opt.audit.instances.signature import (
    SQUARE_KINDS,
    UNITLESS_KINDS,
    Datum,
    Signature,
    to_kind,
)
from mossart_opt.audit.instances.traits import NARROW, SUITE, TRAITS, Stage
from mossart_opt.audit.instances.weights import Law, find_law, size_of
from mossart_opt.audit.results import Data, Instance
from mossart_opt.problem import Floats

DEFAULT_BUDGET = 60_000
#: The zeros of a matrix cost the solver, if not the judge. This many cells count as one entry.
_CELLS_A_COST = 6
_TRIES = 12


@dataclass(frozen=True)
class _HypothesisSource:
    """Its numbers are uniform, as those of ``st.floats`` are not, and shrink towards 0."""

    draw: st.DrawFn

    def random(self) -> float:
        return int.from_bytes(self.draw(st.binary(min_size=3, max_size=3))) / 2**24


#: Adjusts generated arrays, for instance to plant a feasible point, and may set the weights.
Finish = Callable[[dict[str, Any], Plan], Data]


@dataclass(frozen=True, eq=False)
class Generator:
    """Instances for one signature.

    Attributes
    ----------
    problem : callable
        Takes the data by name. It may reject them by raising, and others are then drawn.
    cost : callable
        The cost of judging some data, in the units of `cost_of`.
    extra : collection of str
        The traits that apply only because the model says so.
    """

    signature: Signature
    problem: Callable[..., Any]
    cost: Callable[[Data], float]
    finish: Finish | None = None
    extra: Collection[str] = ()

    def traits(self, suite: int = SUITE) -> list[str]:
        """Return the traits that apply to this signature."""
        data, letters = self.signature.data, self.signature.letters
        has_matrix = any(len(datum.letters) > 1 for datum in data)
        applies = dict.fromkeys(["degenerate", "infeasible", "unbounded", "sparse-matrix"], False)
        applies["infinite-bounds"] = any(datum.kind in ("lower", "upper") for datum in data)
        applies["rare-class"] = any(datum.kind == "signs" for datum in data)
        applies["huge-offset"] = not has_matrix  # in a matrix, it would only hide the rank
        applies["after-other-targets"] = len({len(d.letters) for d in data if d.letters}) > 1
        applies["exact-fit"] = applies["suppressor"] = any(map(self._predictor, data))
        applies |= dict.fromkeys(["wide", "square", "one-feature"], len(letters) > 1)
        applies |= dict.fromkeys(["long", "one-sample"], len(letters) > 0)
        weighted = any(datum.is_weight for datum in data)
        applies |= {name: weighted for name, t in TRAITS.items() if t.stage == Stage.WEIGHT}
        applies |= dict.fromkeys(["after-larger-weight", "after-smaller-weight"], weighted)
        applies["tied-weight"] = weighted and len(data) == 2 and not has_matrix
        applies["negligible-weight"] = sum(datum.is_weight for datum in data) > 1
        return [
            name
            for name, trait in TRAITS.items()
            if trait.since <= suite
            and (name in self.extra or applies.get(name, has_matrix or not trait.columns))
        ]

    def strategy(self, family: str) -> st.SearchStrategy[Data]:
        """Return the Hypothesis strategy of a family, for small instances."""
        pool = [name for name in self.traits() if name != "long"]
        return self.drawn(family, pool).map(lambda drawn: drawn[1].data)

    def drawn(
        self, family: str, pool: Collection[str], budget: float = DEFAULT_BUDGET
    ) -> st.SearchStrategy[tuple[Plan, Instance]]:
        """Return the Hypothesis strategy of what `draw` returns."""

        @st.composite
        def instances(draw: st.DrawFn) -> tuple[Plan, Instance]:
            return self.draw(_HypothesisSource(draw), family, pool, budget) or draw(st.nothing())

        return instances()

    def draw(
        self, random: Source, family: str, pool: Collection[str], budget: float = DEFAULT_BUDGET
    ) -> tuple[Plan, Instance] | None:
        """Return an instance of a family, with more traits from ``pool``, or None."""
        for _ in range(_TRIES):
            if found := self.within(draw_plan(self.signature, random, family, pool), budget):
                return found
        return None

    def within(self, plan: Plan, budget: float) -> tuple[Plan, Instance] | None:
        """Build a plan, with its axes halved until it is within the budget, or return None."""
        _ = self._laws  # an error in finding those is the model's, and no refusal
        sizes = dict(plan.sizes)
        leading = max(sizes, key=sizes.__getitem__, default="")
        lopsided = sizes.get(leading, 0) > 600  # a very long axis gives way last
        for _ in range(60):
            cells = sum(math.prod(sizes[a] for a in d.letters) for d in self.signature.data)
            if cells <= budget * (_CELLS_A_COST if "banded" in plan.traits else 1):
                plan = replace(plan, sizes=dict(sizes))
                try:
                    instance = self.build(plan)
                    if self.cost(instance.data) <= budget:
                        return plan, instance
                except Exception:  # such as cp.diff on an axis of length 1
                    return None
            tied = "square" in plan.traits or "wide" in plan.traits
            halved = max(sizes, key=lambda a: sizes[a] ** (0.3 if a == leading and lopsided else 1))
            for letter in {halved, *self.signature.letters[: 2 * tied]}:
                sizes[letter] = max((sizes[letter] + 1) // 2, min(sizes[letter], 2))
        return None

    def build(self, plan: Plan) -> Instance:
        """Return a plan's instance. The model may refuse it, by raising `InputError`."""
        data = self._with_weights(self._arrays(plan), plan, self._laws)
        return Instance(data, plan.family, plan.traits)

    def typical(self, length: int = 5) -> Data:
        """Return plain data with about this length on each axis. A model's error gets through."""
        plan = self._plain(self._short_sizes(length))
        return self._with_weights(self._arrays(plan), plan, {})

    def _arrays(self, plan: Plan) -> dict[str, Any]:
        """Return every datum but the weights."""
        data: dict[str, Any] = {}
        drawn = sorted(self.signature.data, key=lambda datum: datum not in self.signature.matrices)
        for datum in drawn:
            if not datum.is_weight:
                data[datum.name] = self._array(datum, plan, data)
                if "suppressor" in plan.traits and (matrix := self._predictor(datum)):
                    rng, name = plan.random("suppressor"), matrix.name
                    changed = suppressor(rng, data[name], data[datum.name])
                    data[name] = to_kind(changed, matrix.kind)
        for datum in drawn:
            if not datum.is_weight and datum.kind not in UNITLESS_KINDS:
                data[datum.name] = plan.unit * self._changed(
                    data[datum.name], datum, plan, Stage.SCALE
                )
        data = dict(self.finish(data, plan)) if self.finish else data
        for datum in drawn:
            if datum.kind in ("lower", "upper") and "infinite-bounds" in plan.traits:
                open_ended = plan.random("open", datum.name).random_sample(data[datum.name].shape)
                end = np.inf if datum.kind == "upper" else -np.inf
                data[datum.name] = np.where(open_ended < 0.35, end, data[datum.name])
        return data

    def _array(self, datum: Datum, plan: Plan, earlier: Data) -> Floats:
        rng, shape = plan.random(datum.name), [plan.sizes[letter] for letter in datum.letters]
        if datum.kind in ("psd", "definite"):  # a factor is drawn, with a sample a row
            shape[-2] = round(shape[-2] * rng.choice([0.7, 1.3, 2, 3])) + 1
        values: Any = np.asarray(rng.normal(size=shape))
        if values.ndim > 1 and rng.random_sample() < 0.25:
            values *= rng.lognormal(sigma=0.7, size=(*shape[:-1], 1))
        values = self._changed(values, datum, plan, Stage.SOURCE)
        if datum.kind == "signs":
            values += rng.choice([0, 0, -1, 1.5])  # classes of unequal sizes
        bits = 0 if plan.whole else 4 if "float32" in plan.traits else 16
        short = not NARROW.isdisjoint(plan.traits)
        values = snap(values * (1 if bits else 2 ** (6 if short else rng.randint(1, 4))), bits)
        predictor, exact = self._predictor(datum), "exact-fit" in plan.traits
        if predictor and (exact or rng.random_sample() < 0.5):
            matrix = earlier[predictor.name]
            size = (matrix.shape[1], *shape[1:])
            least, share = rng.choice([-3, -3, 1]), rng.choice([5 / size[0], 5 / size[0], 1])
            signal = matrix @ (rng.randint(least, 4, size) * (rng.random_sample(size) < share))
            noise = 0.0 if exact else power_of_two(size_of(signal)) * 2.0 ** -rng.randint(7)
            values = signal + (snap(noise * values, 0) if bits == 0 else noise * values)
        if not (predictor and exact):
            values = self._changed(values, datum, plan, Stage.EDIT)
        if short:  # they fill the range of their type, as the pixels of a photograph do
            unsigned, wide = "unsigned" in plan.traits, 2 ** (7 * plan.random("bits").randint(2))
            values = wide * (abs(values).clip(max=255) if unsigned else values.clip(-128, 127))
        if datum.kind == "signs" and "rare-class" in plan.traits:
            few = np.sort(values, axis=None)[-1 - rng.randint(min(5, values.size))]
            values = np.where(values >= few, 1.0, -1.0) * rng.choice([-1, 1])
        if datum.kind in ("lower", "upper"):
            middle = snap(plan.random("middle", datum.letters).normal(size=shape), min(bits, 4))
            values = middle + abs(values) * (1 if datum.kind == "upper" else -1)
        return to_kind(values, datum.kind) + 0.0

    def _changed(self, values: Floats, datum: Datum, plan: Plan, stage: Stage) -> Floats:
        """Apply those of the plan's traits that belong to a stage and fall on this datum."""
        matrices = self.signature.matrices
        for name in plan.traits:
            trait = TRAITS[name]
            if trait.stage != stage or trait.change is None or not values.size:
                continue
            choice = plan.random("targets", name)
            surely, everywhere = (
                matrices[choice.randint(len(matrices))],
                choice.random_sample() < 0.3,
            )
            chance = plan.random("falls", name, datum.name).random_sample()
            falls = datum == surely or everywhere or chance < (0.6 if datum in matrices else 0.25)
            if stage == Stage.SCALE and datum.kind in ("lower", "upper"):
                falls = everywhere  # a pair of bounds must stay in order
            if falls and (values.ndim > 1 or not trait.columns):
                # Arrays share the stream, so that a repeated row repeats its target too.
                rows = -1 if datum.kind in SQUARE_KINDS else len(np.atleast_1d(values))
                matrix = values.reshape((rows, values.shape[-1]) if rows < 0 else (rows, -1))
                values = trait.change(plan.random(name), matrix.copy()).reshape(values.shape)
        return np.asarray(values)

    def _predictor(self, datum: Datum) -> Datum | None:
        """Return the matrix of which this datum may be a noisy linear image, as targets are."""
        first = self.signature.matrices[0]
        fits = datum != first and datum.kind in ("real", "signs") and len(first.letters) == 2
        return first if fits and datum.letters[:1] == first.letters[:1] else None

    def _with_weights(self, arrays: Data, plan: Plan, laws: Mapping[str, Law]) -> Data:
        data: dict[str, Any] = {}
        felt = {name: plan.felt(values) for name, values in arrays.items() if laws}
        slight = [datum.name for datum in self.signature.data if datum.is_weight][-1:]
        for place, datum in enumerate(self.signature.data):
            value = arrays.get(datum.name)
            if value is None:
                law, ratio = laws.get(datum.name), replace(plan, seed=plan.seed + place).ratio
                value = law.weight(felt, plan.sizes, 0.7 * ratio) if law else ratio
                if datum.kind == "nonnegative" and plan.random(datum.name).random_sample() < 0.08:
                    value = 0.0
            if datum.is_weight:
                if "negligible-weight" in plan.traits and datum.name in slight:
                    value *= 10 ** -plan.random("slight").uniform(3, 22)
                elif "tied-weight" in plan.traits:
                    main = arrays[self.signature.matrices[0].name]
                    data[datum.name] = statistic(plan.random("tied"), main, value)
                    continue
                whole = plan.whole and value >= 1
                value = round(value) if whole else f"{value:.6g}"
            data[datum.name] = np.ascontiguousarray(value) if datum.letters else float(value)
        return data

    def _short_sizes(self, length: int) -> dict[str, int]:
        return {letter: length + 3 * (not k) for k, letter in enumerate(self.signature.letters)}

    def _plain(self, sizes: Mapping[str, int]) -> Plan:
        return Plan("typical", ("typical",), sizes, 1)

    @cached_property
    def _laws(self) -> dict[str, Law]:
        """The law of each weight that the model does not set itself."""
        sizes, laws = self._short_sizes(6), dict[str, Law]()
        arrays = self._arrays(self._plain(sizes))
        missing = [datum.name for datum in self.signature.data if datum.name not in arrays]
        with_units = [
            d.name for d in self.signature.data if d.name in arrays and d.kind not in UNITLESS_KINDS
        ]

        def probe(lengths: Mapping[str, int]) -> Data:
            return self._arrays(self._plain(lengths))

        def problem(data: Data, lengths: Mapping[str, int], weight: float) -> Any:
            given = {
                **data,
                **{name: law.weight(data, lengths, 1 / 8) for name, law in laws.items()},
            }
            given[missing[len(laws)]] = weight
            return self.problem(**self._with_weights(given, self._plain(lengths), {}))

        def affordable(letter: str, length: int) -> bool:
            plan = self._plain({**sizes, letter: length})
            return self.cost(self._with_weights(probe(plan.sizes), plan, {})) < DEFAULT_BUDGET / 6

        if missing:
            longer = {
                letter: next((k * n for k in (48, 24, 12, 6, 3, 2) if affordable(letter, k * n)), n)
                for letter, n in sizes.items()
            }
            with np.errstate(all="ignore"):
                for name in missing:
                    laws[name] = find_law(problem, probe, sizes, longer, with_units)
        return laws
