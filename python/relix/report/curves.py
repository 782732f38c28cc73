"""Published precision-recall curves, read from text files."""

import csv
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from relix.errors import InputError

COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error, such as #DIV/0!
FORM = "expected precision and recall as the first two columns, or under a header that names them"


@dataclass(frozen=True)
class Curve:
    name: str
    points: list[tuple[float, float]]  # precision and recall, by rising recall


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if separator != " " else line.split()
    return [cell.strip() for cell in cells]


def _separator(line: str) -> str:
    """The mark after the first cell, so that those in any later column of names do not count."""
    found = re.match(r'\s*(?:"[^"]*"|[^\s,;|]*) *([\t,;|])', line)
    return found[1] if found else " "


def _fraction(cells: list[str], column: int, name: str, where: str) -> float:
    if column >= len(cells):
        raise InputError(f"{where}: the {name} is missing; {FORM}")
    try:
        value = float(cells[column])
    except ValueError:
        raise InputError(f"{where}: the {name} is {cells[column]!r}, not a number such as 0.75; {FORM}") from None
    if not 0 <= value <= 1:
        raise InputError(f"{where}: the {name} is {cells[column]}; expected 0 to 1, with a decimal point")
    return value


def _points(path: Path, text: str) -> list[tuple[float, float]]:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if re.search(r"\w", line)]
    columns, separator = (0, 1), None
    for index, (_, line) in enumerate(lines):
        mark = next((mark for mark in "\t;,|" if mark in line), " ")
        names = [cell.lower() for cell in _cells(line.lstrip("# "), mark)]
        if "precision" in names and "recall" in names:
            columns, separator, lines = (names.index("precision"), names.index("recall")), mark, lines[index + 1 :]
            break
    lines = [(n, line) for n, line in lines if not COMMENT.match(line)]
    if len(lines) < 2:
        raise InputError(f"{path}: a curve needs at least two points; {FORM}")
    separator = separator or _separator(lines[0][1])
    rows = [(f"{path}:{n}", _cells(line, separator)) for n, line in lines]
    points = [(_fraction(c, columns[0], "precision", at), _fraction(c, columns[1], "recall", at)) for at, c in rows]
    falling = points[0][1] > points[-1][1]
    for (where, _), (before, after) in zip(rows[1:], pairwise(points)):
        if before[1] != after[1] and (before[1] > after[1]) != falling:
            raise InputError(f"{where}: the recall turns back, from {before[1]} to {after[1]}; {FORM}")
    return points[::-1] if falling else points


def read(argument: str) -> Curve:
    """`argument` is FILE, which also names the curve, or NAME=FILE."""
    name, _, file = ("", "", argument) if Path(argument).exists() else argument.rpartition("=")
    path = Path(file)
    try:
        return Curve(name or path.stem, _points(path, path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: not a table in UTF-8 text: {error}") from error
