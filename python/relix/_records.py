"""Read a file in any format through the C reader."""

import ctypes
import json
import os
from collections.abc import Iterator
from typing import Any

from relix import _native
from relix._native import library


def read(path: str, format: str | None = None) -> Iterator[dict[str, Any]]:
    """The lines of relix_records_next in python/binding.h, for the whole file. "-" is standard input."""
    reader, lines = ctypes.c_void_p(), _native.Answers()
    _native.call(library.relix_records_open, reader, os.fsencode(path), format and os.fsencode(format))
    try:
        while True:
            _native.call(library.relix_records_next, reader, lines)
            if not lines.text:
                return
            yield from map(json.loads, _native.take(lines).split("\n")[:-1])
    finally:
        library.relix_records_close(reader)
