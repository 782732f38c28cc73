#!/usr/bin/env python3
"""Build the libFuzzer targets with clang, ASan and UBSan, and run them one after another.

Needs clang with libFuzzer and OpenMP (Debian: clang libclang-rt-dev libomp-dev), and build/relix, which makes the
seeds. What the targets find is kept in build-fuzz/corpus, and a failing input in build-fuzz/.
"""

import argparse
import gzip
import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-fuzz"
TARGETS = ["corpus", "vectors", "triples", "shards", "model", "checkpoint", "predict", "tokenizer"]
SHARDS = [
    f"{split}{part}" for split in ("train", "dev", "test") for part in ("", ".origin", ".rejected", ".rejected.origin")
] + ["strings", "vectors"]
VECTORS = b"lives 0.25 -0.5\n. . . 1e-3 2\n"
TINY = ["--epochs", "2", "--steps", "1", "--word-size", "2", "--hidden", "2", "--threads", "1"]
SMALL_MODELS = {
    "fast": [f"--{name}-size=1" for name in ("position", "pos", "ner", "type", "hops", "path", "attention")],
    "capsule": ["--position-size", "1", "--capsules", "2", "--capsule-size", "2"],
}
PREDICTORS = {
    "fast": "--hidden 2 --attention-size 2 --position-size 2",
    "pcnn-att": "--filters 2",
    "tagger": "--hidden 4 --character-size 2",
    "joint": "--hidden 4 --character-size 2 --head-size 4",
}


def run(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def relix(*arguments: str | Path) -> None:
    run(Path(os.environ.get("RELIX_BUILD", ROOT / "build")) / "relix", *arguments)


def documented_examples() -> list[bytes]:
    text = (ROOT / "docs" / "formats.md").read_text()
    blocks = re.findall(r"^### .*?```(\w+)\n(.*?)```", text, re.S | re.M)
    return [(("Ada Byron lives in Köln.\n" if kind == "brat" else "") + block).encode() for kind, block in blocks]


def make_data(work: Path) -> Path:
    """A DATA folder that has every kind of shard."""
    relix("demo", "--out", work, "--sentences", "20")
    unusable = json.dumps({"text": "a b", "h": "c", "t": "b", "relation": "founded"})
    splits: list[str | Path] = []
    for index, split in enumerate(("train", "dev", "test")):
        lines = (work / "train.jsonl").read_text().splitlines()[4 * index : 4 * index + 4]
        lone = lines[0].replace('"id":"E', '"other":"E')
        (work / split).write_text("\n".join([*lines, lone, unusable]) + "\n")
        splits += [f"--{split}", work / split]
    (work / "vectors").write_bytes(VECTORS)
    relix("import", *splits, "--vectors", work / "vectors", "--max-rejected", "1", "--out", work / "data")
    return work / "data"


def split_safetensors(path: Path) -> tuple[bytes, bytes]:
    whole = path.read_bytes()
    (length,) = struct.unpack_from("<Q", whole)
    return whole[8 : 8 + length], whole[8 + length :]


def train(work: Path, data: Path, preset: str) -> Path:
    relix("train", data, "--out", work / preset, "--preset", preset, *TINY, *SMALL_MODELS[preset])
    return work / preset


def train_predictors(work: Path) -> list[bytes]:
    """The runs of predict.c, whose taggers take each capital letter for a mention. Returns records for them."""
    lines = []
    for form in ("A in B", "B has A , C", "A A B B", "so it is", "C in B and A") * 8:
        tokens = form.split()
        entities = [{"type": word, "start": i, "end": i + 1} for i, word in enumerate(tokens) if word.isupper()]
        relations = [{"type": tokens[1], "head": 0, "tail": 1}] if entities else []
        lines.append(json.dumps({"tokens": tokens, "entities": entities, "relations": relations}))
    (work / "mentions.jsonl").write_text("\n".join(lines))
    relix("import", "--train", work / "mentions.jsonl", "--dev-fraction", "0", "--out", work / "mentions")
    tiny = ["--epochs", "15", "--word-size", "4", "--batch-size", "8", "--learning-rate", "0.05", "--threads", "1"]
    for preset, sizes in PREDICTORS.items():
        relix("train", work / "mentions", "--out", work / preset, "--preset", preset, *tiny, *sizes.split())
    text = ["A in B. B has A , C\n\nso it is\n", '{"id": 4, "text": "A in B"}', "A " * 300]
    return [record.encode() for record in [*lines[:2], *text]]


def seeds(target: str, work: Path, data: Path) -> list[bytes]:
    if target == "corpus":
        answer = b'{"id": 1, "relation": "a", "relations": ["a"], "scores": {"a": 0.5}, "h": {"pos": [0, 1]}}\n'
        python = b"{'token': ['it\\'s', \"b\\xe9\"], 'h': {'pos': (0, 1)}, 't': {'name': 'B'}, 'id': None}\n"
        examples = [*documented_examples(), (work / "train").read_bytes(), answer, python, b"1\tOther\t0.5\n"]
        return [*examples, b"id,text\n1,a b\n", gzip.compress(examples[0])]
    if target == "predict":
        records = [*train_predictors(work), (work / "train").read_bytes()[:2000], *documented_examples()]
        return [bytes([setup + 6 * (i % 5)]) + record for i, record in enumerate(records) for setup in range(6)]
    if target == "tokenizer":
        return [file.read_bytes() for file in sorted((ROOT / "tests" / "fixtures" / "tokenizers-1").iterdir())]
    if target == "vectors":
        return [VECTORS, b"2 2\r\n" + VECTORS, b"2 2\n" + 2 * (b"a " + struct.pack("<2f", 0.5, -1))]
    if target == "triples":
        return [
            b'Title\ntail;relation;head\n"a\xc2\xa0b";r;c\n',
            b"".join(b"e%d e%d r\n" % (i, i + 1) for i in range(9)),
        ]
    if target == "shards":
        files = [data / f"{name}.pb.zst" for name in SHARDS]
        contents = [*(run("zstd", "-dc", file) for file in files), (data / "manifest.json").read_bytes()]
        return [bytes([i]) + seed for i, seed in enumerate([*contents, files[0].read_bytes()])]
    # The targets end a header at a NUL, so that a mutation may change its length.
    if target == "model":
        models = [split_safetensors(train(work, data, preset) / "model.safetensors") for preset in SMALL_MODELS]
        return [bytes(8) + header + b"\0" + tensors for header, tensors in models]
    header, _ = split_safetensors(next(train(work, data, "capsule").glob("checkpoints/*.safetensors")))
    metadata = json.loads(header)["__metadata__"]
    named = {prefix + "output.weight": [2, 4] for prefix in ("", "first_moment/", "second_moment/")}
    seeds = []
    for version, shapes in {"1": {"weights": [1, 16], "optimiser": [1, 32]}, "2": named}.items():
        small, end = {"__metadata__": metadata | {"version": version}}, 0
        for name, (rows, cols) in shapes.items():
            small[name] = {"dtype": "F32", "shape": [rows, cols], "data_offsets": [end, end := end + 4 * rows * cols]}
        seeds.append(bytes(8) + json.dumps(small, separators=(",", ":")).encode() + bytes(1 + end))
    return seeds


def fuzz(target: str, seconds: int) -> None:
    corpus = BUILD / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        data = make_data(Path(folder))
        for index, seed in enumerate(seeds(target, Path(folder), data)):
            (corpus / f"seed-{index}").write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048"]
        command = [str(BUILD / f"fuzz_{target}"), str(corpus), f"-artifact_prefix={BUILD}/{target}-", *limits]
        subprocess.run(command, check=True, env=os.environ | {"RELIX_FUZZ_DATA": str(data)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    args = parser.parse_args()
    if not shutil.which("clang") or set(args.targets) - set(TARGETS):
        parser.error(f"clang is needed, and the targets are {', '.join(TARGETS)}")
    run("cmake", "-S", ROOT / "tests" / "fuzz", "-B", BUILD, "-DCMAKE_C_COMPILER=clang")
    for target in args.targets:
        subprocess.run(["cmake", "--build", BUILD, "--parallel", "2", "--target", f"fuzz_{target}"], check=True)
        fuzz(target, args.seconds)


if __name__ == "__main__":
    main()
