"""Drawing a plan: the traits, sizes and seed that decide an instance.

In the search, and in a family's strategy, Hypothesis makes a plan's choices, so it can vary and
shrink them. For the fixed sample a seeded ``random.Random`` does, so that the sample outlives any
release of Hypothesis. Entries come from NumPy's ``RandomState``, whose streams are frozen.
"""

import math
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import RandomState

from mossart_opt.audit.instances.signature import Signature
from mossart_opt.audit.instances.traits import DTYPES, FORMS, TRAITS, WHOLE, compatible
from mossart_opt.problem import Floats

#: No axis of a small instance is longer than this.
SHORT = 12
_LONGEST = 4100
#: Besides its family, an instance is long this often, and has this many more traits on average.
_LONG_SHARE, _MORE_TRAITS = 0.3, 1.6
#: A form costs the judge nothing, so twice more an instance gets one this often.
_FORM_SHARE = 0.4
#: Units are the commonest trouble of real data, and meet each shortcut in another way.
_UNITS_SHARE = 0.15
#: Of the long instances, this share each has heavy ends, and is banded so that it can be larger.
_HEAVY_SHARE, _BANDED_SHARE = 0.25, 0.12


class Source(Protocol):
    """Where a plan's choices come from, such as a ``random.Random``."""

    def random(self) -> float:
        """Return a number in [0, 1)."""


@dataclass(frozen=True)
class Plan:
    """All that decides an instance. Its ``family`` is the trait that it was drawn for."""

    family: str
    traits: tuple[str, ...]
    sizes: Mapping[str, int]
    seed: int
    #: A factor on every array that has a unit.
    unit: float = 1.0

    def felt(self, values: Floats) -> Floats:
        """Return numbers of the size that a weight should be set against.

        An offset, or one column in large units, would mostly make the answer trivial. So most of
        those instances, and all with a huge offset, go by the spread of a typical column.
        """
        uneven = not {"offset", "scaled-columns"}.isdisjoint(self.traits)
        chosen = uneven and self.random("felt").random_sample() >= 0.3
        if np.size(values) < 2 or not (chosen or "huge-offset" in self.traits):
            return values
        spreads = np.ravel(np.std(np.nan_to_num(values, posinf=0, neginf=0), axis=0))
        return np.quantile(spreads[spreads > 0], [0.5], method="lower") if spreads.any() else values

    @property
    def whole(self) -> bool:
        """Whether the entries are whole numbers."""
        return not WHOLE.isdisjoint(self.traits)

    def random(self, *purpose: str) -> RandomState:
        """Return a stream for one purpose, which adding or dropping another trait leaves alone."""
        return RandomState([self.seed, zlib.crc32(" ".join(purpose).encode())])

    @property
    def ratio(self) -> float:
        """The share of λ_max at which to solve."""
        ranges = [TRAITS[name].decades for name in self.traits if TRAITS[name].decades]
        near, far = (ranges[-1] if ranges else None) or (-0.1, -2.5)
        if "long" in self.traits and not ranges and self.random("end").random_sample() < 0.4:
            near, far = far, near  # only a small weight gives a large support
        return float(10 ** (near + (far - near) * self.random("ratio").random_sample() ** 2))


def draw_plan(signature: Signature, random: Source, family: str, pool: Collection[str]) -> Plan:
    """Draw a plan. Only ``random.random`` is used, whose stream Python keeps fixed."""
    chosen, others = [family], [name for name in pool if name not in ("typical", "long")]

    def add(share: float, names: list[str]) -> bool:
        if not (names := [name for name in names if name in pool]):
            return False
        if wanted := random.random() > 1 - share:
            name = names[_below(random, len(names))]
            chosen.extend([name] * compatible(name, chosen))
        return wanted

    add(_LONG_SHARE, ["long"])
    if family != "typical":
        if "long" in chosen:
            add(_HEAVY_SHARE, ["heavy-ends"])
            add(_BANDED_SHARE, ["banded"])
            add(_HEAVY_SHARE, ["rare-class"])
        add(
            _UNITS_SHARE, ["scaled-columns", "scaled-columns", "negligible-weight", "extreme-scale"]
        )
        while add(_MORE_TRAITS / (1 + _MORE_TRAITS), others):
            pass
        for _ in range(2):
            add(_FORM_SHARE, [name for name in others if name in FORMS - DTYPES])
    traits = tuple(name for name in TRAITS if name in chosen)
    return Plan(family, traits, _sizes(signature, random, traits), _below(random, 2**30))


def _sizes(signature: Signature, random: Source, traits: Collection[str]) -> dict[str, int]:
    letters, least = signature.letters, signature.least
    sizes = {}
    for place, letter in enumerate(letters):
        rare = random.random() > 0.93 - 0.25 * (least(letter) == 0)
        sizes[letter] = least(letter) if rare else 2 + _below(random, 7 if place else SHORT - 1)
    if "long" in traits:
        # One axis is very long, or else all of them are fairly long.
        leading, even = letters[_below(random, len(letters))], random.random() > 0.7
        for letter in letters:
            low, high = (SHORT + 1, _LONGEST) if letter == leading else (2, 60)
            length = _length(random, *((25, 400) if even and len(letters) > 1 else (low, high)))
            if "banded" in traits and letter in letters[:2]:
                length = _length(random, 260, 700)
            sizes[letter] = length if sizes[letter] or letter == leading else 0
    if len(letters) > 1:
        rows, columns = letters[0], letters[1]
        short, long = sorted([max(2, sizes[rows]), max(2, sizes[columns])])
        if "wide" in traits:
            sizes[rows], sizes[columns] = short, max(long, short + 1 + _below(random, 4))
        if "square" in traits or ({"triangular", "symmetric"} & set(traits) and long % 3):
            sizes[rows] = sizes[columns] = long
        if "one-feature" in traits:
            sizes[columns] = max(1, least(columns))
    if "one-sample" in traits:
        sizes[letters[0]] = max(1, least(letters[0]))
    return sizes


def _length(random: Source, low: int, high: int) -> int:
    """Return a log-uniform length. Blocked code fails at a power of two, or just past one."""
    length, kind = low * (high / low) ** random.random(), random.random()
    return int(length) if kind < 0.6 else int(2 ** round(math.log2(length))) + (kind < 0.9)


def _below(random: Source, count: int) -> int:
    return min(int(random.random() * count), count - 1)
