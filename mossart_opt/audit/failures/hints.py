"""Recognising a solver that is right for another convention: another λ, penalty or orientation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mossart_opt.audit.candidate import FunctionSolver
from mossart_opt.audit.judging.checks import fails, soundness
from mossart_opt.audit.judging.trial import PASSED, Trial
from mossart_opt.audit.model import Model
from mossart_opt.audit.results import Data, Instance, Point
from mossart_opt.problem import InputError

#: Turns an instance and an answer into those under which the answer may be right.
Slip = Callable[[Data, Point], tuple[Model, Data, Point]]

#: On fewer wrong answers than this, many slips fit by chance.
_LEAST_WRONG = 3
_AXIS_WORDS = ("rows", "columns")


def find_hint(trials: Sequence[Trial], witness: Trial) -> str | None:
    """Return the slip that explains the witness, and the most typical trials, if three in four."""
    answered = [trial for trial in trials if trial.answer is not None]
    wrong = [trial for trial in answered if fails(soundness(trial))]
    if len(wrong) < _LEAST_WRONG:
        return None
    ordered = wrong + [trial for trial in answered if trial not in wrong]
    hint, allowed = None, len(wrong) // 4
    for words, slip in _slips(wrong[0]):
        if not _explains(slip, witness):
            continue
        misses = 0
        for trial in ordered:
            if (misses := misses + (not _explains(slip, trial))) > allowed:
                break
        else:
            hint, allowed = f"Its answers are right {words}.", misses - 1
            if allowed < 0:
                break
    return hint


def _explains(slip: Slip, trial: Trial) -> bool:
    assert trial.answer is not None
    if not all(isinstance(value, np.ndarray) for value in trial.answer.point.values()):
        return False
    model, data, point = slip(trial.instance.data, trial.answer.point)
    setup = replace(trial.setup, solver=FunctionSolver(lambda **_: point), model=model)
    try:
        return Trial(setup, Instance(data, "")).optimality == PASSED
    except InputError:  # the changed data are not valid
        return False


def _slips(trial: Trial) -> Iterator[tuple[str, Slip]]:
    model, example = trial.setup.model, trial.instance.data

    def of_point(name: str, change: Callable[..., object]) -> Slip:
        return lambda data, point: (model, data, {**point, name: np.asarray(change(point[name]))})

    def of_number(name: str, change: Callable[[float, Data], float]) -> Slip:
        return lambda data, point: (model, {**data, name: change(data[name], data)}, point)

    def of_model(other: Model) -> Slip:
        return lambda data, point: (other, data, point)

    for name, shape in trial.judge.shapes.items():
        if len(shape) == 2:
            yield f"once {name} is transposed", of_point(name, np.transpose)
        yield f"once {name} is negated", of_point(name, np.negative)
    for name, value in example.items():
        if isinstance(value, float) and value > 0:
            for words, change in _number_slips(name, example):
                yield f"for {words} in place of {name}", of_number(name, change)
    for words, other in model.relatives.items():
        yield f"for {words}", of_model(other)


def _number_slips(name: str, example: Data) -> Iterator[tuple[str, Callable[[float, Data], float]]]:
    yield f"2 × {name}", lambda value, data: 2 * value
    yield f"{name} / 2", lambda value, data: value / 2
    yield f"1 / {name}", lambda value, data: 1 / (value or 1.0)
    yield f"{name}²", lambda value, data: value**2
    yield f"√{name}", lambda value, data: abs(value) ** 0.5
    # A mean in place of a sum moves the weight by the length of an axis.
    array = max(example, key=lambda key: np.ndim(example[key]))

    def by_length(axis: int, power: int) -> Callable[[float, Data], float]:
        return lambda value, data: value * float(np.shape(data[array])[axis]) ** power

    for axis, word in enumerate(_AXIS_WORDS[: np.ndim(example[array])]):
        yield f"{name} × the number of {word} of {array}", by_length(axis, 1)
        yield f"{name} / the number of {word} of {array}", by_length(axis, -1)
