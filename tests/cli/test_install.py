"""What is installed works without the checkout: the command, the C library, and the Python package."""

import json
import shutil
import subprocess
import sys

import pytest

from corpora import code_blocks
from harness import BUILD, MPIRUN, ROOT, json_lines, relix
from package import ENVIRONMENT, TINY, corpus, needs_plain_build, trained

pytestmark = needs_plain_build
RECORD = {"text": "Ada Lovelace was born in London.", "h": "Ada Lovelace", "t": "London"}


def run(*words, cwd=None, **variables):
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=ENVIRONMENT | variables,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wanted():
    return json_lines(relix("predict", trained("short"), "--scores", stdin=json.dumps(RECORD)).stdout)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place, and then moved to another."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_nothing_installed_leads_back_to_the_checkout(prefix):
    for file in (path for path in prefix.rglob("*") if path.is_file()):
        assert file.resolve().is_relative_to(prefix)
        binary = file.read_bytes().startswith(b"\x7fELF")
        assert str(ROOT) not in (run("readelf", "-d", file) if binary else file.read_text())


def test_the_installed_command_trains_on_two_ranks_and_reports(prefix, tmp_path):
    command = prefix / "bin" / "relix"
    run(*MPIRUN, "-np", 2, command, "train", corpus() / "data", "--out", "run", *TINY, "--steps", 5, cwd=tmp_path)
    assert json.loads((tmp_path / "run" / "result.json").read_text())["ranks"] == 2
    (tmp_path / "relix.py").write_text("raise SystemExit('a file of the user was run')")
    run(command, "report", "run", "--data", corpus() / "data", "--out", "report", cwd=tmp_path)
    assert "<svg" in (tmp_path / "report" / "index.html").read_text()


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="pkg-config is not installed")
def test_the_example_builds_with_pkg_config(prefix, tmp_path):
    """By the lines of docs/api.md, in a home that has it installed."""
    (tmp_path / ".local").mkdir()
    (tmp_path / ".local" / "lib").symlink_to(next(prefix.rglob("relix.pc")).parents[1])
    (tmp_path / ".local" / "include").symlink_to(prefix / "include")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (lines,) = (block for block in code_blocks("docs/api.md", "sh") if "pkg-config" in block)
    strict = 'cc() { command "${CC:-cc}" -std=c99 -Wall -Wpedantic -Werror "$@"; }\n'
    run("bash", "-ec", strict + lines, cwd=tmp_path, HOME=str(tmp_path))
    assert json_lines(run(tmp_path / "predict", trained("short"))) == wanted()


def test_the_example_builds_with_cmake(prefix, tmp_path):
    source = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    run("cmake", "-S", source, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert json_lines(run(tmp_path / "build" / "predict", trained("short"))) == wanted()


def test_the_installed_package_finds_the_installed_command(prefix, tmp_path):
    script = (
        f"import relix; print(relix.load({str(trained('short'))!r}).evaluate({str(corpus() / 'data')!r})['examples'])"
    )
    assert run(sys.executable, "-c", script, PYTHONPATH=str(next(prefix.glob("lib*/relix/python")))) == "300\n"


def test_the_debian_package_has_the_command_and_names_what_it_needs(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("relix_*.deb")
    assert "./usr/bin/relix\n" in run("dpkg-deb", "--contents", package)
    needs = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in needs for name in ("libjson-c", "libopenmpi", "openmpi-bin", "python3-matplotlib"))
