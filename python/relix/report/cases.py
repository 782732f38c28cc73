"""Single examples, as the page and its CSV files show them."""

from itertools import groupby

from relix.report.analysis import Json, Report, Run
from relix.report.table import Table


def labels(found: list[Json], negative: str | None) -> str:
    """A relation that runs from the pair's tail to its head has an arrow."""
    names = [label["name"] + (" \N{LEFTWARDS ARROW}" if label["reversed"] else "") for label in found]
    return ", ".join(names) or negative or "no relation"


def roles(case: Json, position: int) -> str:
    """Which entities a token or a character is in: "h", "t", both or neither."""
    return "".join(role for role in "ht" if case[role][0] <= position < case[role][1])


def pieces(case: Json) -> list[tuple[str, str]]:
    """The sentence as runs of text, each with its roles."""
    units, glue = (case["text"], "") if "text" in case else (case["token"], " ")
    found: list[tuple[str, str]] = []
    for role, run in groupby(enumerate(units), lambda unit: roles(case, unit[0])):
        if found and glue:
            found.append((glue, ""))
        found.append((glue.join(unit for _, unit in run), role))
    return found


def errors(report: Report, run: Run) -> Table:
    """For a tagger, `h` is the gold span and `t` the one found."""
    negative = "no entity" if report.spans else run.numbers["model"]["negative"]
    rows = []
    for kind, group in run.numbers["errors"].items():
        for case in group["surest"]:
            parts = pieces(case)
            units, glue = (case["text"], "") if "text" in case else (case["token"], " ")
            rows.append(
                case
                | {key: labels(case[key], negative) for key in ("gold", "predicted")}
                | {role: glue.join(units[slice(*case[role])]) for role in "ht"}
                | {"kind": kind, "pieces": parts, "sentence": "".join(text for text, _ in parts)}
            )
    if report.spans:
        rows = [row | {"gold_span": row["h"], "predicted_span": row["t"]} for row in rows]
    details = "gold_span predicted_span score" if report.spans else "score sentences h t"
    return Table.plain(f"errors-{run.number}", f"kind id gold predicted {details} sentence", rows)
