"""Bytes to text."""

from pathlib import Path

import chardet

# Windows-1252 is the one legacy code page on offer: with more, short Western files are taken for others.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SAMPLE_BYTES = 64 * 2**20


def encoding_of(path: Path) -> tuple[str, list[str]]:
    """Return the encoding of a text file, and a notice if it is not a Unicode one."""
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS, compat_names=False)
    encoding = (found["encoding"] or "utf-8").replace("ascii", "utf-8")
    notice = f"{path.name} was read as Windows-1252 text. If letters look wrong, save it as UTF-8."
    return encoding, [notice] if encoding == "cp1252" else []
