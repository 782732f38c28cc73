"""Turn what a caller gives, paths or records, into the files that the command reads."""

import csv
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from relix import _tables
from relix._program import StrPath, argument, is_path
from relix.errors import InputError

Source: TypeAlias = StrPath | Iterable[Any]
"""A path, a list of paths, or records: any iterable of dicts, or a table."""


def _write_records(records: Iterable[Any], path: Path) -> list[str]:
    from relix import _lines  # here, so that the commands need no orjson

    with path.open("wb") as file:
        file.writelines(_lines.each_line(_tables.rows(records)))
    return [str(path)]


def _paths(source: Any, kinds: Any) -> list[str] | None:
    if is_path(source):
        return [argument(source)]
    if isinstance(source, list | tuple) and source and all(isinstance(item, kinds) for item in source):
        return [argument(item) for item in source]
    return None


def labelled(source: Source, path: Path) -> list[str]:
    """The files of labelled records. Records that are in memory are written to `path`."""
    _tables.refuse_lost_labels(source)
    return _paths(source, str | os.PathLike) or _write_records(source, path)  # type: ignore[arg-type]


def documents(source: Source, path: Path) -> list[str]:
    """The same for documents. A string in a list is a text and never a path, since a stranger may have written it."""
    if not is_path(source) and not hasattr(source, "__len__"):
        source = list(_tables.rows(source))  # such as Path.glob's
    return _paths(source, os.PathLike) or _write_records(source, path)  # type: ignore[arg-type]


def _write_table(rows: Iterable[Iterable[Any]], path: Path) -> str:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return str(path)


def triples(source: Source | None, path: Path) -> str | None:
    """The file of triples, each (head, relation, tail) or a dict with those keys."""
    if source is None or isinstance(source, str | os.PathLike):
        return None if source is None else argument(source)
    columns = ("head", "relation", "tail")

    def cells(number: int, triple: Any) -> list[Any]:
        found = [triple.get(key) for key in columns] if isinstance(triple, Mapping) else triple
        if isinstance(found, str) or len(found) != len(columns) or None in found:
            raise InputError(f"triple {number} is {triple!r}; expected a head, a relation and a tail")
        return list(found)

    return _write_table([columns, *(cells(*item) for item in enumerate(_tables.rows(source), 1))], path)


def names(source: StrPath | Mapping[str, str | Iterable[str]] | Iterable[str] | None, path: Path) -> str | None:
    """The file of names, from each entity's id to its names. In a plain list each name is its own id."""
    if source is None or isinstance(source, str | os.PathLike):
        return None if source is None else argument(source)
    entities = source.items() if isinstance(source, Mapping) else ((name, name) for name in source)
    rows = ([entity, *([given] if isinstance(given, str) else given)] for entity, given in entities)
    path.write_text("".join("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows), "utf-8")
    return str(path)
