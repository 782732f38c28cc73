"""The number of ranks changes the speed and nothing else, and a mistake is reported once."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from harness import BUILD, MPIRUN, RELIX, relix, unlike_ranks
from runs import (
    BUCKETS,
    distance,
    few_sentences,
    log,
    make_data,
    messages,
    model_bytes,
    result,
    the_message,
    train,
    train_args,
    weights,
)

EXACT = ["--precision", "fp32"]  # in int16 a gradient's rounding depends on which sentences a rank has


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("bags"), train=170, dev=5, test=7, bag_size=few_sentences)


def as_hosts(each, tcp=False):
    """An environment in which each so many ranks count as a host."""
    return os.environ | {"RELIX_RANKS_PER_HOST": str(each)} | ({"OMPI_MCA_btl": "tcp,self"} if tcp else {})


@pytest.mark.parametrize(("ranks", "each", "tcp"), [(2, 2, False), (3, 1, True), (4, 2, False), (5, 2, False)])
def test_collectives(ranks, each, tcp):
    words = [*MPIRUN, "-np", str(ranks), BUILD / "tests" / "test_group"]
    done = subprocess.run(words, capture_output=True, timeout=120, env=as_hosts(each, tcp))
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize(("preset", "tolerance"), [("enriched", 1e-4), ("fast", 1e-3), ("capsule", 1e-3)])
def test_layouts_agree_and_each_repeats_exactly(data, tmp_path, preset, tolerance):
    layouts = {"one": (1, 1), "two": (2, 1), "three": (3, 1), "again": (3, 1), "threads": (None, 2)}
    for name, (ranks, threads) in layouts.items():
        train(data, tmp_path / name, "--preset", preset, "--steps", 10, "--threads", threads, *EXACT, ranks=ranks)
        assert distance(weights(tmp_path / name), weights(tmp_path / "one")) < tolerance
    assert model_bytes(tmp_path / "again") == model_bytes(tmp_path / "three")


@pytest.mark.parametrize("preset", ["fast", "capsule"])
def test_first_gradients_agree_and_clipping_follows_their_sum(data, tmp_path, preset):
    def step(name, rate, clip, ranks=None):
        options = ["--optimiser", "sgd", "--learning-rate", rate, "--clip", clip, "--steps", 1, "--log-every", 1]
        options += ["--wide", 0] if preset == "fast" else []  # the wide part is fitted apart from the steps
        train(data, tmp_path / name, "--preset", preset, *options, *EXACT, ranks=ranks)
        return weights(tmp_path / name)

    start = step("start", 0, 0)

    def gradient(name, clip, ranks):
        return [(before - after) / 1000 for before, after in zip(start, step(name, 1000, clip, ranks))]

    alone = gradient("alone", 0, None)
    assert distance(gradient("two", 0, 2), alone) < 1e-5
    half = log(tmp_path / "alone", "step")[0]["norm"] / 2
    assert distance(gradient("clipped", half, 3), [g / 2 for g in alone]) < 1e-4


@pytest.mark.parametrize("preset", ["enriched", "capsule"])
def test_replicas_stay_identical_on_unlike_ranks(data, tmp_path, preset, monkeypatch):
    """Each checkpoint compares the replicas, and a difference fails the run."""
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    args = train_args(data, tmp_path, "--preset", preset, "--epochs", 3)
    done = unlike_ranks(args, [*args, "--kernels", "portable", "--threads", 2])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("preset", ["fast", "capsule"])
def test_buckets_that_leave_during_the_backward_pass_make_the_same_step(data, tmp_path, preset):
    def moved(name, *options, **how):
        train(data, tmp_path / name, "--preset", preset, *BUCKETS, "--steps", 2, *options, **how)
        return np.array(weights(tmp_path / name))

    start = moved("start", "--learning-rate", 0)
    alone = moved("alone") - start
    together = moved("together", ranks=2)
    assert distance(together - start, alone) < 1e-4
    assert (moved("apart", "--exchange", "fp32", ranks=2, env=as_hosts(1, tcp=True)) == together).all()
    assert 1e-4 < distance(moved("bf16", "--threads", 2, ranks=4, env=as_hosts(2)) - start, alone) < 1e-2
    sent = {name: result(tmp_path / name)["step_cost"] for name in ["together", "apart"]}
    assert sent["apart"]["calls"] > 2 * sent["together"]["calls"]  # only TCP's messages are cut


def test_hosts_send_half_the_bytes_keep_their_share_of_adam_and_resume_exactly(data, tmp_path):
    options = ["--preset", "fast", *BUCKETS, "--optimiser", "adam", "--learning-rate", 0.01]
    train(data, tmp_path / "alone", *options, "--steps", 1)
    train(data, tmp_path / "whole", *options, "--steps", 4, ranks=4, env=as_hosts(1))
    for steps in (2, 4):
        train(data, tmp_path / "parts", *options, "--steps", steps, ranks=4, env=as_hosts(1))
    assert model_bytes(tmp_path / "parts") == model_bytes(tmp_path / "whole")
    alone, four = (result(tmp_path / name)["step_cost"] for name in ["alone", "whole"])
    assert four["optimiser_bytes"] == pytest.approx(alone["optimiser_bytes"] / 4, rel=0.01)
    assert four["bytes_sent"] == pytest.approx(2 * 3 / 4 * 2 * four["dense_floats"], rel=0.02)


def test_no_example_is_dropped_or_repeated(tmp_path):
    for bags, batches in [(10, [4, 4, 2]), (2, [2])]:
        data = make_data(tmp_path / str(bags), train=bags, dev=5, test=0, bag_size=lambda _: 2)
        run = tmp_path / f"run-{bags}"
        train(data, run, "--preset", "capsule", "--batch-size", 4, "--epochs", 2, "--log-every", 1, ranks=4)
        assert [line["batch"] for line in log(run, "step")] == 2 * batches
        assert (result(run)["sentences"], result(run)["dev"]["bags"]) == (4 * bags, 5)


def test_a_missing_folder_is_reported_once(tmp_path):
    assert str(tmp_path / "absent") in the_message(train(tmp_path / "absent", tmp_path / "run", ranks=4, status=2))
    assert not (tmp_path / "run").exists()


def test_a_misspelt_option_is_reported_once(data, tmp_path):
    assert "did you mean --dropout?" in the_message(train(data, tmp_path, "--droput", 0.5, ranks=3, status=2))
    assert "did you mean 'train'?" in the_message(relix("trian", ranks=3, status=2))


def test_every_rank_fails(tmp_path):
    script = '"$0" "$@"; echo "exit $?"'
    words = [*MPIRUN, "-np", 3, "sh", "-c", script, RELIX, *train_args(tmp_path / "absent", tmp_path / "run")]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["exit 2"] * 3


def test_a_rank_that_cannot_read_the_data_is_named(data, tmp_path):
    done = unlike_ranks(train_args(data, tmp_path / "run"), train_args(tmp_path / "absent", tmp_path / "run"))
    assert done.returncode == 2 and "rank 1 on" in the_message(done) and "absent" in the_message(done)


def test_a_rank_with_other_data_is_named(data, tmp_path):
    done = unlike_ranks(train_args(data, tmp_path / "run"), train_args(make_data(tmp_path), tmp_path / "run"))
    assert done.returncode == 2 and "rank 1 on" in the_message(done) and "differ" in the_message(done)


@pytest.mark.parametrize("split", ["train", "dev"])
def test_one_ranks_damaged_shard_stops_all(data, tmp_path, split):
    copy = shutil.copytree(data, tmp_path / "copy")
    shard = next(copy.glob(f"{split}*.zst"))
    shard.write_bytes(bytes(byte ^ (i % 50 == 49) for i, byte in enumerate(shard.read_bytes())))
    first, second = (data, copy) if split == "train" else (copy, data)  # so little dev is all the first rank's
    done = unlike_ranks(train_args(first, tmp_path / "run"), train_args(second, tmp_path / "run"))
    assert done.returncode == 2 and str(shard) in the_message(done)


def test_a_damaged_model_is_reported_once(data, tmp_path):
    train(data, tmp_path / "first", "--steps", 1)
    (tmp_path / "short").write_bytes(model_bytes(tmp_path / "first")[:-10])
    assert "short" in the_message(train(data, tmp_path / "run", "--init", tmp_path / "short", ranks=3, status=2))


def test_only_the_first_rank_needs_the_run_folder(data, tmp_path):
    for steps in [3, 6]:
        done = unlike_ranks(*(train_args(data, tmp_path / name, "--steps", steps) for name in ["run", "unseen"]))
        assert done.returncode == 0, done.stderr
    assert "Resuming" in done.stderr and not (tmp_path / "unseen").exists()


def test_other_commands_run_once(data, tmp_path):
    assert relix("dump", data, ranks=3).stdout == relix("dump", data).stdout
    assert relix("--version", ranks=2).stdout.count("relix") == 1
    assert relix("train", "--help", ranks=2).stdout.count("Usage") == 1
    (tmp_path / "bad.jsonl").write_text('{"token": ["a"], "h": {"pos": [0, 1]}, "t": {"pos": [5,')
    done = relix("import", "--train", tmp_path / "bad.jsonl", "--out", tmp_path / "data", ranks=3, status=2)
    assert "bad.jsonl" in the_message(done)


def test_verbose_gives_the_source_line(tmp_path):
    assert ".c:" in train(tmp_path / "absent", tmp_path / "run", "--verbose", status=2).stderr
    assert ".c:" not in train(tmp_path / "absent", tmp_path / "run", status=2).stderr


def test_doctor_divides_the_cores_and_times_the_ranks():
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    cores = len(os.sched_getaffinity(0))
    alone, two = (json.loads(relix("doctor", "--json", ranks=n, env=environment).stdout) for n in [None, 2])
    assert (alone["launcher"], alone["allreduce"], alone["ranks"][0]["threads"]) == (None, None, cores)
    assert [rank["threads"] for rank in two["ranks"]] == [max(cores // 2, 1)] * 2
    assert two["hosts"] == 1 and two["allreduce"]["seconds"] > 0 and "MPI" in two["mpi"]
    assert (two["transport"], two["local_locks"], two["lost_ucx"]) == ("shared memory", False, False)


# A UCX that was built without threads, and a file system whose locks exclude nobody else.
BAD_SITE = """
struct answer { unsigned long fields; int thread_level; };
signed char ucp_lib_query(struct answer *answer) { return answer->thread_level = 1, 0; }
int flock(int file, int operation) { return 0; }
"""


def test_doctor_names_tcp_and_warns_of_a_lost_ucx_and_of_local_locks(tmp_path):
    shim = tmp_path / "site.so"
    words = ["cc", "-shared", "-fPIC", "-o", shim, "-x", "c", "-"]
    subprocess.run(words, input=BAD_SITE, text=True, check=True)
    site = {"LD_PRELOAD": str(shim), "OMPI_MCA_pml": "ob1", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    done = relix("doctor", "--floats", 1000, ranks=2, env=as_hosts(1, tcp=True) | site, cwd=tmp_path)
    assert "transport  TCP, through ob1" in done.stdout and os.listdir(tmp_path) == [shim.name]
    assert done.stderr.count("UCX is built without threads") == done.stderr.count("hold on one host only") == 1


def test_doctor_projects_a_run_by_the_documented_model(data, tmp_path):
    assert "no timed steps" in the_message(relix("doctor", tmp_path, status=2))
    train(data, tmp_path, "--preset", "fast", "--steps", 2)
    assert "Projected, not measured" in relix("doctor", tmp_path).stdout
    cost = {"slowest": 6.4, "update": 0.64, "packing": 0.01, "units": 128, "dense_floats": 6e6}
    (tmp_path / "result.json").write_text(json.dumps({"step_cost": cost}))
    found = json.loads(relix("doctor", tmp_path, "--json").stdout)["projection"]["100 Gbit/s"]
    wire, calls = 2 * 63 / 64 * 12e6 / 12e9, 2 * (5 + 2) * 2e-6 * (1 + 62 / 4)
    assert found["64"]["speed_up"] == pytest.approx(7.05 / (0.1 + 0.01 + 2 * 0.01 + wire + calls))
    larger = json.loads(relix("doctor", tmp_path, "--json", "--batch-size", 256).stdout)["projection"]["100 Gbit/s"]
    assert larger["64"]["step_seconds"] == pytest.approx(found["64"]["step_seconds"] + 0.1)
    assert found["256"]["speed_up"] < found["128"]["speed_up"] * 1.05  # half of them have no sentence


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_idle_cores_are_pointed_out(data, tmp_path):
    core = str(min(os.sched_getaffinity(0)))
    words = [*MPIRUN, "-np", 1, "taskset", "-c", core, RELIX, *train_args(data, tmp_path, "--steps", 1)]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120)
    assert "--bind-to none" in done.stderr and messages(done.stderr) == []
