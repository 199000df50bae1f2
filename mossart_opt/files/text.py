"""A file's bytes, compressed or not, as text."""

from pathlib import Path

import pyarrow as pa

from mossart_opt.problem import InputError, check_memory

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
USE_NPY = "Save the samples as .npy, which is read from disk as needed."
_NAME_THE_ENCODING = (
    "Save it as UTF-8, or name its encoding: --encoding cp1252 for Excel's plain CSV, "
    "--encoding utf-16 for its Unicode text."
)


def read_text(path: Path, encoding: str) -> str:
    """Return the text, or refuse it as soon as it outgrows the memory."""
    raw, compression = bytearray(), COMPRESSIONS.get(path.suffix.lower())
    check_memory(5.0 * path.stat().st_size, f"Reading {path.name}", USE_NPY)
    with path.open("rb") as file, pa.input_stream(file, compression) as stream:
        while chunk := stream.read(2**24):
            raw += chunk
            check_memory(4.0 * len(raw), f"Reading {path.name}", USE_NPY)
    try:
        text = raw.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path.name} is not {encoding} text. {_NAME_THE_ENCODING}") from None
    except LookupError:
        raise InputError(f"Unknown --encoding {encoding!r}. Try cp1252 or utf-16.") from None
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise InputError(
            f"{path.name}, line {line}, holds a NUL character, so the file is damaged or is not "
            f"{encoding} text. {_NAME_THE_ENCODING}"
        )
    return text if "\n" in text else text.replace("\r", "\n")
