"""A model to audit against: a CVXPY problem, and what its data may be."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import cvxpy as cp
import numpy as np
from hypothesis.strategies import SearchStrategy

from mossart_opt.audit.instances.cost import cost_of
from mossart_opt.audit.instances.drawing import as_data, draw
from mossart_opt.audit.instances.generator import Finish, Generator
from mossart_opt.audit.instances.signature import Signature, in_argument_order
from mossart_opt.audit.judging.judge import Judge
from mossart_opt.audit.results import Data, Point
from mossart_opt.problem import InputError, check_choice

OUTCOMES = ("degenerate", "infeasible", "unbounded")


@dataclass(frozen=True)
class Invariance:
    """A change of the data that multiplies the optimum by a known factor.

    Attributes
    ----------
    name : str
        The name of its check.
    change : str
        The words that finish "the same instance with ...".
    transform : callable
        ``transform(data, rng)`` returns the changed data and the factor.
    """

    name: str
    change: str
    transform: Callable[[Data, np.random.Generator], tuple[Data, float]]


@dataclass(frozen=True, eq=False)
class Model:
    """A convex problem and its data. A name, the problem and its ``axes`` are enough.

    Attributes
    ----------
    name : str
    problem : callable
        Takes the data by name and returns a ``cvxpy.Problem``. It may reject data by raising
        `InputError`.
    instances : strategy, or mapping of family names to strategies, optional
        Hypothesis strategies to use in place of the generator. Each gives a dict of arrays and
        numbers, in the order of the solver's arguments.
    dual : callable, optional
        Like ``problem``, for a dual problem whose variables a solver may return by name. Without
        it, ``dual`` in a reply holds the multipliers of the problem's constraints.
    invariances : sequence of Invariance
    axes : mapping, optional
        A letter for each axis of each datum, as in ``{"A": "mn", "b": "m", "lam": ""}``.
    normalise : callable, optional
        Takes the data and returns a pair, whose first part is the same instance in plain units.
        Shrinking tries that.
    planted : callable, optional
        ``planted(rng, size)`` returns large data and their optimal variables, for the check
        ``large``. Without it, the generator makes that instance.
    relatives : mapping, optional
        Models that are easily mistaken for this one, by the words that finish "right for ...".
    kinds : mapping, optional
        What a datum holds, if not any real numbers: "positive", "nonnegative", "fraction", "signs",
        "simplex", "symmetric", "psd", "definite", or a "lower" or "upper" bound, which may be
        infinite.
    sparse : sequence of str
        The matrices that a solver may be sent as SciPy sparse arrays.
    optional : str
        The axes that may have length 0. A Python solver then gets None for their arrays.
    finish : callable, optional
        ``finish(data, plan)`` adjusts the generator's arrays, and may set the weights.
    outcomes : sequence of str
        Which of the traits "degenerate", "infeasible" and "unbounded" ``finish`` plants.
    """

    name: str
    problem: Callable[..., cp.Problem]
    instances: SearchStrategy[Data] | Mapping[str, SearchStrategy[Data]] | None = field(
        default=None, repr=False
    )
    dual: Callable[..., cp.Problem] | None = None
    invariances: Sequence[Invariance] = ()
    axes: Mapping[str, str] | None = None
    normalise: Callable[..., tuple[Data, Mapping[str, float]]] | None = None
    planted: Callable[[np.random.Generator, int], tuple[Data, Point]] | None = None
    relatives: Mapping[str, "Model"] = field(default_factory=dict, repr=False)
    kinds: Mapping[str, str] = field(default_factory=dict)
    sparse: Sequence[str] = ()
    optional: str = ""
    finish: Finish | None = None
    outcomes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not callable(self.problem):
            raise InputError("A model's problem must be a function that returns a cvxpy.Problem.")
        if self.instances is None and not self.axes:
            raise InputError(
                'Give the model axes, as in axes={"X": "nr", "y": "n", "lam": ""}, or a Hypothesis '
                "strategy for its instances."
            )
        own = [] if self.instances is None else list(self.families.values())
        if self.instances == {} or not all(isinstance(one, SearchStrategy) for one in own):
            raise InputError(
                "A model's instances must be a Hypothesis strategy, or a dict of them by family. "
                "Call a @st.composite function to get its strategy."
            )
        names = [datum.name for datum in self.signature.data]
        for name in self.sparse:
            check_choice("sparse matrix", name, names)
        for letter in self.optional:
            check_choice("optional axis", letter, self.signature.letters)
        for outcome in self.outcomes:
            check_choice("outcome", outcome, OUTCOMES)

    @cached_property
    def signature(self) -> Signature:
        """The axes and kinds. With strategies of the user's own, it may cover only some data."""
        axes = self.axes or {}
        if self.instances is None:
            axes = in_argument_order(self.problem, axes)
        return Signature.of(axes, self.kinds, self.optional)

    @cached_property
    def generator(self) -> Generator | None:
        """The generator, unless the model brings strategies of its own."""
        if self.instances is not None:
            return None
        extra = [*self.outcomes, *["sparse-matrix"] * bool(self.sparse)]
        return Generator(self.signature, self.problem, self.cost, self.finish, extra)

    @cached_property
    def families(self) -> Mapping[str, SearchStrategy[Data]]:
        """A Hypothesis strategy for each family, by name."""
        if self.generator is not None:
            return {name: self.generator.strategy(name) for name in self.generator.traits()}
        own: Any = self.instances
        return own if isinstance(own, Mapping) else {"all": own}

    @cached_property
    def example(self) -> Data:
        """One plain instance."""
        if self.generator is not None:
            return self.generator.typical()
        return draw(next(iter(self.families.values())).map(as_data), 1, 0)[0]

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The names of the variables that a solver returns."""
        return tuple(self.judge(self.example).shapes)

    @property
    def own_pieces(self) -> Mapping[str, Any]:
        """A user's own loss and penalty, whose maps are audited too."""
        return {}

    def cost(self, data: Data) -> float:
        """Return what it costs to judge an instance."""
        return cost_of(self.problem(**data))

    def judge(self, data: Data) -> Judge:
        """Return the judge of one instance."""
        try:
            return Judge(self.problem(**data), self.dual and partial(self.dual, **data))
        except InputError as error:
            if "(DCP)" not in str(error) or self.generator is None:
                raise
            loose = [d.name for d in self.signature.data if d.kind == "real" and len(d.letters) < 2]
            remedy = f" If {' or '.join(loose)} has a sign, say so in kinds." * bool(loose)
            raise InputError(f"{error}{remedy}") from None
        except Exception as error:
            shapes = ", ".join(f"{name} {np.shape(value)}" for name, value in data.items())
            raise InputError(
                f"The model {self.name} raised {type(error).__name__} on data {shapes}: "
                f"{error}. Its problem must take its data by name, in the shapes that axes gives."
            ) from error
