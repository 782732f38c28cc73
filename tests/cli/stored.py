"""The stored fixtures, and the answers that they gave when they were written."""

import json

import pytest

from harness import ROOT, json_lines, relix

STORED = ROOT / "tests" / "fixtures" / "models-1"
PARTS = ROOT / "tests" / "fixtures" / "parts-1"
SECOND = ROOT / "tests" / "fixtures" / "models-2"
SCORES = json.loads((STORED / "scores.json").read_text())
CASES = json_lines((PARTS / "answers.jsonl").read_text())


def alike(found, wanted):
    """The same but for rounding, and for keys that were added since."""
    if isinstance(wanted, dict):
        return all(key in found and alike(found[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(alike, found, wanted))
    return found == pytest.approx(wanted, abs=1e-5)


def assert_same_answers(case, *options, folder=PARTS):
    output = relix(*case["command"].split(), *options, cwd=folder).stdout
    assert alike([json.loads(output)] if "--json" in case["command"] else json_lines(output), case["output"]), output
