"""The fixed sample: which instances an audit tries first, and which checks are due on each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from random import Random
from typing import Literal

import numpy as np

from mossart_opt.audit.instances.cost import COST_A_UNIT
from mossart_opt.audit.instances.drawing import as_data, digest, draw
from mossart_opt.audit.instances.plans import SHORT, Plan
from mossart_opt.audit.instances.traits import FORMS
from mossart_opt.audit.judging.checks import Check, When
from mossart_opt.audit.model import Model
from mossart_opt.audit.results import Data, Instance
from mossart_opt.problem import InputError

#: An audit that is cut short can pass only after this many instances, and one of each family.
_LEAST = 20
#: The forms that a user's own instances take in turn. Nothing says that float32 would suit them.
_OWN_FORMS = (
    "",
    "",
    "fortran",
    "",
    "",
    "reused",
    "",
    "",
    "view",
    "",
    "",
    "read-only",
    "",
    "integers",
)


@dataclass(frozen=True, eq=False)
class Task:
    """An instance and the checks that are due on it.

    Attributes
    ----------
    origin : {"sample", "given", "saved", "search"}
        Whether it is of the fixed sample, a user's file, a saved counterexample or the search's.
    needed : bool
        Whether an audit that stops short of it is incomplete.
    cost : float
        What it costs to judge, if it is long.
    """

    instance: Instance
    checks: Sequence[Check]
    origin: Literal["sample", "given", "saved", "search"] = "sample"
    plan: Plan | None = None
    needed: bool = True
    cost: float = 0.0

    @cached_property
    def key(self) -> str:
        """A short name for the instance, which the last bits of its numbers do not change."""
        with np.errstate(all="ignore"):
            data = {name: np.asarray(v, dtype=np.float32) for name, v in self.instance.data.items()}
        return digest(data | dict.fromkeys(sorted(FORMS.intersection(self.instance.traits)), 0))[:6]


@dataclass(frozen=True, eq=False)
class Sample:
    """The options that decide the fixed sample of a model."""

    model: Model
    families: Sequence[str]
    examples: int
    seed: int
    large: int

    @property
    def budget(self) -> float:
        """The most that judging one instance may cost."""
        return float(COST_A_UNIT * max(self.large, 25))

    def tasks(self, checks: Sequence[Check]) -> list[Task]:
        """Return the short instances, one of each family in turn, then the long ones by cost."""
        small = [check for check in checks if check.when != When.LARGE]
        wanted = max(self.examples, len(self.families)) if small else 0
        tasks = sorted(islice(self._drawn(small), wanted), key=lambda task: task.cost)
        if small and not tasks:
            raise InputError(f"The model {self.model.name} refused every instance that was drawn.")
        if (due := [check for check in checks if check.when == When.LARGE]) and (
            one := self._large()
        ):
            tasks.append(Task(one[1], due, plan=one[0], needed=False, cost=self.budget / 2))
        return sorted(tasks, key=lambda task: task.cost)

    def own_draws(self, family: str) -> tuple[int, int]:
        """Return how many instances a user's strategy gives, and its seed."""
        families = list(self.model.families)
        seed = self.seed * len(families) + families.index(family)  # lest all draw the same sizes
        return math.ceil(self.examples / len(self.families)), seed

    def _drawn(self, checks: Sequence[Check]) -> Iterator[Task]:
        model, families = self.model, self.families
        rotating = [check for check in checks if check.when == When.IN_TURN]
        own = {
            family: draw(model.families[family].map(as_data), *self.own_draws(family))
            for family in families
            if model.generator is None
        }
        for lap, (place, family) in product(
            range(self.own_draws(families[0])[0]), enumerate(families)
        ):
            found: tuple[Plan | None, Instance] | None = None
            if model.generator is not None:
                random = Random(f"{self.seed} {family} {lap}")
                found = model.generator.draw(random, family, families, self.budget)
            elif lap < len(own[family]):
                form = _OWN_FORMS[lap % len(_OWN_FORMS)]
                found = None, Instance(own[family][lap], family, (form,) * bool(form))
            if found is None:
                continue
            plan, instance = found
            long = plan is not None and max(plan.sizes.values(), default=0) > SHORT
            # Further calls on a long instance would cost much, and seldom show more.
            turn = rotating[(lap + place) % len(rotating)] if rotating and not long else None
            kinds = (
                (When.ALWAYS, When.SAMPLED)
                if (lap + place * (lap > 0)) % 4 == 0
                else (When.ALWAYS,)
            )
            due = [check for check in checks if check.when in kinds or check is turn]
            needed = lap * len(families) < _LEAST and not long
            yield Task(
                instance, due, "sample", plan, needed, model.cost(instance.data) if long else 0
            )

    def _large(self) -> tuple[Plan | None, Instance] | None:
        model = self.model
        if model.planted is not None:
            data: Data = model.planted(np.random.default_rng(self.seed), self.large)[0]
            return None, Instance(as_data(data), "planted")
        if model.generator is None or not (letters := model.signature.letters):
            return None
        sizes = dict.fromkeys(letters, 20) | {letters[0]: self.large}
        found = model.generator.within(Plan("long", ("long",), sizes, self.seed), self.budget)
        return found and (found[0], replace(found[1], family="long"))
