"""The relix commands in the README and the docs run as written, on the generated corpus."""

import bz2
import csv
import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from corpora import code_blocks, mention_records, write
from extras import HAS_SPACY, SPACY_PYTHON, TORCH_PYTHON, needs_transformers, tiny_encoder
from harness import BUILD, MPIRUN, RELIX, ROOT, json_lines, relix
from package import ENVIRONMENT, needs_plain_build
from tiny_encoder import write_encoder

pytestmark = needs_plain_build

# A command is `relix`, alone, under mpirun, in a loop or in a pipe.
COMMAND = re.compile(r"(mpirun .*|for .*)?relix ")
PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ["data", "training", "models", "prediction", "scores", "cluster", "reports", "api", "encoders"]
    ),
]
PLACEHOLDERS = {"FILE|DATA": "data", "[FILE]": "new.jsonl", "DATA": "data", "RUN": "new-run", "MODEL": "run"}
SMALL = "--epochs 1 --threads 1"
C_PROGRAM = r"""
#include <relix.h>
#include <stdio.h>
#include <string.h>
#define fail(message) (puts(message), 1)
const char *records = "{\"text\": \"Ada left Rome\", \"h\": \"Ada\", \"t\": \"Rome\"}";
int main(void) { %s }
"""


def commands(page):
    blocks = code_blocks(page, "sh")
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
    write_encoder(folder / "all-MiniLM-L6-v2")  # a folder comes before a name, so nothing is downloaded
    (folder / "abstracts").mkdir()
    (folder / "abstracts" / "first.txt").write_text("Ada Byron lives in Bonn. She was born in Rome.")
    (folder / "answers.txt").write_text("".join(record["relation"] + "\n" for record in records))
    (folder / "pcnn-att.txt").write_text("1.0 0.1\n0.8 0.2\n0.5 0.4\n")
    (folder / "vectors.txt").write_text("the 0.1 0.2 0.3\nin 0.3 0.2 0.1\n")
    (folder / "glove.txt.gz").write_bytes(gzip.compress((folder / "vectors.txt").read_bytes()))

    (folder / "bin").mkdir()
    program = shlex.quote(str(RELIX))
    scripts = {
        "relix": f"""case $1 in
            train) set -- "$@" {SMALL};;
            annotate) RELIX_PYTHON={shlex.quote(SPACY_PYTHON)};;
            embed) RELIX_PYTHON={shlex.quote(TORCH_PYTHON)}; set -- "$@" --model encoder;;
            esac
            exec {program} "$@"
            """,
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


def run(words, folder, **variables):
    environment = {**os.environ, **ENVIRONMENT, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}", **variables}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{words[-1]}\n{done.stderr}"
    return done.stdout


def run_commands(page, folder):
    lines = [line for line in commands(page) if HAS_SPACY or "annotate" not in line]
    assert commands(page)
    for line in lines:
        for placeholder, name in PLACEHOLDERS.items():
            line = line.replace(placeholder, name)
        run(["rm", "-rf", *re.findall(r"--out (\S+)", line)], folder)
        run(["bash", "-e", "-o", "pipefail", "-c", line], folder)
    if lines != commands(page):
        pytest.skip("the lines with 'relix annotate' need spaCy; the others ran")


@pytest.mark.parametrize("page", PAGES)
def test_commands_run(desk, tmp_path, page):
    run_commands(page, shutil.copytree(desk, tmp_path / "desk"))


@pytest.fixture
def mentions_desk(desk, tmp_path):
    """The same, with records that list their mentions."""
    folder = shutil.copytree(desk, tmp_path / "desk")
    for seed, split in enumerate(("train", "dev", "test", "new")):
        for suffix in ("json", "jsonl"):
            write(folder / f"{split}.{suffix}", [r for r in mention_records(60, seed) if r["entities"]])
    relix("import", "--train", "train.json", "--test", "test.json", "--out", "data", "--force", cwd=folder)
    return folder


def test_the_pipelines_commands_run(mentions_desk):
    write(mentions_desk / "sentences.txt", "Mr gabeson went to faceköln\n")
    run_commands("docs/pipeline.md", mentions_desk)


@needs_transformers
def test_the_vectors_commands_run(mentions_desk):
    (mentions_desk / "encoder").symlink_to(tiny_encoder())
    write(mentions_desk / "enwiki_20180420_300d.txt.bz2", bz2.compress(b"2 2\nthe 1 2\nENTITY/Person 3 4\n"))
    run_commands("docs/vectors.md", mentions_desk)


def test_the_two_pairs_commands_run(mentions_desk):
    record = json_lines((mentions_desk / "new.json").read_text())[0]
    name = " ".join(record["tokens"][record["entities"][0]["start"] : record["entities"][0]["end"]])
    for path, content in {
        "knowledge graphs/entity2id.txt": f"1\n{name}\t0\n",
        "knowledge graphs/relation2id.txt": "1\nvisits\t0\n",
        "embeddings/dimension_2/transe/entity2vec.bin": bytes(8),
        "embeddings/dimension_2/transe/relation2vec.bin": bytes(8),
    }.items():
        (mentions_desk / "Freebase" / path).parent.mkdir(parents=True, exist_ok=True)
        write(mentions_desk / "Freebase" / path, content)
    run_commands("docs/two-pairs.md", mentions_desk)


def test_the_python_examples_run(desk, tmp_path):
    """With small models. test_python_text.py runs spaCy's."""
    small = "import functools, relix; relix.train = functools.partial(relix.train, preset='fast', hidden=8, steps=2)\n"
    blocks = [block for page in ("README.md", "docs/python.md") for block in code_blocks(page, "python")]
    program = small + "".join(block for block in blocks if "spacy" not in block)
    folder = shutil.copytree(desk, tmp_path / "desk")
    assert "relix.train" in blocks[0]
    run([sys.executable, "-c", program], folder, PYTHONPATH=str(BUILD / "python"))


def test_the_c_example_runs(tmp_path):
    (tmp_path / "run").symlink_to(ROOT / "tests" / "fixtures" / "parts-1" / "capsule-pairs.safetensors")
    (c,) = code_blocks("docs/api.md", "c")
    write(tmp_path / "main.c", C_PROGRAM % c)
    library = [f"-I{ROOT / 'model' / 'api'}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lrelix"]
    run([os.environ.get("CC", "cc"), "-Werror", "main.c", *library], tmp_path)
    assert json_lines(run(["./a.out"], tmp_path))[0]["scores"]
