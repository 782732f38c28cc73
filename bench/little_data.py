#!/usr/bin/env python3
"""Measure relix on random rows of SemEval as a bare table, and print one JSON object. Each list has a sample each.

score     test macro F1 from 300 rows
planted   how many of 20 wrong labels, planted in those rows, `relix review` lists among its first 60
next      test macro F1 with 100 more rows, chosen by `relix review` or at random
"""

import argparse
import csv
import json
import lzma
import random
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROWS, WRONG, LISTED, MORE = 300, 20, 60, 100
Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    text = lzma.decompress(path.read_bytes()).decode().replace("\r", "")
    rows = []
    for number, marked, label in re.findall(r'^(\d+)\t"(.*)"\n(.*)', text, re.MULTILINE):
        head, tail = re.findall(r"<e\d>(.*?)</e\d>", marked)
        sentence = re.sub(r"</?e\d>", "", marked)
        rows.append({"id": number, "sentence": sentence, "head": head, "tail": tail, "relation": label})
    return rows


@dataclass
class Sample:
    args: argparse.Namespace
    folder: Path
    rows: list[Row]  # all of the training file's, in this sample's order
    test: list[Row]

    def relix(self, *words: object) -> str:
        return subprocess.check_output([self.args.relix, *map(str, words)], text=True, cwd=self.folder)

    def table(self, name: str, rows: list[Row]) -> str:
        with (self.folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return f"{name}.csv"

    def train(self, name: str, rows: list[Row], *options: object) -> None:
        if not (self.folder / name).exists():
            files = ["--train", self.table(name, rows), "--test", self.table("test", self.test)]
            self.relix("import", *files, "--out", f"{name}-data")
            self.relix("train", f"{name}-data", "--out", name, *options, *shlex.split(self.args.train))

    def macro_f1(self, name: str, rows: list[Row]) -> float:
        self.train(name, rows)
        return round(float(json.loads((self.folder / name / "result.json").read_text())["test"]["macro_f1"]), 4)

    def review(self, top: int, *words: object) -> set[str]:
        return {str(json.loads(line)["id"]) for line in self.relix("review", *words, "--top", top).splitlines()}

    def score(self) -> float:
        return self.macro_f1("first", self.rows[:ROWS])

    def planted(self) -> int:
        labels, rng = sorted({row["relation"] for row in self.rows[:ROWS]}), random.Random(self.rows[0]["id"])
        rows = [dict(row) for row in self.rows[:ROWS]]
        wrong = rng.sample(rows, WRONG)
        for row in wrong:
            row["relation"] = rng.choice([label for label in labels if label != row["relation"]])
        self.test = self.test[:10]
        self.train("planted", rows, "--folds", 5)
        return len(self.review(LISTED, "planted") & {row["id"] for row in wrong})

    def next(self) -> dict[str, float]:
        first, rest = self.rows[:ROWS], self.rows[ROWS:]
        self.train("first", first)
        chosen = self.review(MORE, "first", self.table("rest", [row | {"relation": ""} for row in rest]))
        return {
            "review": self.macro_f1("review", first + [row for row in rest if row["id"] in chosen]),
            "random": self.macro_f1("random", first + rest[:MORE]),
        }


def main() -> None:
    parts = {"score": Sample.score, "next": Sample.next, "planted": Sample.planted}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--relix", type=Path, default=ROOT / "build" / "relix")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--train", default="", help="more options for relix train")
    args = parser.parse_args()
    args.relix = args.relix.resolve()
    train, test = (read_rows(args.data / "semeval" / f"{name}.TXT.xz") for name in ("TRAIN_FILE", "TEST_FILE_FULL"))
    result: dict[str, list[object]] = {part: [] for part in parts if part in args.parts}
    for seed in range(1, args.samples + 1):
        with tempfile.TemporaryDirectory() as folder:
            sample = Sample(args, Path(folder), random.Random(seed).sample(train, len(train)), test)
            for part, figures in result.items():
                figures.append(parts[part](sample))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
