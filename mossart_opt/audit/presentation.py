"""Handing a solver the same numbers in another form."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mossart_opt.audit.results import Data

#: The words by which an exception shows that it is about a dtype or a layout.
_ABOUT_FORM = re.compile(
    r"type|float|double|precision|\bint|contiguous|order|strid|layout|writ|read-?only|buffer",
    re.IGNORECASE,
)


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
        for form, dtype in (("float32", np.float32), ("integers", np.int64)):
            if form in forms and array.dtype.kind == "f":
                with np.errstate(all="ignore"):
                    cast = array.astype(dtype)
                array = cast if np.array_equal(cast, array) else array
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


def fill_with_other_numbers(arguments: dict[str, Any]) -> None:
    """Overwrite the arrays with a related instance: reversed, and with its largest one smaller."""
    arrays = [value for value in arguments.values() if isinstance(value, np.ndarray)]
    for array in arrays:
        array[...] = np.flip(array).copy()
    if arrays and (largest := max(arrays, key=np.ndim)).dtype.kind == "f":
        largest /= 4


def is_refusal(kind: str, message: str, forms: Collection[str]) -> bool:
    """Return whether an exception, which plain input does not cause, clearly refuses its form."""
    if "sparse-matrix" in forms:  # a dense solver can stumble over these in any way
        return True
    plain = kind in ("TypeError", "NotImplementedError", "AssertionError")
    return plain or bool(_ABOUT_FORM.search(f"{kind} {message}"))
