#!/usr/bin/env python3
"""Time `relix import` beside the PyTorch peer's reader, and on a corpus ten times as large.

Run it with a Python that has PyTorch, or name one with --python. Prints one JSON object. relix is timed by the wall
clock from process start, files written and synced; the peer only while it reads and encodes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PEER = """
import sys, time
import data
start = time.perf_counter()
sentences = data.read(sys.argv[1])
encoder = data.Encoder(sentences, False, 2, set())
examples = [encoder(sentence) for sentence in sentences]
print(time.perf_counter() - start)
"""


def make_corpus(shape: str, sentences: int, path: Path) -> Path:
    subprocess.run([sys.executable, BENCH / "pytorch" / "make_corpus.py", shape, str(sentences), path], check=True)
    return path


def repeat(source: Path, sentences: int, path: Path) -> Path:
    """A larger NYT-shaped corpus, in which each copy of the source has entity ids of its own."""
    text = source.read_bytes()
    with path.open("wb") as out:
        for copy in range(sentences // text.count(b"\n")):
            out.write(text.replace(b'"id": "', b'"id": "%d-' % copy))
    return path


def measure(*command: Path | str) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} ended with status {child.returncode}")
    return seconds, usage.ru_maxrss / 1024


def time_relix(relix: Path, corpus: Path, *flags: str, train: bool = False) -> tuple[float, float, float]:
    """The import's seconds and memory and, if asked, the memory of 20 steps of training on it."""
    with tempfile.TemporaryDirectory(dir=corpus.parent) as folder:
        data, run = Path(folder) / "data", Path(folder) / "run"
        seconds, memory = measure(relix, "import", "--train", corpus, "--out", data, *flags)
        training = (
            measure(relix, "train", data, "--preset", "capsule", "--steps", "20", "--out", run)[1] if train else 0
        )
    return seconds, memory, training


def time_peer(python: str, corpus: Path) -> float:
    return float(subprocess.check_output([python, "-c", PEER, corpus], cwd=BENCH / "pytorch"))


def compare(args: argparse.Namespace, corpus: Path) -> dict[str, float]:
    rounds = range(args.rounds)
    peer = min(time_peer(args.python, corpus) for _ in rounds)
    relix = min(time_relix(args.relix, corpus)[0] for _ in rounds)
    one_thread = min(time_relix(args.relix, corpus, "--threads", "1")[0] for _ in rounds)
    return {
        "relix_sentences_per_second": round(args.sentences / relix),
        "peer_sentences_per_second": round(args.sentences / peer),
        "ratio": round(peer / relix, 2),
        "ratio_on_one_thread": round(peer / one_thread, 2),
    }


def scale(args: argparse.Namespace, source: Path) -> dict[str, object]:
    sizes = [args.large // 10, args.large]
    runs = [time_relix(args.relix, repeat(source, size, source.with_name("large.jsonl")), train=True) for size in sizes]
    return {
        "sentences": sizes,
        "seconds": [round(seconds, 2) for seconds, _, _ in runs],
        "peak_mib": [round(memory) for _, memory, _ in runs],
        "training_peak_mib": [round(memory) for _, _, memory in runs],
        "time_ratio": round(runs[1][0] / runs[0][0], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relix", type=Path, default=BENCH.parent / "build" / "relix")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the peer")
    parser.add_argument("--sentences", type=int, default=20_000, help="in each corpus that the peer reads")
    parser.add_argument("--rounds", type=int, default=3, help="the best counts; 0 leaves the peer out")
    parser.add_argument("--large", type=int, default=5_000_000, help="sentences, 1 kB of disk each; 0 leaves it out")
    args = parser.parse_args()
    if 0 < args.large < 10 * args.sentences:
        parser.error("--large must be at least ten times --sentences")
    result: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as folder:
        nyt = make_corpus("nyt", args.sentences, Path(folder) / "nyt.jsonl")
        if args.rounds:
            result["nyt"] = compare(args, nyt)
            result["tacred"] = compare(args, make_corpus("tacred", args.sentences, Path(folder) / "tacred.json"))
        if args.large:
            result["scaling"] = scale(args, nyt)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
