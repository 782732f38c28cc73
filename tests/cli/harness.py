"""Run the built relix as a user would, alone or under mpirun."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RELIX_BUILD", ROOT / "build")).resolve()
RELIX = BUILD / "relix"
REAL_DATA = Path(os.environ.get("RELIX_DATA", ROOT.parent / "shared" / "data"))
SANITIZED = "RELIX_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
os.environ.update(OMPI_MCA_oob_tcp_if_include="lo", OMPI_MCA_btl_tcp_if_include="lo")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # tests share the cores, so a waiting thread must not spin

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="RELIX_DATA holds no real data sets")


def command(*args, ranks=None):
    launcher = [*MPIRUN, "-np", str(ranks)] if ranks else []
    return [*launcher, str(RELIX), *map(str, args)]


def relix(*args, ranks=None, status=0, stdin="", timeout=300, **options):
    """The finished process, after checking its exit status. `stdin` is text or bytes."""
    given = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run(command(*args, ranks=ranks), input=given, capture_output=True, timeout=timeout, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, f"exit {done.returncode}, not {status}:\n{done.stderr}"
    return done


def unlike_ranks(*commands):
    """One mpirun whose ranks each have their own arguments."""
    words = [word for args in commands for word in [":", "-np", "1", RELIX, *args]][1:]
    return subprocess.run([*MPIRUN, *map(str, words)], capture_output=True, text=True, timeout=120)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
