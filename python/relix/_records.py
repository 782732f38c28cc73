"""Read a file in any format through the C reader."""

import ctypes
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from relix import _native
from relix._native import library

Record = dict[str, Any]


@contextmanager
def read(path: str, format: str | None, *, only_tokens: bool = False) -> Iterator[Iterator[Record]]:
    """The lines that python/binding.h describes, for the whole file. "-" is standard input."""
    reader, lines = ctypes.c_void_p(), _native.Answers()

    def next_lines() -> str:
        _native.call(library.relix_records_next_tokens if only_tokens else library.relix_records_next, reader, lines)
        return _native.take(lines)

    _native.call(library.relix_records_open, reader, os.fsencode(path), format and os.fsencode(format))
    try:
        yield (json.loads(line) for text in iter(next_lines, "") for line in text.split("\n")[:-1])
    finally:
        library.relix_records_close(reader)
