"""Call the relix command that came with this package, for the work that reads and writes files.

A child process has the command's very options, messages and speed, can be several ranks, and is stopped by a signal."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeAlias

from relix.errors import Error, InputError, Stopped

StrPath: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = StrPath | float | bool | Iterable[StrPath | int] | Mapping[str, str | int] | None

PROGRAM = Path(__file__).parent / "bin" / "relix"
# By these the command would take itself for a rank of the job that started this Python.
LAUNCHER_VARIABLES = ("OMPI_COMM_WORLD_", "PMI_", "PMIX_RANK", "SLURM_STEP_NUM_TASKS")
CAUSE = "relix: "
BAR_END = "\033[?7h\n"
TERMINAL_CODES = re.compile(r"\033\[[?0-9]*[A-Za-z]|\r")


def flags(options: Mapping[str, Option]) -> list[str]:
    """`batch_size=8` is --batch-size=8. A list or a dict gives the flag once for each item, and None not at all."""
    words = []
    for name, value in options.items():
        items: Iterable[object] = [] if value is None else [value]
        if isinstance(value, bool):
            items = [str(value).lower()]
        elif isinstance(value, Mapping):
            items = [f"{key}={item}" for key, item in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, str):
            items = value
        words += [f"--{name.replace('_', '-')}={item}" for item in items]
    return words


def lines(command: str, inputs: Iterable[str], options: Mapping[str, Option], scratch: Path) -> str:
    """The output of a command that could also write it to a file."""
    if "out" in options:
        raise InputError(f"{command} returns its result; to write a file, use to_pandas(), or the relix command")
    return run(command, *inputs, *flags(options), scratch=scratch)


def argument(path: StrPath) -> str:
    """A path that cannot be taken for a flag or for standard input."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


@cache
def option_names(command: str) -> frozenset[str]:
    listed = re.findall(r"^ +--(?:\[no-\])?([a-z0-9-]+)", run(command, "--help"), re.M)
    return frozenset(name.removeprefix("no-").replace("-", "_") for name in listed)


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


class _Messages:
    """Copies the command's messages to sys.stderr, and keeps the cause of its failure for the exception."""

    def __init__(self, stream: IO[bytes], hidden: str) -> None:
        self.stream, self.hidden = stream, hidden
        self.cause = ""
        self.bar_width = 0

    def copy_all(self) -> None:
        for raw in self.stream:
            line = raw.decode(errors="replace").replace(self.hidden, "")
            plain = TERMINAL_CODES.sub("", line)
            if self.cause or plain.startswith(CAUSE):
                self.cause += plain
            else:
                sys.stderr.write(line if sys.stderr.isatty() else self._redraw(plain, line.endswith(BAR_END)))
                sys.stderr.flush()

    def _redraw(self, plain: str, is_bar: bool) -> str:
        """A notebook knows none of a terminal's codes but the carriage return."""
        text = "\r" * bool(self.bar_width) + plain.rstrip("\n").ljust(self.bar_width)
        self.bar_width = len(plain) if is_bar else 0
        return text if is_bar else f"{text}\n"


def _launcher(ranks: int) -> list[str]:
    if ranks == 1:
        return []
    if ranks < 1:
        raise InputError(f"ranks is {ranks}; expected 1 or more")
    mpirun = shutil.which("mpirun", path=sysconfig.get_path("scripts")) or shutil.which("mpirun")
    if not mpirun:
        raise Error(f"several ranks need mpirun; run: {sys.executable} -m pip install 'relix[mpi]'")
    return [mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", f"{ranks:d}"]


def run(command: str, *words: str, ranks: int = 1, scratch: Path | None = None) -> str:
    """The command's output. Its messages name the files in `scratch` without that folder."""
    if not PROGRAM.exists():
        raise Error(f"{command} needs the relix command, but this package was built where there was no MPI to link")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHER_VARIABLES)}
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [*_launcher(ranks), PROGRAM, command, *words],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment | {"RELIX_PYTHON": sys.executable},
            start_new_session=True,  # Ctrl-C would make mpirun end its ranks before their checkpoint is written
        ) as child,
    ):
        assert child.stderr
        messages = _Messages(child.stderr, f"{scratch}/" if scratch else "\0")
        try:
            messages.copy_all()
        except BaseException:
            _stop(child, messages)
            raise
        if status := child.wait():
            cause = messages.cause.removeprefix(CAUSE).partition("\n-----")[0].strip()  # mpirun adds a banner
            raise {2: InputError, 75: Stopped}.get(status, Error)(cause or f"{command} ended with status {status}")
        output.seek(0)
        return output.read().decode(errors="replace")


def _stop(child: "subprocess.Popen[bytes]", messages: _Messages) -> None:
    """Waits while training writes its checkpoint. A second Ctrl-C does not wait."""
    try:
        child.send_signal(signal.SIGUSR1)
        messages.copy_all()
        sys.stderr.write(messages.cause.partition("-----")[0])
    finally:
        child.terminate()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".relix-", dir=parent) as folder:
        yield Path(folder)


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
