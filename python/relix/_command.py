"""What the package's commands share."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from relix.errors import InputError


def parser(command: str, summary: str, examples: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"relix {command}",
        description=summary,
        epilog=f"Examples:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[BinaryIO]:
    """A file that appears once it is whole."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; --out names the file to write")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists; choose another --out, or give --force")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
