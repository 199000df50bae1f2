"""The one reader of users' data. Each format's libraries are imported only for such a file."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from mossart_opt.files.data import Data, Table
from mossart_opt.files.missing import POLICIES, settle_missing
from mossart_opt.problem import InputError, check_choice

_ARRAYS = (".npy", ".npz", ".mat")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET, _FEATHER = (".parquet", ".pq"), (".feather", ".arrow", ".ipc")
_UNREAD = (".h5", ".hdf5", ".pkl", ".pickle", ".pt", ".zip", ".xz", ".rds", ".dta", ".sav")
# After remarks and labels that stand alone, a line such as "+1 3:0.5 7:2".
_LIBSVM = re.compile(
    r"(?>\s*#.*|\s*[-+\d.]+[ \t\r]*\n){0,99}"
    r"\s*[-+\d.eE]+([ \t]+qid:\d+)?([ \t]+\d+:[-+\d.eE]+)+[ \t]*([\r\n#]|$)"
)


def read_data(
    path: str | PathLike[str],
    *,
    array: str | None = None,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    missing: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    day_first: bool | None = None,
    mixed: bool = False,
) -> Data:
    """Read samples, one a row, from a table or an array.

    Parameters
    ----------
    path : str or Path
        The extension gives the format; an unknown one means delimited text or libsvm.
    array : str, optional
        Which array of a .npz or .mat, sheet of a workbook or list in JSON holds the samples.
    columns : sequence of str
        The features. By default, all columns but ids, labels, row numbers and free text.
        Letter case is free; ``"a,b"`` and ``"x*"`` name several.
    ignore : sequence of str
        Columns that are not features, named likewise.
    missing : {"error", "drop", "median", "keep"}, optional
        What to do about a numeric feature's cell that is empty or not a finite number. The
        default is "error", or with ``mixed`` "keep", which needs it.
    header : bool, optional
        Whether the first row of a text table or a sheet holds names. By default its cells decide.
    decimal : {".", ","}, optional
        The decimal mark of numbers that are written as text. By default the cells decide.
    encoding : str
        Of a text file.
    day_first : bool, optional
        Whether 01/02/2024 is in February. By default the column's other cells decide.
    mixed : bool
        Whether categories, booleans and dates are features too, in `Data.features`.

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous or too large. The message names the remedy.
    """
    path, missing = Path(path), missing or ("keep" if mixed else "error")
    check_choice("--missing", missing, POLICIES if mixed else POLICIES[:-1])
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    columns, ignore = (
        [names] if isinstance(names, str) else names or () for names in (columns, ignore)
    )
    content = open_file(path, array, header, decimal, encoding, ignore)
    if isinstance(content, Data):
        from mossart_opt.files.arrays import narrowed

        return settle_missing(narrowed(content, columns, ignore, sparse=mixed), missing)
    from mossart_opt.files.columns import Rules
    from mossart_opt.files.tabular import table_data

    rules = Rules(path.name, columns, ignore, decimal=decimal, day_first=day_first)
    return settle_missing(table_data(path, content, rules, mixed), missing)


def open_file(
    path: Path,
    array: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    ignore: Sequence[str] = (),
) -> Table | Data:
    """Return a table's cells, or all columns of an array. The options are those of `read_data`."""
    if path.is_dir() or not path.exists():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Name a file, such as a CSV, Parquet or .npz file.")
    suffix = path.suffix.lower()
    suffix = Path(path.stem).suffix.lower() if suffix in (".gz", ".bz2", ".zst") else suffix
    if suffix in _UNREAD:
        raise InputError(f"Cannot read {suffix} files. Save {path.name} as CSV, Parquet or .npz.")
    if array is not None and suffix not in (".npz", ".mat", *_SPREADSHEETS, *_JSON):
        raise InputError(f"{path.name} has no arrays or sheets to choose from. Use --columns.")
    try:
        if suffix in _ARRAYS and suffix == path.suffix.lower():
            from mossart_opt.files.arrays import read_arrays

            return read_arrays(path, array, ignore)
        return _open_table(path, suffix, array, header, decimal, encoding)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # the parsers raise dozens of kinds on a damaged file
        kind = {".parquet": "Parquet", ".pq": "Parquet"}.get(suffix, suffix or "text")
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(
            f"Cannot read {path} as {kind}: {reason}. Repair it, or save it again."
        ) from None


def _open_table(
    path: Path,
    suffix: str,
    array: str | None,
    header: bool | None,
    decimal: str | None,
    encoding: str,
) -> Table | Data:
    import mossart_opt.files.formats as formats
    from mossart_opt.files.delimited import parse_delimited
    from mossart_opt.files.text import read_text

    if suffix in _PARQUET:
        return formats.read_parquet(path)
    if suffix in _FEATHER:
        return formats.read_feather(path)
    if suffix in _SPREADSHEETS:
        return formats.read_spreadsheet(path, array, header)
    text = read_text(path, encoding)
    if not text or text.isspace():
        raise InputError(f"{path.name} is empty. It needs one sample a row.")
    if suffix in _JSON:
        return formats.parse_json(path, text, array)
    if suffix == ".arff":
        return formats.parse_arff(path, text)
    if suffix in (".libsvm", ".svm", ".svmlight") or _LIBSVM.match(text):
        from mossart_opt.files.arrays import parse_libsvm

        return parse_libsvm(path, text)
    return parse_delimited(path, text, header, decimal)
