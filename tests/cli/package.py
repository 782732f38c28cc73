"""What the tests of the Python package share: importing it from the build, and small runs to use it on."""

import csv
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from harness import BUILD, SANITIZED, json_lines, relix

needs_plain_build = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")

sys.path.insert(0, str(BUILD / "python"))
ENVIRONMENT = {**os.environ, "RELIX_PYTHON": sys.executable}
TINY = ["--hidden", 16, "--word-size", 16, "--threads", 1]
RUNS = {
    "sentence": ["--preset", "fast", "--epochs", 3, "--batch-size", 50],
    "short": ["--preset", "fast", "--epochs", 1, "--batch-size", 100],
    "bag": ["--preset", "fast", "--epochs", 3, "--batch-size", 25, "--level", "bag"],
    "short-bag": ["--preset", "fast", "--epochs", 1, "--batch-size", 50, "--level", "bag"],
    "ensemble": ["--preset", "fast", "--epochs", 2, "--batch-size", 50, "--seeds", "1-3"],
}
_scratch = tempfile.TemporaryDirectory(prefix="relix-tests-")


def load(path, **options):
    import relix as package

    return package.load(path, **options)


@cache
def corpus():
    """The folder of the demo corpus, with its plain text imported as `data`."""
    folder = Path(_scratch.name)
    relix("demo", "--out", folder, "--sentences", 2000)
    splits = [word for split in ("train", "dev", "test") for word in (f"--{split}", folder / f"{split}-plain.jsonl")]
    relix("import", *splits, "--out", folder / "data")
    return folder


@cache
def trained(name):
    relix("train", corpus() / "data", "--out", corpus() / name, *TINY, *RUNS[name])
    return corpus() / name


def held_out():
    return json_lines((corpus() / "test-plain.jsonl").read_text())


def report(out, *arguments, status=0):
    """The folder that was written or, after the expected failure, the message."""
    done = relix("report", *arguments, "--out", out, env=ENVIRONMENT, status=status)
    return done.stderr if status else out


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
