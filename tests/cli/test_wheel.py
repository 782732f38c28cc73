"""The wheel, in an environment of its own. tests/packaging/run.sh tries it in a root that has nothing else."""

import os
import re
import site
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT
from package import needs_plain_build

pytestmark = needs_plain_build
# What the manylinux standard lets a wheel take from the system.
EVERYWHERE = r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|z|gcc_s|stdc\+\+))\.so.*"


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It borrows the wheel's dependencies from the tests' environment, and mpirun from the wheel's tools."""
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT / "packaging" / "wheel.sh", folder)
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    (wheel,) = folder.glob("relix-*-py3-none-manylinux*.whl")
    run(sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "--no-deps", wheel)
    (next(folder.glob("lib/*/site-packages")) / "tests.pth").write_text(site.getsitepackages()[0])
    return folder


def test_it_holds_its_libraries(environment):
    (package,) = environment.glob("lib/*/site-packages/relix")
    assert (package / "py.typed").exists()
    for binary in ("bin/relix", "libbinding.so"):
        loaded = [Path(path) for path in re.findall(r"=> (\S+)", run("ldd", package / binary))]
        outside = [path.name for path in loaded if not path.is_relative_to(environment)]
        assert outside and all(re.fullmatch(EVERYWHERE, name) for name in outside), outside


def test_it_does_the_main_job_under_the_mpirun_of_pypi(environment, tmp_path):
    path = f"{environment / 'bin'}:{BUILD / 'wheel-tools' / 'bin'}:{os.environ['PATH']}"
    run(ROOT / "tests" / "packaging" / "job.sh", cwd=tmp_path, env=os.environ | {"PATH": path})


def test_it_trains_from_python_with_no_launcher(environment, tmp_path):
    run(environment / "bin" / "relix", "demo", "--out", tmp_path, "--sentences", "100", env={})
    script = (
        "import relix; print(relix.train('train.jsonl', preset='fast', hidden=8, steps=2, threads=2).scores['steps'])"
    )
    assert run(environment / "bin" / "python", "-c", script, cwd=tmp_path, env={"PATH": ""}) == "2\n"
