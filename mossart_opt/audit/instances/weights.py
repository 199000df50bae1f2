"""Finding where a weight, such as λ or a radius, makes the answer neither trivial nor unaffected.

The solution is traced over eight decades of the weight on a few small instances. Where it turns
gives the range. How that range moves with the size of each array and the length of each axis gives
a power law, which then places the weight on any instance without a solve.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import cvxpy as cp
import numpy as np

from mossart_opt.audit.results import Data
from mossart_opt.problem import Floats, InputError
from mossart_opt.reference.proof.approximation import approximate
from mossart_opt.reference.proof.program import check_problem, conic_form
from mossart_opt.reference.proof.scaling import Units

#: In octaves: where the weight is tried at first, and then around a guess.
_STEP = 1.5
_WIDE, _NEAR = np.arange(-9, 10) * _STEP, np.arange(-9, 10) * _STEP / 2
_POWERS = (0, 1, -1, 2, -2)


def size_of(values: Floats) -> float:
    """Return the root mean square of the finite entries, or 1 if they are all 0."""
    finite = np.asarray(values, dtype=np.float64)[np.isfinite(values)]
    return float(np.sqrt(np.mean(finite**2))) if finite.any() else 1.0


@dataclass(frozen=True)
class Law:
    """The top of a weight's range: ``constant`` times powers of the arrays' sizes and axes."""

    constant: float
    of_arrays: Mapping[str, float]
    of_axes: Mapping[str, float]
    #: Whether the law is that of 1 / weight, as for a cost on the loss.
    inverted: bool = False

    def weight(self, data: Data, sizes: Mapping[str, int], share: float) -> float:
        """Return the weight that corresponds to a share of λ_max."""
        return (share * self.top(data, sizes)) ** (-1 if self.inverted else 1)

    def top(self, data: Data, sizes: Mapping[str, int]) -> float:
        """Return the weight past which the answer stops changing its shape, like λ_max."""
        arrays = [size_of(data[name]) ** power for name, power in self.of_arrays.items()]
        axes = [max(sizes[letter], 1) ** power for letter, power in self.of_axes.items()]
        return float(self.constant * np.prod(arrays) * np.prod(axes))


def find_law(
    problem: Callable[[Data, Mapping[str, int], float], cp.Problem],
    probe: Callable[[Mapping[str, int]], Data],
    sizes: Mapping[str, int],
    longer: Mapping[str, int],
    arrays: list[str],
) -> Law:
    """Return the law of one weight.

    Parameters
    ----------
    problem : callable
        Takes data, their sizes and the weight.
    probe : callable
        Returns typical data of the given sizes.
    sizes, longer : mappings
        A short and a long length for each axis.
    arrays : list of str
        The data that have a unit.
    """
    data = probe(sizes)
    at_ends = [_solution(problem, data, sizes, 2.0**octave) for octave in _WIDE[[0, -1]]]
    inverted = [x is not None and not x.any() for x in at_ends] == [True, False]
    direction = -1.0 if inverted else 1.0

    def turns(data: Data, lengths: Mapping[str, int], octaves: Floats) -> Floats:
        return _turns(
            [_solution(problem, data, lengths, 2.0**octave) for octave in direction * octaves],
            octaves,
        )

    def last_turn(data: Data, lengths: Mapping[str, int], guess: float) -> float:
        return _last(turns(data, lengths, guess + _NEAR), guess + _NEAR, guess)

    if not (base := turns(data, sizes, _WIDE)).any():
        return Law(2.0, {}, {})
    of_arrays, of_axes = {}, {}
    for name in arrays:
        # A power of k moves the whole profile by 2k steps.
        moved = turns({**data, name: data[name] * 2.0 ** (2 * _STEP)}, sizes, _WIDE)
        overlaps = np.correlate(np.sqrt(moved), np.sqrt(base), "full")
        of_arrays[name] = max(_POWERS, key=lambda k: overlaps[len(base) - 1 + 2 * k])
    by_arrays = Law(1.0, of_arrays, {})
    top = last_turn(data, sizes, _last(base, _WIDE, 0.0))
    for letter, length in longer.items():
        other = probe(lengths := {**sizes, letter: length})
        expected = top + np.log2(by_arrays.top(other, lengths) / by_arrays.top(data, sizes))
        if length > sizes[letter]:
            power = (last_turn(other, lengths, expected) - expected) / np.log2(
                length / sizes[letter]
            )
            of_axes[letter] = round(float(np.clip(power, -1, 1)), 1)
    constant = 2.0 ** (
        round(2 * (top - np.log2(Law(1.0, of_arrays, of_axes).top(data, sizes)))) / 2
    )
    return Law(constant, of_arrays, of_axes, inverted)


def _solution(problem: Callable[..., cp.Problem], *arguments: object) -> Floats | None:
    """Return the largest variable, with the solver's noise set to 0."""
    try:
        declared = check_problem(problem(*arguments))
    except InputError:
        return None
    program = conic_form(declared)
    units = Units.of_data(program)
    if (found := approximate(program, units)) is None or found.claim != "solution":
        return None
    values = program.values(found.x * (abs(found.x) > 1e-6 * units.variables))
    return np.ravel(values[max(declared.variables(), key=lambda variable: variable.size).id])


def _turns(path: list[Floats | None], octaves: Floats) -> Floats:
    """Return how much a path of solutions changes its direction at each step.

    If it never does, return how the exponent with which its length follows the weight changes.
    """
    lengths = np.array([np.nan if x is None else np.linalg.norm(x) for x in path])
    turns = np.zeros(len(path) - 1)
    for k, (x, y) in enumerate(pairwise(path)):
        if x is not None and y is not None:
            turns[k] = np.linalg.norm(x / (lengths[k] or 1.0) - y / (lengths[k + 1] or 1.0))
    if turns.sum() < 0.02:
        exponents = np.diff(np.log2(lengths)) / np.diff(octaves)
        turns = np.nan_to_num(abs(np.diff(exponents, append=np.nan)), posinf=1.0)
    return np.asarray(turns * (turns > 0.005))


def _last(turns: Floats, octaves: Floats, otherwise: float) -> float:
    """Return the last octave at which a path turns much."""
    large = np.flatnonzero(turns > 0.2 * turns.max())
    return float(octaves[large[-1] : large[-1] + 2].mean()) if len(large) else otherwise
