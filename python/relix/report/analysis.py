"""The report's numbers: those that trainer/report computes, and those that the runs' own files hold."""

import ctypes
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relix import _native
from relix.errors import InputError

Json = dict[str, Any]


@dataclass(frozen=True)
class Member:
    """One seed's training."""

    name: str
    result: Json
    log: list[Json]


@dataclass(frozen=True)
class Run:
    name: str
    number: int  # from 1
    numbers: Json  # the run's object in rx_report's document
    config: Json
    members: list[Member]

    @property
    def is_ensemble(self) -> bool:
        return "ensemble" in self.numbers["result"]

    @property
    def scores(self) -> Json:
        """By split."""
        result: Json = self.numbers["result"]
        return result["ensemble"] if self.is_ensemble else result


@dataclass(frozen=True)
class Report:
    runs: list[Run]
    split: str
    bags: bool
    spans: bool  # the runs are taggers
    entities_given: bool
    resamples: int

    @property
    def unit(self) -> str:
        """What the split is counted, binned and resampled in."""
        return "bags" if self.bags else "examples" if self.entities_given else "sentences"

    @property
    def end_to_end(self) -> bool:
        """The scores are of relations between entities that were found."""
        return not self.entities_given and not self.spans

    @property
    def entities(self) -> str:
        return "given" if self.entities_given else "found"

    @property
    def headline(self) -> tuple[str, str]:
        """The key and the name of the score that chooses between models."""
        return ("average_precision", "average precision") if self.bags else ("f1", "micro F1")


def _parse(text: bytes, where: str) -> Json:
    try:
        parsed: Json = json.loads(text)
    except ValueError as error:
        raise InputError(f"{where}: not JSON: {error}") from error
    return parsed


def _member(name: str, result: Json, folder: Path) -> Member:
    log = folder / "log.jsonl"
    lines = log.read_bytes().splitlines() if log.exists() else []
    return Member(name, result, [_parse(line, f"{log}:{number}") for number, line in enumerate(lines, 1)])


def _run(name: str, number: int, path: Path, numbers: Json) -> Run:
    result, config = numbers["result"], path / "config.json"
    members = [_member(f"{name}, seed {m['seed']}", m, path / f"seed-{m['seed']}") for m in result.get("members", [])]
    return Run(
        name, number, numbers, _parse(config.read_bytes(), str(config)), members or [_member(name, result, path)]
    )


def _names(paths: list[Path]) -> list[str]:
    """Each path without the folders that all of them share."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    for index, path in enumerate(whole):
        if path in whole[:index]:
            raise InputError(f"{paths[index]} is named twice")
    shared = os.path.commonpath([path.parent for path in whole])
    return [os.fsencode(path.relative_to(shared)).decode(errors="replace") for path in whole]


def analyse(runs: list[Path], data: list[Path], split: str | None, tagger: Path | None, threads: int) -> Report:
    if not runs:
        raise InputError("a report needs at least one run")
    if split not in (None, "dev", "test"):
        raise InputError(f"split is {split!r}; expected 'dev' or 'test'")
    if not 0 <= threads <= 1024:
        raise InputError(f"threads is {threads}; expected 0 to 1024")
    names, written = _names(runs), _native.Answers()
    paths = (ctypes.c_char_p * len(runs + data))(*map(os.fsencode, runs + data))
    choices = (split and split.encode(), tagger and os.fsencode(tagger), threads)
    _native.call(_native.library.relix_report, written, paths, len(runs), len(data), *choices)
    found = json.loads(_native.take(written))
    return Report(
        [_run(names[i], i + 1, runs[i], numbers) for i, numbers in enumerate(found["runs"])],
        found["split"],
        found["level"] == "bag",
        found["level"] == "span",
        found["entities_given"],
        found["resamples"],
    )
