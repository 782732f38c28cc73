"""bench/tables.py prints what its runs scored."""

import subprocess
import sys

from harness import RELIX, ROOT
from runs import SMALL, make_data, read_json, result


def test_each_row_is_a_run_with_its_own_switch(tmp_path):
    data, out = make_data(tmp_path, train=50), tmp_path / "runs"
    flags = ["--tables", "ablations", "--seeds", "1-2", "--relix", RELIX, "--", *SMALL, "--steps", 2]
    command = [sys.executable, ROOT / "bench" / "tables.py", data, "--out", out, *flags]
    table = subprocess.check_output(list(map(str, command)), text=True).splitlines()
    run = out / "capsule-capsules-0"
    assert read_json(run / "seed-2" / "config.json")["capsules"] == 0
    mean = sum(result(run / f"seed-{seed}")["test"]["auc"] for seed in (1, 2)) / 2
    assert table[4].startswith("| no capsules | auc |") and f"| {mean:.3f} ± " in table[4]
