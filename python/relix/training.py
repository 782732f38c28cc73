"""`relix import`, `train` and `label`, for records as well as files."""

import hashlib
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from relix import _files, _program
from relix._files import Source
from relix._program import Option, StrPath, argument, flags, is_path
from relix.answers import Answers
from relix.errors import InputError
from relix.model import Model

RUNS = Path("relix-runs")
REJECTED = "data/rejected.jsonl"
SPLIT_NAMES = {"train": "train", "dev": "dev", "validation": "dev", "test": "test"}
# These say where and how long a run works, and not what it learns. A call that changes one resumes the same run.
PASSING_OPTIONS = {"threads", "progress", "max_time", "watchdog"}


def _splits(data: Any, dev: Source | None, test: Source | None) -> dict[str, Source]:
    splits: dict[str, Source] = {"train": data}
    if isinstance(data, Mapping):
        if "train" not in data or not data.keys() <= SPLIT_NAMES.keys():
            raise InputError(f"the splits are {list(data)}; expected train, and any of dev, validation and test")
        splits = {SPLIT_NAMES[name]: records for name, records in data.items()}
    return splits | {name: records for name, records in (("dev", dev), ("test", test)) if records is not None}


def _fingerprint(data: Path) -> str:
    return str(json.loads((data / "manifest.json").read_bytes())["fingerprint"])


def _import(splits: Mapping[str, Source], options: Mapping[str, Option], parent: Path) -> Path:
    """DATA is named for its content, so no import replaces the data of an earlier run."""
    parent.mkdir(parents=True, exist_ok=True)
    with _program.scratch_folder(parent) as scratch:
        files = {name: _files.labelled(records, scratch / f"{name}.jsonl") for name, records in splits.items()}
        try:
            _program.run("import", *flags({**files, **options, "out": scratch / "data"}), scratch=scratch)
        except InputError as error:
            if REJECTED not in str(error):
                raise
            kept = (scratch / REJECTED).rename(parent / f"rejected{scratch.name}.jsonl")
            raise InputError(str(error).replace(REJECTED, str(kept))) from None
        folder = parent / f"data-{_fingerprint(scratch / 'data')}"
        try:
            (scratch / "data").rename(folder)
        except OSError:
            if not (folder / "manifest.json").exists():
                raise
    print(f"The data is now in {folder}.", file=sys.stderr)
    return folder


def _own_folder(data: Path, options: Mapping[str, Option]) -> Path:
    """The same data and options lead to the same folder. So does a model to fine-tune, until it is changed."""
    lasting = {name: value for name, value in sorted(options.items()) if name not in PASSING_OPTIONS}
    named = [Path(str(lasting[name])) for name in ("config", "init") if lasting.get(name)]
    identity = [_fingerprint(data), flags(lasting), [path.stat().st_mtime for path in named if path.exists()]]
    return RUNS / f"run-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]}"


def train(
    data: Source | Mapping[str, Source],
    *,
    dev: Source | None = None,
    test: Source | None = None,
    out: StrPath | None = None,
    ranks: int = 1,
    **options: Option,
) -> Model:
    """Import the data, train on it, and load the model, whose `scores` are the run's result.

    `data` is records, a table, one or more files, a DATA folder, or a dict of splits such as a DatasetDict. `options`
    are those of `relix import` and `relix train`, as in `preset="fast", batch_size=32`. The run is written to `out`,
    or else below ./relix-runs. Ctrl-C stops it with a checkpoint, and the same call resumes it.
    """
    if isinstance(seeds := options.get("seeds"), Iterable) and not isinstance(seeds, str):
        options["seeds"] = ",".join(map(str, seeds))
    if is_path(data) and (Path(str(data)) / "manifest.json").exists():
        if dev is not None or test is not None:
            raise InputError(f"{data} is imported already, and has its own dev and test")
        folder = Path(str(data))
    else:
        of_import, of_train = _program.option_names("import"), _program.option_names("train")
        if unknown := options.keys() - of_import - of_train:  # refused before the import, which may take long
            _program.run("train", *flags({name: options[name] for name in unknown}))
        importing = {name: value for name, value in options.items() if name in of_import}
        options = {name: value for name, value in options.items() if name in of_train}
        folder = _import(_splits(data, dev, test), importing, RUNS if out is None else Path(out).absolute().parent)
    run = _own_folder(folder, options) if out is None else Path(out)
    if _program.in_notebook() or sys.stderr.isatty():
        options.setdefault("progress", "bar")
    _program.run("train", argument(folder), *flags({**options, "out": run}), ranks=ranks)
    placement: dict[str, Any] = {name: options[name] for name in ("threads", "device") if options.get(name)}
    return Model(run, **placement)


def label(
    documents: Source,
    triples: Source,
    *,
    names: StrPath | Mapping[str, str | Iterable[str]] | Iterable[str] | None = None,
    **options: Option,
) -> Answers:
    """The records of `relix label`: the sentences that mention both entities of a triple, ready for `train`.

    `documents` is a path, a list of Path objects, or texts: strings, or records or a table with `text`.
    `triples` is a path, or (head, relation, tail) for each. `names` is a path, or each entity's names by its id.
    """
    with _program.scratch_folder() as scratch:
        inputs = _files.documents(documents, scratch / "documents.jsonl")
        options["triples"] = _files.triples(triples, scratch / "triples.csv")
        options["names"] = _files.names(names, scratch / "names.tsv")
        return Answers.parse(_program.lines("label", inputs, options, scratch))
