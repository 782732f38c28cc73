"""Write a report's files, replacing only those that an earlier report wrote and nobody has changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from relix.errors import InputError

LEDGER = ".relix-report"  # the checksum of each file that a report wrote here


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _ours(folder: Path) -> dict[str, str]:
    """The names and checksums of the files that are as a report left them."""
    if not (folder / LEDGER).is_file():
        return {}
    written = set((folder / LEDGER).read_text("utf-8", "replace").splitlines())
    names = {line.partition(" ")[2] for line in written}
    found = {
        file.name: _checksum(file.read_bytes()) for file in folder.iterdir() if file.name in names and file.is_file()
    }
    return {name: checksum for name, checksum in found.items() if f"{checksum} {name}" in written}


def check(folder: Path, names: Iterable[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; choose another --out")
    ours = _ours(folder)
    for name in names:
        if (folder / name).exists() and name not in ours:
            raise InputError(f"{folder / name} is not a report's, or was edited since; move it or choose another --out")


def _put(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{LEDGER}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def write(folder: Path, files: dict[str, bytes]) -> None:
    check(folder, files)
    folder.mkdir(parents=True, exist_ok=True)
    before = _ours(folder)
    # Both the old and the new are listed first, so that an interrupted report can be written again.
    listed = [*before.items(), *((name, _checksum(content)) for name, content in files.items())]
    _put(folder / LEDGER, "".join(f"{checksum} {name}\n" for name, checksum in listed).encode())
    for name, content in files.items():
        _put(folder / name, content)
    for name in before.keys() - files.keys():
        (folder / name).unlink()
