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


def predict(command: list[str], records: list[Record], copies: int) -> tuple[float, list[tuple[str, float]]]:
    """The least of three times, start-up included, and the answers."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("".join(json.dumps(record) + "\n" for record in records) * copies)
        file.flush()
        times = []
        for _ in range(3):
            began = time.perf_counter()
            output = subprocess.check_output([*command, file.name])
            times.append(time.perf_counter() - began)
    return min(times), [(line["relation"], line["score"]) for line in map(json.loads, output.splitlines())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("file", type=Path)
    parser.add_argument("--copies", type=int, default=20, help="repeat the file so many times")
    parser.add_argument("--relix", default="build/relix")
    args = parser.parse_args()

    content = args.file.read_bytes()
    records = json.loads(lzma.decompress(content) if args.file.suffix == ".xz" else content)
    command = [args.relix, "predict", args.run]
    shared, answers = predict(command, records, args.copies)
    anew, others = predict(command, [pair for record in records for pair in single_pairs(record)], args.copies)
    if answers != others:
        raise SystemExit("the two ways give different answers")
    print(f"{len(answers)} pairs with the same scores: {shared:.2f} s shared, {anew:.2f} s anew, {anew / shared:.2f}x")


if __name__ == "__main__":
    main()
