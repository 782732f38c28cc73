"""A table of text and numbers, and its forms as CSV and LaTeX. In each, text stays text."""

import csv
import io
import re
from dataclasses import dataclass, field
from typing import Any

_LATEX = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the end of a row, these two would be its options
    "*": "{*}",
}


def printable(text: str) -> str:
    """One line, without the control characters that XML and LaTeX refuse."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", printable(text).translate(str.maketrans(_LATEX)))


def _spreadsheet(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    return "'" + value if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


@dataclass(frozen=True)
class Column:
    key: str
    title: str = ""
    form: str = ""  # a number's format; a percentage is shown without its sign. Empty for text.

    def show(self, row: dict[str, Any]) -> str:
        value = row.get(self.key)
        if value is None:
            return "\N{EN DASH}" if self.form else ""
        return format(value, self.form).removesuffix("%") if self.form else str(value)


@dataclass(frozen=True)
class Table:
    """A row may also have a "style": "minor", "major", or either after "first", which rules it off."""

    name: str  # of its files
    columns: list[Column]
    rows: list[dict[str, Any]] = field(repr=False)

    @classmethod
    def plain(cls, name: str, keys: str, rows: list[dict[str, Any]]) -> "Table":
        """One that is only written as CSV."""
        return cls(name, [Column(key) for key in keys.split()], rows)

    def csv(self) -> bytes:
        """Unrounded, with the byte order mark by which spreadsheets know UTF-8."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_spreadsheet(column.key) for column in self.columns)
        writer.writerows([_spreadsheet(row.get(column.key)) for column in self.columns] for row in self.rows)
        return text.getvalue().encode("utf-8-sig")

    def latex(self) -> bytes:
        def line(cells: list[str]) -> str:
            return " & ".join(_latex(cell).replace("\N{EN DASH}", "--") for cell in cells) + r" \\"

        lines = [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{tabular}{" + "".join("r" if column.form else "l" for column in self.columns) + "}",
            r"\toprule",
            line([column.title for column in self.columns]),
        ]
        for index, row in enumerate(self.rows):
            if index == 0 or "first" in row.get("style", ""):
                lines.append(r"\midrule")
            lines.append(line([column.show(row) for column in self.columns]))
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode()
