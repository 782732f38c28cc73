#!/usr/bin/env python3
"""Time training on one host and on two, beside a cost model, and print the tables of docs/cluster.md.

    sudo bench/cluster.py               everything, in about seven minutes
    bench/cluster.py --only ensemble    five seeds on SemEval; needs RELIX_DATA, and no root

The hosts are network namespaces with one core each, joined at 1 Gbit/s. A step's time is the
median over a run's steps, and the least of --rounds runs.
"""

import argparse
import json
import math
import random
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hosts import Hosts, two_hosts
from run import BUILD, DATA, MPIRUN, Bench, relix, timed

RELIX = BUILD / "relix"
WORKLOADS = {"fast": ("tacred", 200), "capsule": ("nyt", 128)}  # corpus, and the preset's own batch
LARGE_BATCH = 800
LEAST_STAGED_TOKENS = 5000  # as in trainer/step/overlap.c


@dataclass(frozen=True)
class Link:
    bandwidth: float  # bytes a second, each way
    latency: float


@dataclass(frozen=True)
class Workload:
    """All that the model knows: the sizes, the text, and one run of one rank at the large batch."""

    compute: float  # seconds for one unit of a batch
    update: float
    dense_bytes: int
    row_bytes: int
    sentences: list[list[str]]  # shuffled

    def step(self, batch: int, ranks: int, link: Link, memory: Link) -> float:
        compute = self.compute * math.ceil(batch / ranks)
        if ranks == 1:
            return compute + self.update
        share = [word for sentence in self.sentences[: math.ceil(batch / ranks)] for word in sentence]
        rows = len(set(share)) * self.row_bytes
        sent = (ranks - 1) * (2 * self.dense_bytes / ranks + rows)
        exchange = sent / link.bandwidth + 5 * math.log2(ranks) * link.latency
        hidden = min(exchange / 2, compute / 3) if len(share) >= LEAST_STAGED_TOKENS else 0
        return compute + self.update + exchange - hidden + ranks * rows / memory.bandwidth


def launch(layout: str, hosts: Hosts, *args: object) -> list[object]:
    if layout == "two hosts":
        return [*hosts.command(RELIX, *args)]
    return [*MPIRUN, "-np", 2, RELIX, *args] if layout == "two ranks" else [RELIX, *args]


def measure_link(layout: str, hosts: Hosts) -> Link:
    found = json.loads(timed(launch(layout, hosts, "doctor", "--json")).output)["allreduce"]
    return Link(4 * found["floats"] / found["seconds"], found["latency"])


def step_time(command: list[object], run: Path) -> float:
    shutil.rmtree(run, ignore_errors=True)
    timed([*command, "--out", run, "--threads", 1, "--log-every", 1])
    lines = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    clock: list[float] = [0, *(line["seconds"] for line in lines if line["event"] == "step")]
    return statistics.median(after - before for before, after in zip(clock, clock[1:]))


def workload_of(run: Path, corpus: Path, seconds: float) -> Workload:
    with (run / "model.safetensors").open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    shapes = {name: entry["shape"] for name, entry in header.items() if "shape" in entry}
    width = shapes.pop("words.weight")[1]
    result = json.loads((run / "result.json").read_text())
    update = result["phases"]["update"] / result["steps"]
    text = corpus.read_text()
    records = json.loads(text) if text.startswith("[") else map(json.loads, text.splitlines())
    sentences = [record.get("token") or record["text"].split() for record in records]
    random.Random(1).shuffle(sentences)
    dense = sum(map(math.prod, shapes.values()))
    return Workload((seconds - update) / LARGE_BATCH, update, 4 * dense, 4 * width, sentences)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def scaling(bench: Bench, presets: list[str]) -> None:
    run, workloads = bench.work / "run", {}
    with two_hosts() as hosts:
        memory, network = measure_link("two ranks", hosts), measure_link("two hosts", hosts)
        layouts = {"one rank": (1, memory), "two ranks": (2, memory), "two hosts": (2, network)}
        heading("Preset", "Batch", *(f"{name}, ms (model)" for name in layouts), "Two hosts against one")
        for preset in presets:
            corpus, own_batch = WORKLOADS[preset]
            data = bench.shards(bench.file(corpus))
            for batch, steps in [(LARGE_BATCH, 9), (own_batch, 15)]:
                args = ["train", data, "--preset", preset, "--batch-size", batch, "--steps", steps]
                times = dict.fromkeys(layouts, math.inf)
                for layout in [*reversed(layouts)] * bench.rounds:  # one rank last, for workload_of
                    times[layout] = min(times[layout], step_time(launch(layout, hosts, *args), run))
                if preset not in workloads:
                    workloads[preset] = workload_of(run, bench.file(corpus), times["one rank"])
                errors = {k: workloads[preset].step(batch, *layouts[k], memory) / times[k] - 1 for k in layouts}
                cells = [f"{1e3 * times[k]:.0f} ({errors[k]:+.0%})" for k in layouts]
                row(f"`{preset}`", batch, *cells, f"{times['one rank'] / times['two hosts']:.2f}x")

    counts = [2, 4, 8, 16, 32, 64, 128, 256]
    heading("Projected speed-up", "Batch", "Link", *map(str, counts))
    for preset, workload in workloads.items():
        for batch in [WORKLOADS[preset][1], LARGE_BATCH]:
            for name, link in {"1 Gbit/s": network, "100 Gbit/s": Link(12e9, 2e-6)}.items():
                alone, *others = (workload.step(batch, ranks, link, memory) for ranks in [1, *counts])
                row(f"`{preset}`", batch, name, *(f"{alone / seconds:.1f}" for seconds in others))


def accuracy(bench: Bench, what: str) -> None:
    data, run = bench.work / "semeval", bench.work / what
    if not data.exists():
        files = [word for s in ["train", "dev", "test"] for word in [f"--{s}", DATA / "semeval" / f"{s}.json.xz"]]
        relix("import", *files, "--vectors", DATA / "vectors" / "sentences-300.txt.xz", "--out", data)
    options: list[object] = ["--batch-size", LARGE_BATCH, "--epochs", 10] if what == "large-batch" else []
    relix("train", data, "--out", run, "--preset", "fast", "--seeds", "1-5", *options, ranks=2)
    result: dict[str, Any] = json.loads((run / "result.json").read_text())
    names = ["mean", "deviation", "median", "ensemble"]
    heading("SemEval test macro F1, seeds 1 to 5", *names)
    row(" ".join(map(str, ["`fast`", *options])), *(f"{result[name]['test']['macro_f1']:.4f}" for name in names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = [*WORKLOADS, "ensemble", "large-batch"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts if DATA.is_dir() else list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), sys.executable, args.rounds)
        if presets := [part for part in args.only if part in WORKLOADS]:
            scaling(bench, presets)
        for part in args.only:
            if part not in WORKLOADS:
                accuracy(bench, part)


if __name__ == "__main__":
    main()
