"""Dicts to JSON Lines and back. With the standard library's json, this would take a fifth of a prediction's time."""

import gc
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import orjson

from relix.errors import InputError

# The C code reads every id as text. An id of another type travels as this mark and its record's number.
MARK = "\x01"


def _plain(value: Any) -> Any:
    """Stand-ins for what JSON lacks: other mappings, NumPy's arrays and numbers, decimals and pandas' times."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if type(value).__name__ == "NAType":
        return None
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def _line(record: Any) -> bytes:
    try:
        return orjson.dumps(record, _plain, orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # a table's columns may be numbered; allowing that at once would slow every record
        return orjson.dumps(record, _plain, orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS)


def _not_a_dict(record: Any, number: int) -> TypeError:
    return TypeError(f"record {number} must be a dict, not {type(record).__name__}")


def _cause(error: TypeError) -> str:
    return str(error.__cause__ or error)


def each_line(records: Iterable[Any]) -> Iterator[bytes]:
    """The lines of a file. A string stands for a record of that text."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping | str):
            raise _not_a_dict(record, number)
        try:
            yield _line({"text": record} if isinstance(record, str) else record)
        except TypeError as error:
            raise InputError(f"record {number}: {_cause(error)}") from error


class Request:
    """The lines for one prediction. A record that has no JSON form is sent empty, so that it fails alone."""

    def __init__(self, records: list[Any], *, texts: bool, keep: bool) -> None:
        """With `texts`, a string stands for a record of that text. With `keep`, no record raises an error."""
        self.records, self.marked = records, False
        self.causes: dict[int, str] = {}
        lines = io.BytesIO()
        for number, record in enumerate(records, 1):
            if type(record) is not dict and not isinstance(record, Mapping):
                if texts and isinstance(record, str):
                    record = {"text": record}
                elif keep:
                    lines.write(self._stand_in(number, f"it must be a dict, not {type(record).__name__}"))
                    continue
                else:
                    raise _not_a_dict(record, number)
            given = record.get("id")
            if given is not None and (not isinstance(given, str) or given.startswith(MARK)):
                record, self.marked = {**record, "id": f"{MARK}{number}"}, True
            try:
                lines.write(_line(record))
            except TypeError as error:
                lines.write(self._stand_in(number, _cause(error)))
        self.lines = lines.getvalue()

    def _stand_in(self, number: int, cause: str) -> bytes:
        self.causes[number], self.marked = f"records:{number}: {cause}", True
        return _line({"id": f"{MARK}{number}", "h": {}, "t": {}})

    def restore(self, answers: Iterable[dict[str, Any]]) -> None:
        """Gives the answers the ids as they were given, and the true causes of the records that were sent empty."""
        for answer in answers if self.marked else []:
            for key in ("id", "evidence"):
                if isinstance(sent := answer.get(key), str) and sent.startswith(MARK):
                    digits, sign, sentence = sent[1:].partition("#")  # a document's sentences are numbered
                    number = int(digits)
                    given = record_id(self.records[number - 1], number)
                    answer[key] = f"{given}#{sentence}" if sign else given
                    if number in self.causes:
                        answer["error"] = self.causes[number]
            self.restore(answer.get("pairs", ()))


def record_id(record: Any, number: int) -> Any:
    given = record.get("id") if isinstance(record, Mapping) else None
    return number if given is None else given


@contextmanager
def without_collection() -> Iterator[None]:
    """The collector would spend twice the parser's time on answers, which hold no cycles."""
    if collecting := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def decode(lines: str) -> Iterator[dict[str, Any]]:
    return map(orjson.loads, lines.split("\n")[:-1])
