"""Small corpora, small models, and training jobs that a test can watch and interrupt."""

import array
import contextlib
import json
import math
import os
import random
import signal
import subprocess
import time
from pathlib import Path

from harness import command, json_lines, relix, write_lines

# After a rank fails, mpirun otherwise sleeps for seconds between the signals that it sends.
os.environ.setdefault("OMPI_MCA_odls_base_sigkill_timeout", "0")
# Ranks that spin while they wait take the cores from those that they wait for, when other tests run too.
os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "1")

CUES = {"born_in": "born", "works_for": "joined", "owns": "bought", "NA": "saw"}
SMALL = ["--word-size", 12, "--batch-size", 16, "--threads", 1]
# A model refuses a size that it lacks. These are by the preset's first word; any other has just --hidden.
SIZES = {"capsule": ["--hidden", 8, "--capsules", 4], "pcnn": [], "enriched": ["--hidden", 8, "--attention-size", 8]}
# Matrices that fill several buckets and leave during the backward pass, and a rate at which a lost row would show.
BUCKETS = ["--hidden", 128, "--word-size", 64, "--optimiser", "sgd", "--learning-rate", 2, "--precision", "fp32"]


def records(count, seed, cues=CUES, bag_size=None, noise=0.1, names=20):
    """Sentences whose relation shows in one word, but for some noise. With `bag_size`, `count` bags."""
    rng = random.Random(seed)

    def filler():
        return [f"w{rng.randrange(40)}" for _ in range(rng.randrange(4))]

    for number in range(count):
        relation = rng.choice(list(cues))
        for _ in range(bag_size(rng) if bag_size else 1):
            cue = rng.choice(list(cues.values())) if rng.random() < noise else cues[relation]
            before, between = filler(), [*filler(), cue]
            head, tail = len(before), len(before) + 1 + len(between)
            tokens = [*before, f"n{rng.randrange(names)}", *between, f"n{rng.randrange(names)}", *filler()]
            record = {"token": tokens, "h": {"pos": [head, head + 1]}, "t": {"pos": [tail, tail + 1]}}
            if bag_size:
                record["h"]["id"], record["t"]["id"] = f"h{seed}-{number}", f"t{seed}-{number}"
            yield record | {"relation": relation}


def make_data(folder, train=330, dev=60, test=60, seed=0, **kind):
    folder.mkdir(exist_ok=True)
    flags = ["--dev-fraction", 0] if not dev else []
    for offset, (split, count) in enumerate({"train": train, "dev": dev, "test": test}.items()):
        if count:
            flags += [f"--{split}", write_lines(folder / f"{split}.jsonl", records(count, 3 * seed + offset, **kind))]
    relix("import", *flags, "--out", folder / "data")
    return folder / "data"


def few_sentences(rng):
    return rng.choice([1, 1, 2, 3, 7])


def train_args(data, run, *options):
    preset = options[options.index("--preset") + 1] if "--preset" in options else ""
    return ["train", data, "--out", run, *SMALL, *SIZES.get(preset.split("-")[0], ["--hidden", 8]), *options]


def train(data, run, *options, **how):
    return relix(*train_args(data, run, *options), **how)


def read_json(path):
    return json.loads(path.read_text())


def result(run):
    return read_json(run / "result.json")


def log(run, event):
    return [line for line in json_lines((run / "log.jsonl").read_text()) if line["event"] == event]


def model_bytes(run):
    return (run / "model.safetensors").read_bytes()


def checkpoints(run):
    return sorted((run / "checkpoints").glob("*.safetensors"))


def snapshot(run):
    """All that a refused command must leave as it was."""
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file() and path.name != "relix.lock"}


def floats(path):
    """Every fp32 tensor of a safetensors file, end to end."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    spans = sorted(
        entry["data_offsets"] for entry in json.loads(content[8:start]).values() if entry.get("dtype") == "F32"
    )
    return array.array("f", b"".join(content[start + first : start + end] for first, end in spans))


def weights(run):
    return floats(run / "model.safetensors")


def distance(a, b):
    """Relative L2 distance."""
    return math.dist(a, b) / math.hypot(*b)


def assert_trains_like_any_model(data, folder, options, *new_input):
    """Ranks change only the rounding, a resumed run is the unbroken one, and an ensemble takes its members' mean."""
    train(data, folder / "two", *options, "--steps", 6, ranks=2)
    train(data, folder / "all", *options, "--steps", 6, "--seeds", "1-2")
    for steps in (3, 6):
        train(data, folder / "one", *options, "--steps", steps, "--seed", 1)
    assert model_bytes(folder / "one") == model_bytes(folder / "all" / "seed-1")
    assert distance(weights(folder / "two"), weights(folder / "one")) < 1e-3
    first, second, both = (
        json_lines(relix("predict", folder / run, *new_input, "--scores").stdout)[0]["scores"]
        for run in ("all/seed-1", "all/seed-2", "all")
    )
    assert first != second
    assert all(math.isclose(score, (first[label] + second[label]) / 2, abs_tol=1e-6) for label, score in both.items())


def messages(stderr):
    return [line for line in stderr.splitlines() if line.startswith("relix: ")]


def the_message(done):
    (message,) = messages(done.stderr)
    return message


def wait_for(condition, what, seconds=60, pause=0.001):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


def last_logged_step(run):
    with contextlib.suppress(FileNotFoundError, IndexError):
        return json.loads((run / "log.jsonl").read_text().split("\n")[-2])["step"]
    return 0


def family(pid):
    """The process and its descendants."""
    members = [pid]
    for member in members:
        for thread in Path(f"/proc/{member}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                members += map(int, thread.read_text().split())
    return members


def ranks_below(pid):
    """The process ids of the relix processes, by rank."""
    found = {}
    for member in family(pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{member}/comm").read_text() == "relix\n":
                entries = Path(f"/proc/{member}/environ").read_bytes().split(b"\0")
                found[int(dict(e.partition(b"=")[::2] for e in entries).get(b"OMPI_COMM_WORLD_RANK", 0))] = member
    return found


class Job:
    """A command in the background. Leaving the `with` block ends whatever is left of it."""

    def __init__(self, words, **options):
        # A file, since a launcher's helper on a cut-off host would hold a pipe open.
        self.stderr = open(os.memfd_create("stderr"), "a+")  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": self.stderr}
        self.process = subprocess.Popen(list(map(str, words)), **streams, **options)

    @classmethod
    def train(cls, data, run, *options, ranks=None):
        return cls(command(*train_args(data, run, "--log-every", 1, "--progress", "none", *options), ranks=ranks))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for pid in family(self.process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.process.wait()
        self.stderr.close()

    def wait_until(self, condition, what):
        wait_for(lambda: condition() or self.process.poll() is not None, what)
        assert self.process.poll() is None, f"ended before {what}:\n{self.finish().stderr}"

    def reach(self, run, step):
        self.wait_until(lambda: last_logged_step(run) >= step, f"step {step}")

    def signal_rank(self, rank, number):
        os.kill(ranks_below(self.process.pid)[rank], number)

    def finish(self, seconds=60):
        status = self.process.wait(seconds)
        self.stderr.seek(0)
        return subprocess.CompletedProcess(self.process.args, status, "", self.stderr.read())
