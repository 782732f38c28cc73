#!/usr/bin/env python3
"""Compare relix's word pieces with those of `tokenizers`, for real encoders.

The words are every distinct one in the files under --data, seeded Unicode strings, and with --characters every
assigned code point between two letters. Each is cut both after a space and attached to the word before.
"""

import argparse
import contextlib
import json
import lzma
import os
import re
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
import pieces
from harness import REAL_DATA, RELIX

ENCODERS = ["all-MiniLM-L6-v2", "bert-base-cased", "roberta-base", "ModernBERT-base", "xlm-roberta-base"]
MOST_WORD_BYTES = 1024


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def texts_in(path: Path) -> Iterator[str]:
    raw = path.read_bytes()
    text = (lzma.decompress(raw) if path.suffix == ".xz" else raw).decode(errors="ignore").replace("\0", " ")
    with contextlib.suppress(ValueError):
        yield from strings_in(json.loads(text))
        return
    for line in text.split("\n"):
        try:
            yield from strings_in(json.loads(line))
        except ValueError:
            yield line


def words_in(folder: Path) -> list[str]:
    """What stands between spaces, and its runs of letters and single other characters."""
    binary = {".bin", ".xlsx", ".parquet"}
    files = [p for p in folder.rglob("*") if p.is_file() and p.suffix not in binary and p.parent.name != "vectors"]
    chunks = {chunk for path in files for text in texts_in(path) for chunk in text.split(" ")}
    words = chunks | {word for chunk in chunks for word in re.findall(r"\w+|\S", chunk)}
    return sorted(w for w in words if not re.search("[\ud800-\udfff]", w) and 0 < len(w.encode()) <= MOST_WORD_BYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--data", type=Path, default=REAL_DATA)
    parser.add_argument("--characters", action="store_true")
    args = parser.parse_args()
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    sets = {"data": words_in(args.data), "seeded": pieces.random_words(20_000, seed=1)}
    if args.characters:
        assigned = (c for c in map(chr, range(1, 0x110000)) if unicodedata.category(c) not in ("Cn", "Co", "Cs"))
        sets["characters"] = [f"a{c}a" for c in assigned]
    for encoder in args.encoders:
        folder = Path(subprocess.check_output([RELIX, "fetch", encoder], text=True).strip())
        spec = json.loads((folder / "tokenizer.json").read_text())
        for name, words in sets.items():
            wrong = pieces.differences(folder, spec, words)
            print(f"{encoder}, {name}: {len(wrong)} of {len(words)} differ", *(ascii(row[0]) for row in wrong[:10]))


if __name__ == "__main__":
    main()
