#!/usr/bin/env python3
"""Build relix for this machine's GPU, check it there, and time it beside the PyTorch peer.

    bench/gpu.py                        everything
    bench/gpu.py --only check speed     some parts, on a build that is there already

It prints Markdown, and exits 1 if a check fails or a target is missed. It needs a Python with pytest, NumPy,
safetensors and PyTorch for CUDA; --peer-python names another for the last. The scores need RELIX_DATA.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from run import BUILD, CORES, DATA, PEER, ROOT, relix, row, timed

CUDA = ["--device", "cuda"]
BF16 = [*CUDA, "--precision", "bf16"]
SENTENCES, COPIES = 60_000, 16  # the most that the peer reads; how often evaluation has them


@dataclass(frozen=True)
class Race:
    name: str
    preset: str
    corpus: str
    batch: int
    steps: int  # for relix, whose reading and first graphs count against it; 0 for evaluation
    peer_steps: int
    target: float


RACES = [
    Race("`enriched` training, batch 50", "enriched", "tacred", 50, 4800, 300, 2),
    Race("`enriched` training, batch 1,024", "enriched", "tacred", 1024, 1500, 50, 2),
    Race("`capsule` training, 128 bags", "capsule", "nyt", 128, 1000, 60, 3),
    Race("`enriched` evaluation from shards", "enriched", "tacred", 1024, 0, 50, 2),
]
FILES = {
    "SemEval": {split: f"semeval/{split}.json.xz" for split in ("train", "dev", "test")}
    | {"vectors": "vectors/sentences-300.txt.xz"},
    "GIDS": {"train": "gids/test.tsv.xz", "test": "gids/dev.tsv.xz", "vectors": "vectors/bags-50.txt.xz"},
}
SCORES = [
    ("SemEval", "fast", "macro_f1", 0.825),
    ("SemEval", "enriched", "macro_f1", 0.812),
    ("GIDS", "capsule", "auc", 0.815),
]


class Bench:
    def __init__(self, work: Path, python: str) -> None:
        self.work, self.python, self.misses = work, python, 0

    def report(self, work: str, ours: str, against: str, met: bool, ratio: str = "") -> None:
        self.misses += not met
        row(work, ours, against, ratio, "met" if met else "MISSED", width=5)

    def train(self, data: Path, name: str, *options: object) -> dict[str, Any]:
        shutil.rmtree(self.work / name, ignore_errors=True)
        relix("train", data, "--out", self.work / name, *options)
        return dict(json.loads((self.work / name / "result.json").read_text()))

    def check(self) -> None:
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/cli/test_gpu.py"]
        checks: dict[str, list[object]] = {
            f"{name} --gpu": [BUILD / "tests" / name, "--gpu"] for name in ("test_kernels", "test_crf", "test_networks")
        }
        checks["Agreement with the CPU, repeats, checkpoints, two ranks"] = [*pytest, "-k", "real"]
        for name, command in checks.items():
            done = subprocess.run(list(map(str, command)), stdout=sys.stderr, check=False)
            self.report(name, "failed" if done.returncode else "passed", "", not done.returncode)

    def scores(self) -> None:
        if not DATA.is_dir():
            return self.report("Scores", "not run: RELIX_DATA holds no data sets", "", False)
        for corpus, files in FILES.items():
            flags = [word for name, file in files.items() for word in (f"--{name}", DATA / file)]
            relix("import", *flags, "--dev-fraction", 0, "--out", self.work / corpus)
        for corpus, preset, key, target in SCORES:
            for precision in ("fp32", "bf16"):
                options = ["--preset", preset, *CUDA, "--precision", precision, "--seeds", "1-3"]
                members = self.train(self.work / corpus, "scores", *options)["members"]
                score = statistics.median(member["test"][key] for member in members)
                work = f"{corpus}, `{preset}`, {precision}: median {key} of 3 seeds"
                self.report(work, f"{score:.3f}", f"{target}", score >= target)

    def prepare(self, corpus: str) -> None:
        file = self.work / f"{corpus}.json"
        timed([sys.executable, PEER / "make_corpus.py", corpus, SENTENCES, file])
        relix("import", "--train", file, "--dev-fraction", 0, "--out", self.work / corpus)

    def evaluation_rate(self, race: Race) -> float:
        """From the difference between a large split and a small one, which leaves out the start of CUDA."""
        files = [self.work / f"{race.corpus}.json"] * COPIES
        relix("import", "--train", *files, "--dev-fraction", 0, "--out", self.work / "large")
        self.train(self.work / race.corpus, "model", "--preset", race.preset, "--steps", 1)
        small, large = (
            min(relix("eval", self.work / "model", self.work / data, "--split", "train", *BF16).seconds for _ in "12")
            for data in (race.corpus, "large")
        )
        return SENTENCES * (COPIES - 1) / (large - small)

    def speed(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.prepare, {race.corpus for race in RACES}))
        for race in RACES:
            if race.steps:
                options = ["--preset", race.preset, "--batch-size", race.batch, "--steps", race.steps, *BF16]
                ours = self.train(self.work / race.corpus, "race", *options)["sentences_per_second"]
            else:
                ours = self.evaluation_rate(race)
            peer = [self.python, "-B", PEER / "run.py", race.preset, self.work / f"{race.corpus}.json", *CUDA]
            peer += ["--batch", race.batch, "--steps", race.peer_steps, *([] if race.steps else ["--infer"])]
            theirs, way = max(
                (json.loads(timed([*peer, *flags]).output)["sentences_per_second"], name)
                for name, flags in (("TF32", []), ("bf16", ["--bf16"]))
            )
            rates = f"{ours:,.0f}/s", f"{theirs:,.0f}/s, {way}"
            self.report(race.name, *rates, ours >= race.target * theirs, f"{ours / theirs:.2f} of {race.target}")


def main() -> None:
    parts = ["build", "check", "scores", "speed"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--peer-python", default=os.environ.get("RELIX_PEER_PYTHON", sys.executable))
    args = parser.parse_args()
    began = time.perf_counter()
    if "build" in args.only:
        subprocess.run([ROOT / "launch" / "setup.sh", "-DRELIX_CUDA=ON"], check=True)
    (rank,) = json.loads(relix("doctor", *CUDA, "--json").output)["ranks"]
    print(f"{rank['gpu']}, with {rank['threads']} threads on {CORES} cores\n")
    row("Work", "relix", "Against", "Ratio", "Verdict", width=5)
    row(*["---"] * 5, width=5)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), args.peer_python)
        for name, part in (("check", bench.check), ("scores", bench.scores), ("speed", bench.speed)):
            if name in args.only:
                part()
    print(f"\nThis took {time.perf_counter() - began:.0f} s.")
    sys.exit(bench.misses > 0)


if __name__ == "__main__":
    main()
