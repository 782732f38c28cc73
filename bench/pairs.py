"""Time `predict` on all pairs of each sentence, against the same pairs as records of their own.

python3 bench/pairs.py RUN test.json    (a file in SpERT's format, as it is or as .xz)
"""

import argparse
import itertools
import json
import lzma
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def single_pairs(record: Record) -> Iterator[Record]:
    """With the NER tags that relix would take from all the mentions."""
    entities = sorted(record["entities"], key=lambda e: (e["start"], e["end"]))
    tags = ["O"] * len(record["tokens"])
    for e in entities:
        tags[e["start"] : e["end"]] = [e["type"]] * (e["end"] - e["start"])
    for h, t in itertools.combinations(({"pos": [e["start"], e["end"]], "type": e["type"]} for e in entities), 2):
        yield {"token": record["tokens"], "ner": tags, "h": h, "t": t}


def predict(command: list[str]) -> tuple[float, list[tuple[str, float]]]:
    """The time, start-up included, and the answers."""
    began = time.perf_counter()
    output = subprocess.check_output(command)
    seconds = time.perf_counter() - began
    return seconds, [(line["relation"], line["score"]) for line in map(json.loads, output.splitlines())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("file", type=Path)
    parser.add_argument("--copies", type=int, default=20, help="repeat the file so many times")
    parser.add_argument("--rounds", type=int, default=5, help="take the least of so many times")
    parser.add_argument("--relix", default="build/relix")
    args = parser.parse_args()

    content = args.file.read_bytes()
    records = json.loads(lzma.decompress(content) if args.file.suffix == ".xz" else content)
    ways = {"shared": records, "anew": [pair for record in records for pair in single_pairs(record)]}
    with tempfile.TemporaryDirectory() as folder:
        for way, lines in ways.items():
            Path(folder, way).write_text("".join(json.dumps(line) + "\n" for line in lines) * args.copies)
        # The ways take turns, so that a slow spell of the machine falls on both.
        runs = [predict([args.relix, "predict", args.run, f"{folder}/{way}"]) for way in [*ways] * args.rounds]
    answers = runs[0][1]
    if any(others != answers for _, others in runs):
        raise SystemExit("the two ways give different answers")
    shared, anew = (min(seconds for seconds, _ in runs[first::2]) for first in (0, 1))
    print(f"{len(answers)} pairs with the same scores: {shared:.2f} s shared, {anew:.2f} s anew, {anew / shared:.2f}x")


if __name__ == "__main__":
    main()
