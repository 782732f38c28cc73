"""The C functions of model/api/relix.h and python/binding.h. ctypes releases the GIL around each call."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

from relix.errors import Error, InputError

SCORES, ATTENTION, SENTENCE_LEVEL, BAG_LEVEL, PER_RECORD = 1, 2, 4, 8, 32


class Cause(ctypes.Structure):
    _fields_ = [("message", ctypes.c_char * 1024)]


class Answers(ctypes.Structure):
    _fields_ = [("text", POINTER(ctypes.c_char)), ("size", c_size_t), ("rejected", c_size_t)]


_CAUSE = POINTER(Cause)
_BYTES = [c_void_p, c_size_t]
library = ctypes.CDLL(str(Path(__file__).with_name("libbinding.so")))

for _name, _result, _arguments in [
    ("relix_version", c_char_p, []),
    ("relix_describe", c_char_p, [c_void_p]),
    ("relix_load_with", c_int, [POINTER(c_void_p), c_char_p, POINTER(c_char_p), _CAUSE]),
    ("relix_predict_in_context", c_int, [c_void_p, POINTER(Answers), *_BYTES, *_BYTES, c_uint, _CAUSE]),
    ("relix_answers_free", None, [POINTER(Answers)]),
    ("relix_free", None, [c_void_p]),
    (
        "relix_report",
        c_int,
        [POINTER(Answers), POINTER(c_char_p), c_size_t, c_size_t, c_char_p, c_char_p, c_size_t, _CAUSE],
    ),
    ("relix_records_open", c_int, [POINTER(c_void_p), c_char_p, c_char_p, _CAUSE]),
    ("relix_records_next", c_int, [c_void_p, POINTER(Answers), _CAUSE]),
    ("relix_records_next_tokens", c_int, [c_void_p, POINTER(Answers), _CAUSE]),
    ("relix_records_close", None, [c_void_p]),
]:
    _function = getattr(library, _name)
    _function.restype, _function.argtypes = _result, _arguments


def call(function: Any, *arguments: object) -> None:
    """Call a function that returns a status and takes a cause last, and raise what it reports."""
    cause = Cause()
    if status := function(*arguments, cause):
        raise {1: InputError, 2: MemoryError}.get(status, Error)(cause.message.decode(errors="replace"))


def take(answers: Answers) -> str:
    """The text of the answers, which are freed."""
    try:
        return str(answers.text[: answers.size], "utf-8", "replace")
    finally:
        library.relix_answers_free(answers)
