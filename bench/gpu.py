#!/usr/bin/env python3
"""Check relix on this machine's GPU, and time it beside PyTorch, in under eight minutes.

    bench/gpu.py                          everything, on a build with -DRELIX_CUDA=ON
    bench/gpu.py --only check speed       some parts
    bench/gpu.py --simulator build/tests/simulator    a rehearsal with tiny sizes, which needs no GPU

It needs no network; bench/gpu_pack.py packs it for a machine that has no relix. It goes on past a failure, prints
each result as a row of Markdown, and keeps the rows and every command's output in --out. It exits 1 if a check
fails or a target is missed. Its Python needs pytest, NumPy and safetensors, and the peers need PyTorch for CUDA
and transformers.
"""

import argparse
import itertools
import json
import lzma
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpu_pack import BUILD, DATA, ENCODER, GIDS, ROOT, SEMEVAL, UNIT_TESTS, packed_settings

PEER = ROOT / "bench" / "pytorch"
PRECISIONS = ("fp32", "bf16")
SENTENCES, COPIES = 60_000, 8  # the most that the peer reads; how often evaluation has them
SECONDS = {"check": 110, "scores": 110, "speed": 240}  # what one part leaves over goes to the next
TINY = ["--hidden", 8, "--word-size", 8]


@dataclass(frozen=True)
class Race:
    model: str  # a preset, or "encoder"
    corpus: str
    batch: int
    steps: int  # for relix, whose reading and first graphs count against it; 0 for evaluation
    peer_steps: int
    target: float  # in bf16


RACES = [
    Race("enriched", "tacred", 50, 2000, 200, 2),
    Race("capsule", "nyt", 128, 400, 40, 3),
    Race("encoder", "semeval", 32, 600, 150, 2),
    Race("enriched", "tacred", 1024, 400, 40, 2),
    Race("enriched", "tacred", 1024, 0, 40, 2),
]
# The GPU may lose this much against the CPU, which is the spread between seeds. The encoder would take too long
# there, so it is held against PyTorch's score.
SCORES = [("fast", "semeval", "macro_f1"), ("capsule", "gids", "auc"), ("encoder", "semeval", "macro_f1")]
MARGIN, ENCODER_SCORE = 0.03, 0.853

Outcome = tuple[str, str, bool | None]  # relix's figure, what it is held against, and whether that is met
Job = tuple[str, Callable[[], Outcome]]


def cuda(precision: str) -> list[str]:
    return ["--device", "cuda", "--precision", precision]


class Bench:
    def __init__(self, work: Path, args: argparse.Namespace) -> None:
        self.work, self.out, self.python, self.rehearsal = work, args.out, args.peer_python, bool(args.simulator)
        self.environment = os.environ | packed_settings()
        if args.simulator:
            folders = [str(args.simulator.resolve()), self.environment.get("LD_LIBRARY_PATH", "")]
            self.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        self.deadline, self.misses = time.monotonic(), 0
        self.numbers, self.printing, self.importing = itertools.count(1), threading.Lock(), threading.Lock()

    def run(self, *command: object, peer: bool = False) -> str:
        """The command's standard output. It is ended, with its children, when the part's time is up."""
        words, log = list(map(str, command)), self.out / f"{next(self.numbers):03}.log"
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError("no time was left")
        environment = (os.environ if peer else self.environment) | {"HF_HUB_OFFLINE": "1"}
        with log.open("w") as file:
            print(shlex.join(words), file=file, flush=True)
            with subprocess.Popen(
                words, stdout=subprocess.PIPE, stderr=file, env=environment, text=True, start_new_session=True
            ) as process:
                try:
                    output = process.communicate(timeout=seconds)[0]
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    raise TimeoutError(f"the time ran out; see {log.name}") from None
            file.write(output)
        if process.returncode:
            raise RuntimeError(f"exit {process.returncode}; see {log.name}")
        return output

    def relix(self, *args: object) -> str:
        return self.run(BUILD / "relix", *args)

    def row(self, *cells: str) -> None:
        line = f"| {' | '.join(cells)} |"
        with self.printing, (self.out / "results.md").open("a") as file:
            print(line, file=file)
            print(line, flush=True)

    def attempt(self, job: Job) -> None:
        name, action = job
        try:
            ours, against, met = action()
        except Exception as error:  # whatever it is, the other jobs still run
            ours, against, met = f"failed: {error}", "", False
        self.misses += met is False
        self.row(name, ours, against, {True: "met", False: "MISSED", None: ""}[met])

    def source(self, corpus: str) -> Path:
        """The training file of a corpus, which is made on first use."""
        file = self.work / f"{corpus}.json"
        if file.exists():
            return file
        if corpus in ("tacred", "nyt"):
            self.run(sys.executable, "-B", PEER / "make_corpus.py", corpus, 40 if self.rehearsal else SENTENCES, file)
            return file
        return self.real_file({"semeval": SEMEVAL, "gids": GIDS}[corpus]["train"])

    def real_file(self, name: str) -> Path:
        if not self.rehearsal:
            return DATA / name
        short = self.work / name.replace("/", "-").removesuffix(".xz")
        text = lzma.decompress((DATA / name).read_bytes())
        is_array = short.suffix == ".json"
        short.write_bytes(
            json.dumps(json.loads(text)[:12]).encode() if is_array else b"\n".join(text.split(b"\n")[:12])
        )
        return short

    def data(self, corpus: str) -> Path:
        folder = self.work / corpus
        with self.importing:
            if not folder.exists():
                real = {"semeval": SEMEVAL, "gids": GIDS}.get(corpus)
                test = ["--test", self.real_file(real["test"])] if real else []
                self.relix("import", "--train", self.source(corpus), *test, "--dev-fraction", 0, "--out", folder)
        return folder

    def train(self, model: str, corpus: str, *options: object) -> tuple[Path, dict[str, Any]]:
        run = self.work / f"run-{next(self.numbers)}"
        chosen = ["--encoder", ENCODER] if model == "encoder" else ["--preset", model, *(TINY * self.rehearsal)]
        tiny = ["--steps", 1, "--batch-size", 2] * self.rehearsal
        self.relix("train", self.data(corpus), "--out", run, *chosen, *options, *tiny, "--progress", "lines")
        return run, json.loads((run / "result.json").read_text())

    def doctor(self, precision: str) -> Outcome:
        found = json.loads(self.relix("doctor", *cuda(precision), "--json"))
        return f"differs by {found['gpu_step']['difference']:.1e} on {found['ranks'][0]['gpu']}", "the CPU", True

    def passes(self, *command: object) -> Outcome:
        self.run(*command)
        return "passed", "", True

    def check(self) -> Iterator[Job]:
        for precision in PRECISIONS:
            yield f"`doctor`, {precision}", partial(self.doctor, precision)
        for name in UNIT_TESTS:
            yield f"`{name} --gpu`", partial(self.passes, BUILD / "tests" / name, "--gpu")
        pytest = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/cli/test_gpu.py"]
        groups = {
            "Ten steps of each preset against the CPU's": "ten_steps",
            "The same with tags, many labels, vectors and encoders": "so_do",
            "Several ranks": "ranks_agree or cpu_rank or seeds",
        }
        groups["Stored models, threads, resuming, Python"] = f"not ({' or '.join(groups.values())})"
        for name, tests in groups.items():
            base = f"--basetemp={self.work / f'pytest-{next(self.numbers)}'}"
            yield name, partial(self.passes, *pytest, base, "-k", f"real and ({tests})")

    def score(self, model: str, corpus: str, key: str) -> Outcome:
        def of(*place: str) -> float:
            return float(self.train(model, corpus, *place)[1]["test"][key])

        ours = [of(*cuda(precision)) for precision in PRECISIONS]
        theirs, whose = (ENCODER_SCORE, "PyTorch") if model == "encoder" else (of("--device", "cpu"), "the CPU")
        met = None if self.rehearsal else min(ours) >= theirs - MARGIN
        return f"{ours[0]:.3f} in fp32, {ours[1]:.3f} in bf16", f"{theirs:.3f}, {whose}", met

    def scores(self) -> Iterator[Job]:
        for model, corpus, key in SCORES:
            yield f"`{model}` on {corpus}: test {key}", partial(self.score, model, corpus, key)

    def evaluation_rate(self, race: Race, precision: str) -> float:
        """From the difference between a large split and a small one, which leaves out the start of CUDA."""
        small, large = self.data(race.corpus), self.work / "large"
        if not large.exists():
            self.relix("import", "--train", *[self.source(race.corpus)] * COPIES, "--dev-fraction", 0, "--out", large)
        model, seconds, counts = self.train(race.model, race.corpus, "--steps", 1)[0], [], []
        for data in (small, large):
            began = time.perf_counter()
            found = json.loads(self.relix("eval", model, data, "--split", "train", "--json", *cuda(precision)))
            seconds.append(time.perf_counter() - began)
            counts.append(float(found["examples"]))
        return (counts[1] - counts[0]) / (seconds[1] - seconds[0])

    def peer_rate(self, race: Race, precision: str) -> float:
        script = (
            [PEER / "transformer.py", self.relix("fetch", ENCODER).strip()]
            if race.model == "encoder"
            else [PEER / "run.py", race.model]
        )
        sizes = ["--batch", race.batch, "--steps", race.peer_steps, "--device", "cuda"]
        flags = ["--bf16"] * (precision == "bf16") + ["--infer"] * (not race.steps)
        chosen = ["--batch", 2, "--steps", 1] if self.rehearsal else sizes
        output = self.run(self.python, "-B", *script, self.source(race.corpus), *chosen, *flags, peer=True)
        return float(json.loads(output)["sentences_per_second"])

    def race(self, race: Race, precision: str) -> Outcome:
        if race.steps:
            options = ["--batch-size", race.batch, "--steps", race.steps, "--epochs", 1000, *cuda(precision)]
            ours = self.train(race.model, race.corpus, *options)[1]["sentences_per_second"]
        else:
            ours = self.evaluation_rate(race, precision)
        try:
            theirs = self.peer_rate(race, precision)
        except (RuntimeError, OSError) as error:
            return f"{ours:,.0f}/s", f"PyTorch failed: {error}", False
        if precision == "fp32" or self.rehearsal:
            return f"{ours:,.0f}/s", f"{theirs:,.0f}/s: {ours / theirs:.2f} times", None
        return (
            f"{ours:,.0f}/s",
            f"{theirs:,.0f}/s: {ours / theirs:.2f} times, of {race.target}",
            ours >= race.target * theirs,
        )

    def speed(self) -> Iterator[Job]:
        for precision, race in itertools.product(reversed(PRECISIONS), RACES):
            work = f"training, batch {race.batch:,}" if race.steps else "evaluation"
            yield f"`{race.model}` {work}, {precision}", partial(self.race, race, precision)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(SECONDS), default=list(SECONDS))
    parser.add_argument(
        "--out", type=Path, default=Path(time.strftime("gpu-results-%Y%m%d-%H%M%S")), help="a new folder"
    )
    parser.add_argument("--peer-python", default=os.environ.get("RELIX_PEER_PYTHON", sys.executable))
    parser.add_argument("--simulator", type=Path, metavar="FOLDER", help="rehearse on it, with the peers on the CPU")
    args = parser.parse_args()
    if args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty")
    args.out.mkdir(parents=True, exist_ok=True)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), args)
        bench.row("Work", "relix", "Against", "Verdict")
        bench.row(*["---"] * 4)
        for name, jobs in (("check", bench.check), ("scores", bench.scores), ("speed", bench.speed)):
            bench.deadline += SECONDS[name] * (10 if args.simulator else 1)
            at_once = 1 if name == "speed" else max(len(os.sched_getaffinity(0)) // 2, 1)
            with ThreadPoolExecutor(at_once) as pool:
                list(pool.map(bench.attempt, jobs() if name in args.only else []))
    print(f"\nThis took {time.monotonic() - began:.0f} s. The results are in {args.out}.")
    sys.exit(bench.misses > 0)


if __name__ == "__main__":
    main()
