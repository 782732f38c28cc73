"""The exceptions that relix raises. Each one's message names the cause."""

from collections.abc import Sequence
from typing import Any


class Error(Exception):
    """The base of all of them."""


class InputError(Error, ValueError):
    """A path, a file or an argument cannot be used."""


class RecordError(InputError):
    """Some records cannot be used. `answers` has every record's answer, with "error" in theirs."""

    def __init__(self, message: str, answers: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.answers = list(answers)


class Stopped(Error):
    """Training stopped with a checkpoint, as at `max_time`. The same call resumes it."""
