"""Dicts to JSON Lines and back. With the standard library's json, this would take a fifth of a prediction's time."""

import gc
import io
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from relix.errors import InputError


def _plain(value: Any) -> Any:
    """Stand-ins for what JSON lacks: other mappings, and NumPy's arrays and numbers."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def encode(records: Iterable[Mapping[str, Any] | str], *, texts: bool) -> bytes:
    """With `texts`, a string stands for a record of that text."""
    if isinstance(records, str | bytes | Mapping):
        raise TypeError(f"records must be a list of dicts{' or strings' * texts}, not one {type(records).__name__}")
    lines = io.BytesIO()
    for number, record in enumerate(records, 1):
        if texts and isinstance(record, str):
            record = {"text": record}
        elif not isinstance(record, dict) and not isinstance(record, Mapping):
            raise TypeError(f"record {number} must be a dict, not {type(record).__name__}")
        try:
            lines.write(orjson.dumps(record, _plain, orjson.OPT_APPEND_NEWLINE))
        except TypeError as error:
            raise InputError(f"record {number}: {error}") from error
    return lines.getvalue()


def decode(lines: str) -> list[dict[str, Any]]:
    """The collector is paused, or it would spend twice the parser's time on objects that hold no cycles."""
    if collecting := gc.isenabled():
        gc.disable()
    try:
        return list(map(orjson.loads, lines.split("\n")[:-1]))
    finally:
        if collecting:
            gc.enable()
