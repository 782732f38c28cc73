"""launch/train.sbatch under a real Slurm, which this module starts on the loopback interface."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import RELIX, ROOT
from runs import SMALL, Job, last_logged_step, make_data, messages, model_bytes, result, train, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("slurmctld"), reason="needs root and Slurm")

CONFIGURATION = """
ClusterName=relix
SlurmctldHost=localhost
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket,cred_expire=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def slurm(*words):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home, ports=[free_port(), free_port()]))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        patch.setenv("RELIX", str(RELIX))
        patch.setenv("OMPI_MCA_btl_tcp_if_include", "lo")

        def start(*words):
            stack.enter_context(Job(words))

        slurm("mungekey", "--create", "--keyfile", home / "munge.key")
        files = [f"--{name}-file={home}/munge.{name}" for name in ["key", "pid", "seed", "log"]]
        start("munged", "--foreground", f"--socket={home}/munge.socket", *files)
        wait_for((home / "munge.socket").exists, "munged")
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_for(lambda: slurm("sinfo", "-h", "-o", "%T") == "idle", "the node", pause=0.5)
        yield
        slurm("scancel", "--partition", "all")
        wait_for(lambda: not slurm("squeue", "-h"), "the last job", pause=0.5)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"))


def submit(folder, slurm_options, data, *options):
    script = ROOT / "launch" / "train.sbatch"
    output = ["--chdir", folder, "--output", folder / "out"]
    return slurm(
        "sbatch",
        "--parsable",
        *output,
        *slurm_options,
        script,
        data,
        folder / "my run",
        *SMALL,
        "--hidden",
        8,
        *options,
    )


def field(job, name):
    return re.search(rf"\b{name}=(\S+)", slurm("scontrol", "show", "job", job))[1]


def wait_until_running(job, restarts):
    def running():
        assert field(job, "JobState") in ("PENDING", "RUNNING", "COMPLETING")
        return field(job, "JobState") == "RUNNING" and int(field(job, "Restarts")) == restarts

    wait_for(running, f"start number {restarts + 1}", seconds=180, pause=0.2)


def wait_until_ended(job):
    wait_for(lambda: not slurm("squeue", "-h", "-j", job), "the job's end", seconds=180, pause=0.2)
    return field(job, "JobState")


def test_the_script_survives_a_requeue_and_its_time_limit(data, tmp_path):
    """The job is held still for most of its minute, so that the test neither races nor burns cores."""
    run, options = tmp_path / "my run", ["--epochs", 30, "--log-every", 1, "--checkpoint-every", 1e-9]
    job = submit(tmp_path, ["--ntasks", 2, "--time", 1], data, *options)
    wait_for(lambda: last_logged_step(run) > 3, "the first steps")
    slurm("scontrol", "requeue", job)
    wait_for(lambda: "stopped by SIGTERM" in (tmp_path / "out").read_text(), "a checkpoint", pause=0.05)

    step = last_logged_step(run)
    wait_until_running(job, 1)
    wait_for(lambda: last_logged_step(run) > step, "further steps")
    slurm("scancel", "--signal", "STOP", f"{job}.{current_step(job)}")
    wait_for(lambda: field(job, "RunTime") >= "00:00:48", "most of the minute", pause=0.5)
    slurm("scancel", "--signal", "CONT", f"{job}.{current_step(job)}")

    wait_until_running(job, 2)
    assert wait_until_ended(job) == "COMPLETED"
    first, second = messages((tmp_path / "out").read_text())
    assert "SIGTERM" in first and "--max-time" in second
    train(data, tmp_path / "unbroken", "--epochs", 30, ranks=2)
    assert result(run)["ranks"] == 2 and model_bytes(run) == model_bytes(tmp_path / "unbroken")


def current_step(job):
    return re.search(rf"^{job}\.(\d+)$", slurm("squeue", "-h", "--steps", "-j", job, "-o", "%i"), re.MULTILINE)[1]


def test_a_cancelled_or_failed_job_is_not_requeued(data, tmp_path):
    job = submit(tmp_path, ["--ntasks", 2], data, "--epochs", 10000)
    wait_for(lambda: last_logged_step(tmp_path / "my run") > 0, "the first epoch")
    slurm("scancel", job)
    assert wait_until_ended(job) == "CANCELLED"
    job = submit(tmp_path, ["--ntasks", 2], data, "--epochs", 3)
    assert wait_until_ended(job) == "FAILED" and field(job, "ExitCode") == "2:0"


def test_an_array_combines_to_the_result_of_one_job(data, tmp_path):
    wait_until_ended(submit(tmp_path, ["--array", "1-3"], data, "--epochs", 3))
    assert wait_until_ended(submit(tmp_path, ["--ntasks", 2], data, "--epochs", 3, "--seeds", "1-3")) == "COMPLETED"
    assert (tmp_path / "out").read_text().count("finished already") == 3
    train(data, tmp_path / "together", "--epochs", 3, "--seeds", "1-3", ranks=2)
    assert result(tmp_path / "my run")["ensemble"] == result(tmp_path / "together")["ensemble"]


def test_tasks_that_mpi_cannot_join_are_refused(data, tmp_path):
    words = ["srun", "--mpi=none", "--ntasks", "2", RELIX, "train", data, "--out", tmp_path / "run"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and not (tmp_path / "run").exists()
    assert len(messages(done.stderr)) == 1 and "--mpi=pmix" in done.stderr
