"""Reading users' data, and writing and opening our own formats."""

from mossart_opt.files.archive import (
    Archive,
    DamagedFileError,
    fingerprint,
    read_archive,
    write_archive,
)
from mossart_opt.files.atomic import PathLike, atomic_write, check_outputs, write_text
from mossart_opt.files.code import load_object, source_file
from mossart_opt.files.data import Column, Data
from mossart_opt.files.reader import read_data
from mossart_opt.files.table import write_table

__all__ = [
    "Archive",
    "Column",
    "DamagedFileError",
    "Data",
    "PathLike",
    "atomic_write",
    "check_outputs",
    "fingerprint",
    "load_object",
    "read_archive",
    "read_data",
    "source_file",
    "write_archive",
    "write_table",
    "write_text",
]
