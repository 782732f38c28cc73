#!/usr/bin/env python3
"""Time relix beside the PyTorch peer, on this machine's cores, and print a Markdown table.

    bench/run.py                        everything, in about a quarter of an hour
    bench/run.py --only train predict   some parts

Run it with a Python that has PyTorch and NumPy, or name one with --peer-python. Each figure is the
best of --rounds tries, taken in turns with its counterpart. The parts that use real data need
RELIX_DATA, and are left out without it.
"""

import argparse
import json
import lzma
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEER = ROOT / "bench" / "pytorch"
BUILD = Path(os.environ.get("RELIX_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("RELIX_DATA", ROOT.parent / "shared" / "data"))
CORES = len(os.sched_getaffinity(0))
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
os.environ.update(OMPI_MCA_oob_tcp_if_include="lo", OMPI_MCA_btl_tcp_if_include="lo")


@dataclass(frozen=True)
class Job:
    """A preset on a corpus, with the MFLOP a sentence that it needs, where that is known."""

    name: str
    preset: str
    corpus: str
    steps: int  # for relix, whose start counts against it; the peer is timed on a part
    peer_steps: int
    predictions: int = 0
    train_mflop: float = 0
    predict_mflop: float = 0


TIMING = [
    Job("TACRED-shaped", "enriched", "tacred", 400, 50, 150_000, 183, 42),
    Job("NYT-shaped", "capsule", "nyt", 64, 8, 50_000, 208, 88),
]
REAL = [Job("SemEval", "enriched", "semeval", 432, 72), Job("GIDS", "capsule", "gids", 26, 4)]
MORE = [
    Job("TACRED-shaped", "fast", "tacred", 100, 16, 100_000),
    Job("200 words", "enriched", "long", 60, 8, 8000),
]
REAL_FILES = {"semeval": DATA / "semeval" / "train.json.xz", "gids": DATA / "gids" / "test.tsv.xz"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    mib: float  # of the largest process
    output: str


@dataclass(frozen=True)
class Speed:
    rate: float
    mib: float
    layout: str


def timed(command: Sequence[object], keep_output: bool = True, **environment: str) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command], stdout=out, stderr=err, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read()}")
        return Timing(seconds, usage.ru_maxrss / 1024, out.read() if keep_output else "")


def relix(*args: object, ranks: int = 1) -> Timing:
    launcher = [*MPIRUN, "-np", ranks] if ranks > 1 else []
    kernels = ["--kernels", "avx2"] if held_to_avx2() and args[0] in ("train", "predict") else []
    return timed([*launcher, BUILD / "relix", *args, *kernels], keep_output=args[0] != "predict")


def held_to_avx2() -> bool:
    return os.environ.get("ATEN_CPU_CAPABILITY") == "avx2"


def long_sentences(count: int, words: int = 200) -> list[dict[str, Any]]:
    """SemEval's records, each followed by the next ones' words as trees of their own."""
    records = json.loads(lzma.decompress(REAL_FILES["semeval"].read_bytes()))
    longer = []
    for first in range(count):
        record = dict(records[first % len(records)])
        for other in (records[(first + i) % len(records)] for i in range(1, words)):
            before = len(record["token"])
            if before >= words:
                break
            moved = other | {"stanford_head": [head and head + before for head in other["stanford_head"]]}
            record |= {key: record[key] + moved[key] for key in record if isinstance(record[key], list)}
        longer.append(record)
    return longer


class Bench:
    def __init__(self, work: Path, python: str, rounds: int) -> None:
        self.work, self.python, self.rounds = work, python, rounds
        self.peak = max(float(timed([BUILD / "bench" / "products", "--peak"]).output) for _ in range(2))
        self.jobs = TIMING + (MORE + REAL if DATA.is_dir() else [])

    def file(self, corpus: str, sentences: int = 20_000, seed: int = 1) -> Path:
        path = REAL_FILES.get(corpus, self.work / f"{corpus}-{sentences}-{seed}.json")
        if corpus == "long" and not path.exists():
            path.write_text(json.dumps(long_sentences(min(sentences, 8000))))
        if not path.exists():
            timed([sys.executable, PEER / "make_corpus.py", corpus, sentences, path, "--seed", seed])
        return path

    def shards(self, file: Path) -> Path:
        out = self.work / f"{file.name}.data"
        if not out.exists():
            relix("import", "--train", file, "--dev-fraction", 0, "--out", out)
        return out

    def train(self, data: Path, preset: str, steps: int, ranks: int, threads: int) -> tuple[Timing, dict[str, Any]]:
        run = self.work / "run"
        shutil.rmtree(run, ignore_errors=True)
        options = ["--preset", *preset.split(), "--steps", steps, "--threads", threads, "--out", run]
        return relix("train", data, *options, ranks=ranks), json.loads((run / "result.json").read_text())

    def peer(self, *args: object, processes: int) -> Timing:
        launcher = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node", processes]
        command = [self.python, "-B", *(launcher if processes > 1 else []), PEER / "run.py", *args]
        return timed(command, OMP_NUM_THREADS=str(CORES // processes), GLOO_SOCKET_IFNAME="lo")

    def peer_speed(self, job: Job, file: Path, *args: object) -> Iterator[Speed]:
        for processes in {1, CORES}:
            result = json.loads(self.peer(job.preset, file, *args, processes=processes).output)
            yield Speed(result["sentences_per_second"], result["peak_mib"], "processes" if processes > 1 else "threads")

    def compare(self, work: str, mflop: float, ours: list[Speed], theirs: list[Speed]) -> None:
        a, b = (max(speeds, key=lambda speed: speed.rate) for speeds in (ours, theirs))
        share = f"{a.rate * mflop / 1e3 / self.peak:.0%}" if mflop else ""
        rates = [f"{s.rate:,.0f}/s, {s.layout}" for s in (a, b)]
        row(work, *rates, f"{a.rate / b.rate:.2f}", share, f"{a.mib:,.0f} / {b.mib:,.0f}")

    def part_train(self) -> None:
        for job in self.jobs:
            ours, theirs, file = [], list[Speed](), self.file(job.corpus)
            for _ in range(self.rounds):
                for ranks in {1, CORES}:
                    timing, result = self.train(self.shards(file), job.preset, job.steps, ranks, CORES // ranks)
                    ours.append(
                        Speed(result["sentences"] / timing.seconds, timing.mib, "ranks" if ranks > 1 else "threads")
                    )
                theirs += self.peer_speed(job, file, "--steps", job.peer_steps)
            self.compare(f"Train `{job.preset}`, {job.name}", job.train_mflop, ours, theirs)

    def part_predict(self) -> None:
        for job in self.jobs:
            self.train(self.shards(self.file(job.corpus)), job.preset, 2, 1, CORES)
            file = self.file(job.corpus, job.predictions, seed=2)
            ours, theirs = [], list[Speed]()
            count = json.loads(relix("inspect", self.shards(file), "--json").output)["splits"]["train"]["examples"]
            for _ in range(self.rounds):
                timing = relix("predict", self.work / "run", file, "--level", "sentence")
                ours.append(Speed(count / timing.seconds, timing.mib, "threads"))
                theirs += self.peer_speed(
                    job, self.file(job.corpus), "--infer", "--batch", 512, "--steps", job.peer_steps // 4
                )
            self.compare(f"Predict `{job.preset}`, {job.name}", job.predict_mflop, ours, theirs)

    def part_presets(self) -> None:
        """Those that have no peer, against themselves in fp32."""
        conll = DATA / "conll04" / "train.json.xz"
        files = {"pcnn-att": self.file("nyt")} | dict.fromkeys(["tagger", "pairs", "joint"] * conll.exists(), conll)
        for preset, file in files.items():
            speeds = []
            for precision in ("auto", "fp32"):
                timing, result = self.train(self.shards(file), f"{preset} --precision {precision}", 200, 1, CORES)
                speeds.append([Speed(result["sentences"] / timing.seconds, timing.mib, precision)])
            self.compare(f"Train `{preset}`", 0, *speeds)

    def step_seconds(self, *runs: tuple[Path, str, int, int, int]) -> list[float]:
        tries = [[float(self.train(*run)[1]["seconds"]) for run in runs] for _ in range(self.rounds)]
        return [min(seconds) for seconds in zip(*tries)]

    def part_scaling(self) -> None:
        for job in TIMING:
            run = self.shards(self.file(job.corpus)), job.preset, job.steps // 3
            one, threads, ranks = (
                1e3 * s / run[2] for s in self.step_seconds((*run, 1, 1), (*run, 1, 2), (*run, 2, 1))
            )
            for name, two in (("threads", threads), ("ranks", ranks)):
                row(f"A step of `{job.preset}`, 2 {name}", f"{two:.1f} ms", f"{one:.1f} ms on 1", f"{one / two:.2f}")

    def vocabulary_shards(self, size: int) -> Path:
        """Sentences of 36 words in which every word occurs at least twice, in random order."""
        path, words = self.work / f"vocabulary-{size}.jsonl", [f"w{i % size}" for i in range(2_600_000)]
        random.Random(1).shuffle(words)
        with path.open("w") as out:
            for at in range(0, len(words) - 36, 36):
                ends = {"h": {"pos": [3, 5]}, "t": {"pos": [20, 22]}}
                print(json.dumps({"token": words[at : at + 36], "relation": f"r{at % 41}", **ends}), file=out)
        return self.shards(path)

    def part_vocabulary(self) -> None:
        runs = [(self.vocabulary_shards(size), "enriched", 200, 1, CORES) for size in (1_300_000, 50_000)]
        large, small = (1e3 * seconds / 200 for seconds in self.step_seconds(*runs))
        row("A step with 1.3M words", f"{large:.1f} ms", f"{small:.1f} ms with 50,000", f"{small / large:.2f}")

    def part_semeval(self) -> None:
        if not DATA.is_dir():
            return
        train, dev, test = (DATA / "semeval" / f"{split}.json.xz" for split in ("train", "dev", "test"))
        files = ["--dev", dev, "--test", test, "--vectors", DATA / "vectors" / "sentences-300.txt.xz"]
        data, run, tries = self.work / "semeval", self.work / "semeval-run", []
        for _ in range(self.rounds):
            shutil.rmtree(run, ignore_errors=True)
            importing = relix("import", "--train", train, *files, "--out", data, "--force")
            tries.append(importing.seconds + relix("train", data, "--preset", "fast", "--out", run).seconds)
        layouts = self.peer_speed(REAL[0], train, "--steps", REAL[0].peer_steps)
        processes = CORES if max(layouts, key=lambda speed: speed.rate).layout == "processes" else 1
        peer = self.peer("enriched", train, *files, processes=processes)
        scores = json.loads((run / "result.json").read_text())["test"], json.loads(peer.output)
        times = [f"{s:.1f} s, macro F1 {score['macro_f1']:.3f}" for s, score in zip((min(tries), peer.seconds), scores)]
        row("SemEval from files: `fast`, against the paper's recipe", *times, f"{peer.seconds / min(tries):.1f}")

        one = self.work / "one.json"
        one.write_text(relix("dump", data, "--split", "test").output.partition("\n")[0])
        starts = sorted(relix("predict", run, one).seconds for _ in range(21))
        row("Predict one sentence from process start, median", f"{1e3 * starts[10]:.0f} ms")


def row(*cells: str, width: int = 6) -> None:
    print("| " + " | ".join([*cells, *[""] * (width - len(cells))]) + " |", flush=True)


def main(kind: type[Bench] = Bench, description: str | None = __doc__) -> None:
    """Runs the methods of that class whose names start with part_."""
    parts: dict[str, Callable[[Bench], None]] = {
        name.removeprefix("part_"): part for name, part in vars(kind).items() if name.startswith("part_")
    }
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--corpora", nargs="+", help="train and predict only on these, such as tacred nyt long")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--avx2", action="store_true", help="hold relix and the peer to AVX2")
    parser.add_argument("--peer-python", default=os.environ.get("RELIX_PEER_PYTHON", sys.executable))
    parser.add_argument("--work", type=Path, help="keep the corpora in this folder, and reuse them")
    args = parser.parse_args()
    if args.avx2:
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2")
    with tempfile.TemporaryDirectory() as scratch:
        work = args.work or Path(scratch)
        work.mkdir(exist_ok=True)
        bench = kind(work, args.peer_python, args.rounds)
        bench.jobs = [job for job in bench.jobs if not args.corpora or job.corpus in args.corpora]
        names = [
            line.partition(":")[2].strip()
            for line in Path("/proc/cpuinfo").read_text().splitlines()
            if line.startswith("model name")
        ]
        print(f"{CORES} cores of {names[0] if names else os.uname().machine}; fp32 peak {bench.peak:.0f} GFLOP/s\n")
        row("Work", "relix", "Against", "Ratio", "Of fp32 peak", "Peak MiB, relix / peer")
        row(*["---"] * 6)
        for name in args.only:
            parts[name](bench)


if __name__ == "__main__":
    main()
