"""The relix commands in the README and the docs run as written, on the generated corpus."""

import csv
import gzip
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness import MPIRUN, RELIX, ROOT, json_lines, relix
from package import ENVIRONMENT, needs_plain_build

# A command is `relix`, alone, under mpirun or in a pipe. Those that need a download have tests of their own.
COMMAND = re.compile(r"(mpirun .*)?relix (?!annotate|embed)")
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ["data", "training", "models", "prediction", "scores", "cluster", "reports"]),
]
PLACEHOLDERS = {"FILE|DATA": "data", "[FILE]": "new.jsonl", "DATA": "data", "RUN": "new-run", "MODEL": "run"}
SMALL = "--hidden 8 --attention-size 8 --path-size 8 --capsules 2 --epochs 1 --threads 1"


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    return [line for block in blocks for line in block.replace("\\\n", " ").splitlines() if COMMAND.match(line)]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the docs speak of, and a `relix` that trains small models."""
    folder = tmp_path_factory.mktemp("desk")
    relix("demo", "--out", folder, "--sentences", 300)
    for split in ("train", "dev", "test", "new"):
        records = json_lines((folder / f"{split if split != 'new' else 'test'}-plain.jsonl").read_text())
        for suffix in ("json", "jsonl"):
            shutil.copy(folder / f"{split if split != 'new' else 'test'}-plain.jsonl", folder / f"{split}.{suffix}")
        with (folder / f"{split}.csv").open("w", newline="") as out:
            rows = [
                [r.get("text") or " ".join(r["token"]), r["h"]["name"], r["t"]["name"], r["relation"]] for r in records
            ]
            csv.writer(out).writerows([["sentence", "head", "tail", "relation"], *rows])
    (folder / "answers.txt").write_text("".join(record["relation"] + "\n" for record in records))
    (folder / "pcnn-att.txt").write_text("1.0 0.1\n0.8 0.2\n0.5 0.4\n")
    (folder / "vectors.txt").write_text("the 0.1 0.2 0.3\nin 0.3 0.2 0.1\n")
    (folder / "glove.txt.gz").write_bytes(gzip.compress((folder / "vectors.txt").read_bytes()))

    (folder / "bin").mkdir()
    program = shlex.quote(str(RELIX))
    scripts = {
        "relix": f'[ "$1" != train ] || set -- "$@" {SMALL}\nexec {program} "$@"',
        "mpirun": f'exec {shutil.which("mpirun")} {" ".join(MPIRUN[1:3])} "$@"',
    }
    for name, body in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / "bin" / name).chmod(0o755)

    relix(
        "import",
        "--train",
        "train.jsonl",
        "--test",
        "test.jsonl",
        "--vectors",
        "vectors.txt",
        "--out",
        "data",
        cwd=folder,
    )
    for run, seeds in (("run", []), ("runs/five", ["--seeds", "1-3"])):
        relix("train", "data", "--preset", "fast", "--level", "bag", *SMALL.split(), *seeds, "--out", run, cwd=folder)
    for seed in (1, 2, 3):
        shutil.copytree(folder / "runs/five" / f"seed-{seed}", folder / f"run-{seed}")
    shutil.copytree(folder / "run", folder / "runs/baseline")
    return folder


@needs_plain_build
@pytest.mark.parametrize("page", PAGES)
def test_commands_run(desk, tmp_path, page):
    folder = shutil.copytree(desk, tmp_path / "desk")
    environment = {**os.environ, **ENVIRONMENT, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    assert commands(page)
    for line in commands(page):
        for placeholder, name in PLACEHOLDERS.items():
            line = line.replace(placeholder, name)
        for out in re.findall(r"--out (\S+)", line):
            shutil.rmtree(folder / out, ignore_errors=True)
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{line}\n{done.stderr}"
