"""A loaded model, and its predictions."""

import ctypes
import json
import os
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from relix import _context, _files, _native, _program, _tables
from relix._files import Source
from relix._native import library
from relix._program import Option, StrPath
from relix.answers import Answers
from relix.errors import InputError, RecordError

Precision = Literal["auto", "fp32", "bf16", "int16", "int8"]

_CUTS = {"threshold", "min_precision"}
_LEVELS = {None: 0, "sentence": _native.SENTENCE_LEVEL, "bag": _native.BAG_LEVEL}


class Model:
    """One model, or an ensemble. Any number of threads may predict with it at once."""

    info: dict[str, Any]
    """Its labels, sizes, threshold and options."""

    scores: dict[str, Any] | None
    """Its run's result.json, with the `dev` and `test` scores. None if it was loaded from a model file."""

    path: str
    """The run or the file, as an absolute path."""

    def __init__(
        self,
        path: StrPath,
        *,
        threads: int = 0,
        tagger: StrPath | None = None,
        kg: StrPath | None = None,
        device: str = "cpu",
        precision: Precision = "auto",
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> None:
        """Load a model file, a run, or the run of an ensemble. Each prediction uses `threads`; 0 means all cores.

        `tagger` names a model that finds the mentions, and `kg` a graph for a model of two pairs. The other options
        are those of `relix predict`.
        """
        self.path = os.path.abspath(path)
        files = {name: os.path.abspath(file) for name, file in (("tagger", tagger), ("kg", kg)) if file is not None}
        cuts = {"threshold": threshold, "min_precision": min_precision}
        self._shown = files | {name: cut for name, cut in cuts.items() if cut is not None}
        self._options: dict[str, Any] = {"threads": threads, "device": device, "precision": precision, **self._shown}
        words = [os.fsencode(str(word)) for option in self._options.items() for word in option]
        self._handle = ctypes.c_void_p()
        options = (ctypes.c_char_p * (len(words) + 1))(*words)
        _native.call(library.relix_load_with, self._handle, os.fsencode(path), options)
        # Not at exit, when a daemon thread may still be predicting.
        weakref.finalize(self, library.relix_free, self._handle).atexit = False
        self.info = json.loads(library.relix_describe(self._handle))
        result = Path(path) / "result.json"
        self.scores = json.loads(result.read_bytes()) if result.is_file() else None

    def predict(
        self,
        records: Iterable[Any],
        *,
        context: _context.Source | None = None,
        level: Literal["sentence", "bag"] | None = None,
        scores: bool = False,
        attention: bool = False,
        per_record: bool = False,
        errors: Literal["raise", "keep"] = "raise",
    ) -> Answers:
        """The lines that `relix predict` writes for these records, in their order.

        `records` are dicts, or a table such as a DataFrame. With a tagger, a record may be just its text.
        `per_record` gives exactly one line for each. `context` gives the contextual vectors: the path of their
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
        flags = _LEVELS[level] | scores * _native.SCORES | attention * _native.ATTENTION
        flags |= per_record * _native.PER_RECORD
        listed = list(_tables.rows(records))
        request = _lines.Request(listed, texts=self.info["finds_entities"], keep=errors == "keep")
        vectors, written = None if context is None else _context.as_bytes(context), _native.Answers()
        inputs = request.lines, len(request.lines), vectors, len(vectors or b"")
        _native.call(library.relix_predict_in_context, self._handle, written, *inputs, flags)
        rejected = written.rejected
        answers = Answers.parse(_native.take(written), request.records)
        request.restore(answers)
        if rejected and errors == "raise":
            first = next(answer["error"] for answer in answers if "error" in answer)
            raise RecordError(first + (f" (and {rejected - 1} more records)" if rejected > 1 else ""), answers)
        return answers

    def evaluate(self, data: Source, **options: Option) -> dict[str, Any]:
        """The scores of `relix eval --json` on labelled records, a table, a file or a DATA folder."""
        with _program.scratch_folder() as scratch:
            files = _files.labelled(data, scratch / "records.jsonl")
            if len(files) > 1:
                raise InputError(f"evaluate takes one file, not {len(files)}")
            scores: dict[str, Any] = json.loads(self._run("eval", files, {**options, "json": True}, scratch))
        return scores

    def extract(
        self,
        documents: Source,
        *,
        names: StrPath | Mapping[str, str | Iterable[str]] | Iterable[str] | None = None,
        known: Source | None = None,
        **options: Option,
    ) -> Answers:
        """The lines of `relix extract`: each distinct fact in the documents with its evidence, the best first.

        `documents` is a path, a list of Path objects, or texts: strings, or records or a table with `text`. The
        entities are those that the model finds, or else the `names`: a path, a list, or each entity's names by its
        id. `known` facts are left out: a path, or (head, relation, tail) for each.
        """
        with _program.scratch_folder() as scratch:
            inputs = _files.documents(documents, scratch / "documents.jsonl")
            options["names"] = _files.names(names, scratch / "names.tsv")
            options["known"] = _files.triples(known, scratch / "known.csv")
            return Answers.parse(self._run("extract", inputs, options, scratch))

    def _run(self, command: str, inputs: list[str], options: Mapping[str, Option], scratch: Path) -> str:
        """A cut that is given here replaces either kind of cut that the model was loaded with."""
        replaced = _CUTS if _CUTS & options.keys() else ()
        kept = {name: value for name, value in self._options.items() if name not in replaced}
        return _program.lines(command, [self.path, *inputs], {**kept, **options}, scratch)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles load the model again from its path."""
        options = dict(self._options)
        return _reload, (self.path, options.pop("threads"), options)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._shown.items())
        return f"relix.load({self.path!r}{options})"


def _reload(path: str, threads: int, options: dict[str, Any] | None = None) -> Model:
    return Model(path, threads=threads, **options or {})


load = Model
