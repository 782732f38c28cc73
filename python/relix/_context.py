"""The file of contextual vectors, whose layout docs/vectors.md gives."""

import ctypes
import io
import json
import mmap
import os
import zlib
from array import array
from collections.abc import Iterable
from typing import Any, BinaryIO

from relix.errors import InputError

Source = str | os.PathLike[str] | Iterable[Any]

HEADER_BYTES = 504  # reserved, since the sizes are known only at the end


class Writer:
    """Streams the rows to a file, and writes the rest of it last."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self.file, self.kind = file, kind
        self.offsets, self.checksums = array("q", [0]), array("q")
        file.write(bytes(8 + HEADER_BYTES))

    def add(self, rows: Any, tokens: Iterable[str] | None = None) -> None:
        """One sentence's rows, as a contiguous array. Give the tokens of all sentences, or of none."""
        self.file.write(rows)
        self.offsets.append(self.offsets[-1] + len(rows))
        if tokens is not None:
            spelling = "".join(f"{token}\0" for token in tokens).encode()
            self.checksums.extend((zlib.crc32(spelling), zlib.crc32(rows)))

    def finish(self, size: int) -> None:
        at = self.file.tell() - 8 - HEADER_BYTES
        header = {
            "__metadata__": {"kind": "relix-context", "version": "2"},
            "vectors": {"dtype": self.kind, "shape": [self.offsets[-1], size], "data_offsets": [0, at]},
        }
        for name, numbers, shape in (
            ("offsets", self.offsets, [len(self.offsets)]),
            ("checksums", self.checksums, [len(self.checksums) // 2, 2]),
        ):
            if numbers:
                header[name] = {"dtype": "I64", "shape": shape, "data_offsets": [at, at + 8 * len(numbers)]}
                at += self.file.write(numbers)
        self.file.seek(0)
        self.file.write(HEADER_BYTES.to_bytes(8, "little") + json.dumps(header).encode().ljust(HEADER_BYTES))


def _from_arrays(sentences: Iterable[Any]) -> memoryview:
    import numpy as np

    file, size = io.BytesIO(), 0
    writer = Writer(file, "F32")
    for number, given in enumerate(sentences, 1):
        rows = np.ascontiguousarray(given, np.float32)
        if len(rows) and (rows.ndim != 2 or rows.shape[1] != (size := size or rows.shape[1])):
            raise InputError(f"context {number} has the shape {rows.shape}; expected (tokens, {size or 'size'})")
        writer.add(rows)
    writer.finish(size or 1)
    return file.getbuffer()


def _from_file(path: str | os.PathLike[str]) -> mmap.mmap:
    try:
        with open(path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)  # ctypes takes no read-only buffer
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {os.fspath(path)}: {getattr(error, 'strerror', error)}") from error


def as_bytes(source: Source) -> "ctypes.Array[ctypes.c_char]":
    """The bytes of such a file, from its path or from an array for each sentence."""
    content = _from_file(source) if isinstance(source, str | os.PathLike) else _from_arrays(source)
    return (ctypes.c_char * len(content)).from_buffer(content)
