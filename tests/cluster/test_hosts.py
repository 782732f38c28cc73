"""Two hosts with a real network between them, and a disk that really fills."""

import json
import os
import signal
import subprocess
import time

import pytest

from harness import BUILD, RELIX
from hosts import two_hosts
from runs import BUCKETS, Job, make_data, model_bytes, ranks_below, snapshot, the_message, train, train_args, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
OPTIONS = ["--epochs", 40, "--log-every", 1, "--progress", "none"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"))


@pytest.fixture
def hosts():
    with two_hosts() as both:
        yield both


def test_doctor_sees_both_hosts(hosts):
    found = json.loads(subprocess.check_output(hosts.command(RELIX, "doctor", "--json"), timeout=60))
    assert [rank["host"] for rank in found["ranks"]] == ["host1", "host2"] and found["hosts"] == 2
    assert (found["transport"], found["local_locks"]) == ("TCP", False)


@pytest.mark.parametrize("each", [1, 2])
def test_collectives_between_hosts(hosts, each, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    hosts.set_ranks(each)
    subprocess.run(hosts.command(BUILD / "tests" / "test_group", "unused"), check=True, timeout=60)


@pytest.mark.parametrize(("preset", "threads"), [("fast", 1), ("fast", 2), ("capsule", 1)])
def test_overlapping_the_exchange_changes_no_bit(data, hosts, tmp_path, preset, threads):
    options = ["--preset", preset, "--steps", 3, *BUCKETS, "--exchange", "fp32", "--threads", threads]
    subprocess.run(hosts.command(RELIX, *train_args(data, tmp_path / "apart", *options)), check=True, timeout=60)
    train(data, tmp_path / "together", *options, ranks=2)
    assert model_bytes(tmp_path / "apart") == model_bytes(tmp_path / "together")


def test_a_cut_link_ends_the_job_and_the_same_command_resumes(data, hosts, tmp_path):
    keepalive = {"time": "1", "intvl": "1", "probes": "5"}
    environment = os.environ | {
        f"{family}_MCA_oob_tcp_keepalive_{key}": value
        for key, value in keepalive.items()
        for family in ["OMPI", "PRTE"]
    }
    run = tmp_path / "run"
    words = hosts.command(RELIX, *train_args(data, run, *OPTIONS, "--watchdog", 10))
    with Job(words, env=environment) as job:
        job.reach(run, 30)
        # TCP probes only an idle connection, so the launcher's last message must be acknowledged first.
        job.signal_rank(0, signal.SIGSTOP)
        time.sleep(0.5)
        hosts.set_link("down")
        job.signal_rank(0, signal.SIGCONT)
        done = job.finish(seconds=60)
    assert done.returncode not in (0, 75)
    assert "rank 1 on host2 has not answered" in done.stderr
    wait_for(lambda: not any(map(ranks_below, hosts.processes())), "the cut-off rank to end", pause=0.1)
    hosts.end_processes()

    hosts.set_link("up")
    with Job(words) as job:
        done = job.finish()
    assert done.returncode == 0 and "Resuming" in done.stderr
    train(data, tmp_path / "unbroken", *OPTIONS, ranks=2, env=os.environ | {"RELIX_RANKS_PER_HOST": "1"})
    assert model_bytes(run) == model_bytes(tmp_path / "unbroken")


def test_a_disk_that_never_answers_ends_the_job(data, tmp_path):
    train(data, tmp_path, *OPTIONS, "--steps", 1)
    os.mkfifo(tmp_path / "checkpoints" / "step-000000021.safetensors.partial")  # opening it waits for a reader
    message = the_message(train(data, tmp_path, *OPTIONS, "--watchdog", 1, ranks=2, status=1, timeout=60))
    assert "rank 0 on" in message and "no progress for 20 s" in message


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk_loses_nothing(data, small_disk, tmp_path):
    run = small_disk / "run"
    train(data, run, *OPTIONS, "--steps", 30, ranks=2)
    kept = snapshot(run / "checkpoints"), model_bytes(run)
    for room in [0, 16384]:
        (small_disk / "filler").write_bytes(b"")
        free = os.statvfs(small_disk)
        (small_disk / "filler").write_bytes(bytes(free.f_bavail * free.f_bsize - room))
        assert "No space left" in the_message(train(data, run, *OPTIONS, ranks=2, status=1))
        assert (snapshot(run / "checkpoints"), model_bytes(run)) == kept
    (small_disk / "filler").unlink()
    train(data, run, *OPTIONS, ranks=2)
    train(data, tmp_path / "unbroken", *OPTIONS, ranks=2)
    assert model_bytes(run) == model_bytes(tmp_path / "unbroken")
