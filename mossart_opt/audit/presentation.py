"""Handing a solver the same numbers in another form."""

import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mossart_opt.audit.results import Data

#: The words by which an exception shows that it is about a dtype or a layout.
_ABOUT_FORM = re.compile(
    r"type|float|double|precision|\bu?int(\d*|egers?)\b|unsigned|contiguous|['\"CF]\W*order|strid"
    r"|layout|writ|read-?only|buffer|cast",
    re.IGNORECASE,
)
#: Each form's types, of which an array gets the first that holds its numbers.
_DTYPES: dict[str, tuple[type, ...]] = {
    "float32": (np.float32,),
    "integers": (np.int64,),
    "short-integers": (np.int8, np.int16, np.int32),
    "unsigned": (np.uint8, np.uint16, np.int64),
}


@dataclass(frozen=True)
class Presentation:
    """How a Python solver gets its arguments.

    Attributes
    ----------
    forms : tuple of str
        Traits such as "float32" or "view". A dtype is used only where it holds the numbers exactly.
    sparse : tuple of str
        The matrices to which "sparse-matrix" applies.
    absent : bool
        Whether an empty array goes as None.
    """

    forms: tuple[str, ...] = ()
    sparse: tuple[str, ...] = ()
    absent: bool = False

    def of(self, data: Data) -> dict[str, Any]:
        """Return fresh arguments that hold the data."""
        return {name: self._form(name, value) for name, value in data.items()}

    def _form(self, name: str, value: Any) -> Any:
        forms = self.forms
        if not isinstance(value, np.ndarray):
            return int(value) if "integers" in forms and value % 1 == 0 else value
        if self.absent and not value.size:
            return None
        array = value.copy()
        with np.errstate(all="ignore"):
            casts: Iterator[Any] = (
                array.astype(dtype) for form in forms for dtype in _DTYPES.get(form, ())
            )
            if array.dtype.kind == "f":
                array = next((cast for cast in casts if np.array_equal(cast, array)), array)
        if "sparse-matrix" in forms and name in self.sparse:
            return sparse.csc_array(array)
        if "fortran" in forms:
            array = np.asfortranarray(array)
        if "view" in forms:
            # Every other entry of a larger array, whose other entries are not 0.
            larger = np.full([2 * length + 1 for length in array.shape], 7, dtype=array.dtype)
            larger[every_other := (slice(1, None, 2),) * array.ndim] = array
            array = larger[every_other]
        array.flags.writeable = "read-only" not in forms
        return array


def earlier_data(data: Data, forms: Collection[str]) -> Data | None:
    """Return the data that differ in the call before, or None if the forms ask for no such call."""
    arrays = {name: value for name, value in data.items() if np.ndim(value) and np.size(value)}
    most = max(map(np.ndim, arrays.values()), default=0)
    main = next((name for name, value in arrays.items() if value.ndim == most), None)
    weights = {name: value for name, value in data.items() if isinstance(value, float)}
    dice = zlib.crc32(repr([np.shape(value) for value in data.values()]).encode())
    coin = dice % 2
    moved = [list(weights)[dice // 2 % len(weights)]] if weights else []
    if "after-larger-weight" in forms:
        return {name: weights[name] * (4, 1.25)[coin] for name in moved}
    if "after-smaller-weight" in forms:
        return {name: weights[name] / (4, 1.25)[coin] for name in moved}
    if "after-other-targets" in forms:
        return {name: np.flip(value) for name, value in arrays.items() if value.ndim < most}
    if "after-nearby" in forms and main:
        return {main: arrays[main] * (1 + (-1, 1)[coin] / 128)}
    if "reused" in forms and main:
        return {name: np.flip(v) / (4 if name == main else 1) for name, v in arrays.items()}
    return None


def is_refusal(kind: str, message: str, forms: Collection[str]) -> bool:
    """Return whether an exception, which plain input does not cause, clearly refuses its form."""
    if "sparse-matrix" in forms:  # a dense solver can stumble over these in any way
        return True
    plain = kind in ("TypeError", "NotImplementedError", "AssertionError")
    return plain or bool(_ABOUT_FORM.search(f"{kind} {message}"))
