"""A loaded model, and its predictions."""

import ctypes
import json
import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from relix import _context, _native
from relix._native import library
from relix.errors import InputError, RecordError

StrPath = str | os.PathLike[str]
Device = Literal["cpu", "cuda"]
Precision = Literal["fp32", "bf16"]

_LEVELS = {None: 0, "sentence": _native.SENTENCE_LEVEL, "bag": _native.BAG_LEVEL}


class Model:
    """One model, or an ensemble. Any number of threads may predict with it at once."""

    info: dict[str, Any]
    """Its labels, sizes, threshold and options."""

    def __init__(
        self,
        path: StrPath,
        *,
        threads: int = 0,
        tagger: StrPath | None = None,
        kg: StrPath | None = None,
        device: Device = "cpu",
        precision: Precision = "fp32",
    ) -> None:
        files = {name: file for name, file in (("tagger", tagger), ("kg", kg)) if file is not None}
        place = {"device": device, "precision": precision}
        self._path, self._threads, self._place = os.path.abspath(path), threads, place
        self._files = {name: os.path.abspath(file) for name, file in files.items()}
        named = {"threads": f"{threads:d}", **place, **files}
        words = [os.fsencode(word) for option in named.items() for word in option]
        self._handle = ctypes.c_void_p()
        options = (ctypes.c_char_p * (len(words) + 1))(*words)
        _native.call(library.relix_load_with, self._handle, os.fsencode(path), options)
        # Not at exit, when a daemon thread may still be predicting.
        weakref.finalize(self, library.relix_free, self._handle).atexit = False
        self.info = json.loads(library.relix_describe(self._handle))

    def predict(
        self,
        records: Iterable[Mapping[str, Any] | str],
        *,
        context: _context.Source | None = None,
        level: Literal["sentence", "bag"] | None = None,
        scores: bool = False,
        attention: bool = False,
        errors: Literal["raise", "keep"] = "raise",
    ) -> list[dict[str, Any]]:
        """The lines that `relix predict` writes for these records, in their order.

        With a tagger, a record may be just its text. `context` gives the contextual vectors: the path of their
        file, or an array [tokens, size] for each sentence.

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
        tags = self.info["tagger"] is not None or self.info["options"]["architecture"] == "tagger"
        given, written = _lines.encode(records, texts=tags), _native.Answers()
        vectors = None if context is None else _context.as_bytes(context)
        inputs = given, len(given), vectors, len(vectors or b"")
        _native.call(library.relix_predict_in_context, self._handle, written, *inputs, flags)
        rejected = written.rejected
        answers = _lines.decode(_native.take(written))
        if rejected and errors == "raise":
            first = next(answer["error"] for answer in answers if "error" in answer)
            raise RecordError(first + (f" (and {rejected - 1} more records)" if rejected > 1 else ""), answers)
        return answers

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles load the model again from its path."""
        return _reload, (self._path, self._threads, self._files | self._place)

    def __repr__(self) -> str:
        files = "".join(f", {name}={file!r}" for name, file in self._files.items())
        return f"relix.load({self._path!r}{files})"


def _reload(path: str, threads: int, options: dict[str, Any] | None = None) -> Model:
    return Model(path, threads=threads, **options or {})


def load(
    path: StrPath,
    *,
    threads: int = 0,
    tagger: StrPath | None = None,
    kg: StrPath | None = None,
    device: Device = "cpu",
    precision: Precision = "fp32",
) -> Model:
    """Load a model file, a run, or the run of an ensemble. Each prediction uses `threads`; 0 means all cores.

    `tagger` names a model that finds the mentions, and `kg` a graph for a model of two pairs.
    `device` and `precision` are those of the command.
    """
    return Model(path, threads=threads, tagger=tagger, kg=kg, device=device, precision=precision)
