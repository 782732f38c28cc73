#!/usr/bin/env python3
"""Time training on several ranks and hosts, and print the tables of docs/cluster.md.

    sudo bench/cluster.py                       everything, in about half an hour
    bench/cluster.py --only ranks --models fast  one row; only `hosts` needs root

The hosts are network namespaces with one core each. A step's time is the median over a run's steps,
and the least of --rounds runs. The encoders, and the parts that score SemEval, need RELIX_DATA.
PyTorch is timed only with --peer-python.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hosts import FIRST_ADDRESS, Hosts, two_hosts
from run import BUILD, DATA, MPIRUN, PEER, Bench, relix, timed

RELIX = BUILD / "relix"
LARGE_BATCH = 800


@dataclass(frozen=True)
class Model:
    corpus: str
    batch: int  # its own
    steps: int
    encoder: str = ""
    link: tuple[str, int] | None = None  # the rate and the batch at which two hosts are timed
    wide_batch: int = 0  # at which 64 hosts are projected
    most_ranks: int = 64  # that are measured, with the share of that batch which each of 64 would have


MODELS = {
    "fast": Model("tacred", 200, 15, link=("1gbit", 200), wide_batch=LARGE_BATCH),
    "enriched": Model("tacred", 50, 40),
    "capsule": Model("nyt", 128, 12, link=("1gbit", 128), wide_batch=LARGE_BATCH),
    "small": Model("semeval", 32, 10, "sentence-transformers/all-MiniLM-L6-v2", ("1gbit", 128), 2048, 16),
    "base": Model("semeval", 32, 4, "google-bert/bert-base-cased", ("10gbit", 32)),
}


@dataclass(frozen=True)
class Run:
    step_seconds: float
    result: dict[str, Any]


def on_ranks(count: int) -> list[object]:
    return [*MPIRUN, "-np", count, RELIX] if count > 1 else [RELIX]


def options_of(name: str) -> list[str]:
    return ["--encoder", MODELS[name].encoder] if MODELS[name].encoder else ["--preset", name]


def train(bench: Bench, name: str, launcher: Sequence[object], batch: int, *options: object, **environment: str) -> Run:
    model, run = MODELS[name], bench.work / "run"
    shutil.rmtree(run, ignore_errors=True)
    common = ["--batch-size", batch, "--steps", model.steps, "--threads", 1, "--log-every", 1, "--out", run]
    timed(
        [*launcher, "train", bench.shards(bench.file(model.corpus)), *options_of(name), *common, *options],
        True,
        **environment,
    )
    lines = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    clock: list[float] = [line["seconds"] for line in lines if line["event"] == "step"]
    seconds = statistics.median(after - before for before, after in zip(clock, clock[1:]))
    return Run(seconds, json.loads((run / "result.json").read_text()))


def projected_seconds(bench: Bench, link: str, hosts: int, batch: int) -> tuple[float, float]:
    """Of a step on one host and on so many, by the cost model from the last run."""
    found = json.loads(relix("doctor", bench.work / "run", "--json", "--batch-size", batch).output)
    step = found["projection"][link][str(hosts)]
    return step["step_seconds"] * step["speed_up"], step["step_seconds"]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def two_ranks(bench: Bench, names: list[str]) -> None:
    heading("Model", "Batch", "One rank, ms", "Two ranks, ms", "Gain")
    for name in names:
        batch = MODELS[name].batch
        rounds = [[train(bench, name, on_ranks(n), batch).step_seconds for n in (1, 2)] for _ in range(bench.rounds)]
        one, two = map(min, zip(*rounds))
        row(f"`{name}`", batch, f"{1e3 * one:.0f}", f"{1e3 * two:.0f}", f"{one / two:.2f}x")


def ddp_rate(bench: Bench, hosts: Hosts, name: str, batch: int) -> float:
    """Sentences a second, of the tuned PyTorch peer with one process on each host."""
    model = MODELS[name]
    script = [PEER / "transformer.py", model.encoder] if model.encoder else [PEER / "run.py", name]
    words = [bench.python, "-B", *script, bench.file(model.corpus), "--batch", batch, "--steps", model.steps // 2]
    job = ["env", f"MASTER_ADDR={FIRST_ADDRESS}", "MASTER_PORT=29500", "WORLD_SIZE=2", "GLOO_SOCKET_IFNAME=v0"]
    first, second = (hosts.on(rank + 1, *job, f"RANK={rank}", "OMP_NUM_THREADS=1", *words) for rank in (0, 1))
    with subprocess.Popen(second, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as other:
        try:
            return float(json.loads(timed(first).output)["sentences_per_second"])
        finally:
            other.kill()


def on_two_hosts(bench: Bench, names: list[str]) -> None:
    heading("Model", "Batch", "Link", "One host, ms", "Two hosts, ms", "Gain", "Projected", "Against DDP")
    for name in names:
        if not (link := MODELS[name].link):
            continue
        rate, batch = link
        label, ones, twos = rate.replace("gbit", " Gbit/s"), [], []
        with two_hosts(rate) as hosts:
            for _ in range(bench.rounds):
                twos.append(train(bench, name, hosts.command(RELIX), batch))
                ones.append(train(bench, name, on_ranks(1), batch).step_seconds)
            one, two = min(ones), min(twos, key=lambda run: run.step_seconds)
            ours = two.result["sentences"] / two.result["steps"] / two.step_seconds
            against = f"{ours / ddp_rate(bench, hosts, name, batch):.1f}x" if bench.python else ""
        alone, projected = projected_seconds(bench, label, 2, batch)
        times = [f"{1e3 * seconds:.0f}" for seconds in (one, two.step_seconds)]
        row(f"`{name}`", batch, label, *times, f"{one / two.step_seconds:.2f}x", f"{alone / projected:.2f}x", against)


def many_ranks(bench: Bench, names: list[str]) -> None:
    """Each rank counts as a host. They share the cores, so only their own CPU times mean anything."""
    phases = ["sampling", "compute", "slowest", "update", "packing", "exchange"]
    heading("Model", "Batch", "Ranks", *phases, "MB sent", "Calls", "Adam, MB", "Projected efficiency of 64 hosts")
    for name, model in ((name, MODELS[name]) for name in names if MODELS[name].wide_batch):
        batch, alone = model.wide_batch * model.most_ranks // 64, 0.0
        for ranks in (count for count in (1, 4, 16, 64) if count <= model.most_ranks):
            options = ["--steps", 2 if model.encoder else 4, "--watchdog", 0]
            cost = train(bench, name, on_ranks(ranks), batch, *options, RELIX_RANKS_PER_HOST="1").result["step_cost"]
            one, many = projected_seconds(bench, "100 Gbit/s", 64, model.wide_batch)
            alone = alone or one
            times = [f"{1e3 * cost[phase]:.1f}" for phase in phases]
            sizes = [f"{cost['bytes_sent'] / 1e6:.1f}", f"{cost['calls']:.0f}", f"{cost['optimiser_bytes'] / 1e6:.1f}"]
            row(f"`{name}`", batch, ranks, *times, *sizes, f"{alone / 64 / many:.0%}")


def checkpoint(bench: Bench, names: list[str]) -> None:
    """The first epoch ends in a checkpoint, and the second one's line of the log has its time."""
    heading("Model", "Ranks", "Checkpoint, MB", "Holds training up for, ms")
    data, run = bench.shards(bench.file("tacred", sentences=40)), bench.work / "run"
    for name in names:
        for ranks in (1, 2):
            shutil.rmtree(run, ignore_errors=True)
            relix("train", data, *options_of(name), "--epochs", 2, "--batch-size", 4, "--out", run, ranks=ranks)
            seconds = json.loads((run / "log.jsonl").read_text().splitlines()[-1])["phases"]["checkpoint"]
            (file,) = (run / "checkpoints").iterdir()
            row(f"`{name}`", ranks, f"{file.stat().st_size / 1e6:.0f}", f"{1e3 * seconds:.0f}")


def compare_formats(bench: Bench, data: Path) -> None:
    heading("SemEval dev macro F1 of `fast` on two hosts", "seed 1", "2", "3")
    for form in ("fp32", "bf16"):
        runs = [bench.work / f"{form}-{seed}" for seed in (1, 2, 3)]
        for seed, run in enumerate(runs, 1):
            options = ["--preset", "fast", "--seed", seed, "--exchange", form, "--out", run]
            timed([*on_ranks(2), "train", data, *options], RELIX_RANKS_PER_HOST="1")
        row(form, *(f"{json.loads((run / 'result.json').read_text())['dev']['macro_f1']:.4f}" for run in runs))


def accuracy(bench: Bench, what: str) -> None:
    data, run = bench.work / "semeval", bench.work / what
    if not data.exists():
        files = [word for s in ["train", "dev", "test"] for word in [f"--{s}", DATA / "semeval" / f"{s}.json.xz"]]
        relix("import", *files, "--vectors", DATA / "vectors" / "sentences-300.txt.xz", "--out", data)
    options: list[object] = ["--batch-size", LARGE_BATCH, "--epochs", 10] if what == "large-batch" else []
    if what == "bf16":
        return compare_formats(bench, data)
    relix("train", data, "--out", run, "--preset", "fast", "--seeds", "1-5", *options, ranks=2)
    result: dict[str, Any] = json.loads((run / "result.json").read_text())
    names = ["mean", "deviation", "median", "ensemble"]
    heading("SemEval test macro F1, seeds 1 to 5", *names)
    row(" ".join(map(str, ["`fast`", *options])), *(f"{result[name]['test']['macro_f1']:.4f}" for name in names))


def main() -> None:
    timings = {"ranks": two_ranks, "hosts": on_two_hosts, "many": many_ranks, "checkpoint": checkpoint}
    parts = [*timings, "bf16", "ensemble", "large-batch"]
    models = [name for name, model in MODELS.items() if DATA.is_dir() or not model.encoder]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts if DATA.is_dir() else list(timings))
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--peer-python", default="", help="a Python with PyTorch and transformers")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), args.peer_python, args.rounds)
        for part in args.only:
            timings[part](bench, args.models) if part in timings else accuracy(bench, part)


if __name__ == "__main__":
    main()
