"""A loaded model, and its predictions."""

import ctypes
import json
import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from relix import _native
from relix._native import library
from relix.errors import InputError, RecordError

_LEVELS = {None: 0, "sentence": _native.SENTENCE_LEVEL, "bag": _native.BAG_LEVEL}


class Model:
    """One model, or an ensemble. Any number of threads may predict with it at once."""

    info: dict[str, Any]
    """Its labels, sizes, threshold and options."""

    def __init__(self, path: str | os.PathLike[str], *, threads: int = 0) -> None:
        self._path, self._threads = os.path.abspath(path), threads
        self._handle = ctypes.c_void_p()
        _native.call(library.relix_load, self._handle, os.fsencode(path), threads)
        # Not at exit, when a daemon thread may still be predicting.
        weakref.finalize(self, library.relix_free, self._handle).atexit = False
        self.info = json.loads(library.relix_describe(self._handle))

    def predict(
        self,
        records: Iterable[Mapping[str, Any]],
        *,
        level: Literal["sentence", "bag"] | None = None,
        scores: bool = False,
        attention: bool = False,
        errors: Literal["raise", "keep"] = "raise",
    ) -> list[dict[str, Any]]:
        """The lines that `relix predict` writes for these records, in their order.

        `level` defaults to the one that the model was trained at; a bag is gathered from one call's records.
        `scores` adds every label's score, and `attention` the tokens and their weights. If a record cannot be
        used, RecordError is raised; with `errors="keep"` its answer has just "id" and "error" instead.
        """
        from relix import _lines  # here, so that the commands need no orjson

        if level not in _LEVELS:
            raise InputError(f"level is {level!r}; expected 'sentence' or 'bag'")
        if errors not in ("raise", "keep"):
            raise InputError(f"errors is {errors!r}; expected 'raise' or 'keep'")
        flags = _LEVELS[level] | (_native.SCORES if scores else 0) | (_native.ATTENTION if attention else 0)
        given, written = _lines.encode(records), _native.Answers()
        _native.call(library.relix_predict, self._handle, written, given, len(given), flags)
        rejected = written.rejected
        answers = _lines.decode(_native.take(written))
        if rejected and errors == "raise":
            first = next(answer["error"] for answer in answers if "error" in answer)
            raise RecordError(first + (f" (and {rejected - 1} more records)" if rejected > 1 else ""), answers)
        return answers

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles load the model again from its path."""
        return _reload, (self._path, self._threads)

    def __repr__(self) -> str:
        return f"relix.load({self._path!r})"


def _reload(path: str, threads: int) -> Model:
    return Model(path, threads=threads)


def load(path: str | os.PathLike[str], *, threads: int = 0) -> Model:
    """Load a model file, a run, or the run of an ensemble. Each prediction uses `threads`; 0 means all cores."""
    return Model(path, threads=threads)
