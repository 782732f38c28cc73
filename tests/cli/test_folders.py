"""A job loses no work in its folder, whatever the file system, the shell or another job does."""

import os
import shutil
import signal
import subprocess

import pytest

from corpora import dump, inspect, record, write
from harness import RELIX, ROOT, command, relix
from runs import Job, checkpoints, make_data, snapshot, the_message, train, wait_for

FAILING_LISTING = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
int scandir(const char *path, void *list, void *filter, void *order) {
    static int calls;
    if (strstr(path, "checkpoints") && ++calls >= atoi(getenv("FAIL_FROM"))) return errno = ESTALE, -1;
    return ((__typeof__(scandir) *)dlsym(RTLD_NEXT, "scandir"))(path, list, filter, order);
}
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"), train=60, dev=0, test=0)


def test_checkpoints_that_cannot_be_listed_are_not_taken_for_none(data, tmp_path):
    run, shim = tmp_path / "run", tmp_path / "shim.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, write(tmp_path / "shim.c", FAILING_LISTING)], check=True)
    train(data, run, "--max-time", 1e-6, status=75)
    before = snapshot(run)
    for call in "12":
        env = os.environ | {"LD_PRELOAD": str(shim), "FAIL_FROM": call, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        assert "Stale file handle" in the_message(train(data, run, env=env, status=1))
        assert checkpoints(run) and snapshot(run) == before


@pytest.mark.parametrize("options", [[], ["--seeds", "1-2"]])
def test_a_job_whose_folder_was_replaced_leaves_the_new_one_alone(data, tmp_path, options):
    run = tmp_path / "run"
    with Job.train(data, run, "--epochs", 10000, *options) as old:
        old.reach(run / "seed-1" if options else run, 2)
        old.process.send_signal(signal.SIGSTOP)
        shutil.rmtree(run)
        train(data, run, "--epochs", 1, *options)
        before = snapshot(run)
        old.process.send_signal(signal.SIGCONT)
        done = old.finish()
    assert done.returncode == 1 and f"has lost {run}" in the_message(done)
    assert snapshot(run) == before


def test_an_import_locks_a_regular_file_and_notices_its_loss(tmp_path):
    data, first = tmp_path / "data", write(tmp_path / "first", [record(relation="old")])
    with subprocess.Popen(
        command("import", "--train", "-", "--out", data), stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as old:
        wait_for((data / "import.unfinished" / "rejected.jsonl.partial").exists, "the import")
        assert subprocess.run(["flock", "-n", data / "import.lock", "true"]).returncode == 1
        shutil.rmtree(data)
        relix("import", "--train", write(tmp_path / "second", [record(relation="new")]), "--out", data)
        old.communicate(first.read_bytes())
    assert old.returncode == 1
    assert [line["relation"] for line in dump(tmp_path)] == ["new"]
    assert not (data / "import.lock").exists()


@pytest.mark.parametrize("closed", [">&- 2>&-", "<&- >&- 2>&-", "2>&-"])
def test_closed_standard_streams_let_no_message_into_a_file(tmp_path, closed):
    files = (
        write(tmp_path / "a", 30 * [record()] + [record(tail="Oslo")]),
        write(tmp_path / "b", [record(relation="x")]),
    )
    script = f'exec "$0" import --train "$1" --test "$2" --out "$3" {closed}'
    subprocess.run(["sh", "-c", script, RELIX, *files, tmp_path / "data"], check=True)
    assert inspect(tmp_path)["splits"]["train"]["rejected"] == 1
    assert len((tmp_path / "data" / "rejected.jsonl").read_text().splitlines()) == 1


def test_a_command_typed_into_the_shell_of_srun_runs_alone(data, tmp_path):
    task = os.environ | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_NTASKS": "4"}
    assert "--mpi=pmix" in the_message(train(data, tmp_path, "--steps", 1, env=task, status=2))
    assert "1 rank x" in train(data, tmp_path, "--steps", 1, env=task | {"SLURM_PTY_PORT": "1"}).stderr


@pytest.mark.parametrize(("given", "passed"), [({}, []), ({"SLURM_CPUS_PER_TASK": "8"}, ["--cpus-per-task=8"])])
def test_the_batch_script_limits_cores_only_if_the_job_does(tmp_path, given, passed):
    for name, body in {"srun": 'echo pmix "$@"', "squeue": "echo none"}.items():
        write(tmp_path / name, f"#!/bin/sh\n{body}\n").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "1"} | given
    words = subprocess.check_output([ROOT / "launch" / "train.sbatch", "data", "run"], env=env, text=True).split()
    assert [word for word in words if "cpus" in word] == passed
