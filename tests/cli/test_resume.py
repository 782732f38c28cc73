"""However a run is interrupted, the same command finishes it, with the same model."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import time

import pytest

from runs import (
    Job,
    checkpoints,
    distance,
    few_sentences,
    last_logged_step,
    log,
    make_data,
    model_bytes,
    ranks_below,
    read_json,
    result,
    snapshot,
    the_message,
    train,
    weights,
)

STEPS = 420
ADAM = ["--preset", "fast", "--epochs", 20]
ALWAYS = ["--checkpoint-every", 1e-9]
ENDLESS = ["--epochs", 10000]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"))


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    train(data, run, *ADAM, "--log-every", 1, ranks=2)
    assert result(run)["steps"] == STEPS
    return run


def assert_same_run(run, other):
    assert model_bytes(run) == model_bytes(other)
    for event, keys in {"step": ["step", "loss", "rate", "norm"], "epoch": ["step", "loss", "dev"]}.items():
        ours, theirs = ([[line[key] for key in keys] for line in log(folder, event)] for folder in [run, other])
        assert ours == theirs
    assert all(result(run)[key] == result(other)[key] for key in ["steps", "sentences", "dev", "test"])


def test_signals_stop_with_a_checkpoint(data, unbroken, tmp_path):
    for rank, number in [(None, signal.SIGUSR1), (1, signal.SIGTERM), (0, signal.SIGINT)]:
        with Job.train(data, tmp_path, *ADAM, *ALWAYS, ranks=2) as job:
            job.reach(tmp_path, last_logged_step(tmp_path) + 5)
            job.process.send_signal(number) if rank is None else job.signal_rank(rank, number)
            done = job.finish()
        assert done.returncode == 75
        assert f"stopped by {number.name} after step {last_logged_step(tmp_path)} of {STEPS}" in the_message(done)
    train(data, tmp_path, *ADAM, "--log-every", 1, ranks=2)
    assert_same_run(tmp_path, unbroken)


def test_kills(data, unbroken, tmp_path):
    rng, inside, most_files = random.Random(1), 0, 0
    for kill in range(10):
        with Job.train(data, tmp_path, *ADAM, *ALWAYS, ranks=2) as job:
            job.reach(tmp_path, last_logged_step(tmp_path) + rng.randrange(2, 10))
            ranks = ranks_below(job.process.pid)
            time.sleep(rng.random() * 0.003)
            for _ in range(2000 * (kill % 2)):  # every other kill aims at a write
                if any(name.endswith(".partial") for name in os.listdir(tmp_path / "checkpoints")):
                    break
            os.kill(ranks[0 if kill % 2 else rng.randrange(2)], signal.SIGKILL)
            assert job.finish().returncode not in (0, 75)
        inside += any((tmp_path / "checkpoints").glob("*.partial"))
        most_files = max(most_files, len(os.listdir(tmp_path / "checkpoints")))
    assert inside > 0
    assert most_files <= 5  # two, the best epoch of each, and one being written
    assert "damaged" not in train(data, tmp_path, *ADAM, "--log-every", 1, ranks=2).stderr
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize(
    "options", [["--preset", "enriched", "--length-pool", 3], ["--preset", "capsule", "--keep-negatives", 0.5]]
)
def test_steps_and_max_time_do_not_alter_the_run(tmp_path, options):
    data = make_data(tmp_path, train=100, bag_size=few_sentences)
    options = [*options, "--epochs", 6, "--log-every", 1]
    train(data, tmp_path / "whole", *options)
    epoch = result(tmp_path / "whole")["steps"] // 6
    for steps in [1, epoch, 2 * epoch + 1, 5 * epoch - 1]:
        train(data, tmp_path / "parts", *options, "--steps", steps)
        assert result(tmp_path / "parts")["steps"] == steps
        assert "--max-time" in the_message(train(data, tmp_path / "parts", *options, "--max-time", 1e-6, status=75))
    train(data, tmp_path / "parts", *options)
    assert_same_run(tmp_path / "parts", tmp_path / "whole")


@pytest.mark.parametrize(("preset", "tolerance"), [("enriched", 1e-4), ("fast", 1e-3)])
def test_resuming_on_other_ranks(data, tmp_path, preset, tolerance):
    train(data, tmp_path / "whole", "--preset", preset, "--steps", 10)
    for steps, ranks in [(3, 2), (7, 3), (10, None)]:
        train(data, tmp_path / "parts", "--preset", preset, "--steps", steps, ranks=ranks)
    assert distance(weights(tmp_path / "parts"), weights(tmp_path / "whole")) < tolerance


def test_a_finished_run_is_left_alone(data, unbroken):
    before = snapshot(unbroken)
    done = train(data, unbroken, *ADAM, "--threads", 2)
    assert "finished already" in done.stderr and "Scores on test" in done.stdout
    assert snapshot(unbroken) == before


@pytest.fixture(scope="module")
def begun(data, tmp_path_factory):
    """A run stopped at step 30, and the model that it has at step 40."""
    folder = tmp_path_factory.mktemp("begun")
    train(data, folder / "30", *ADAM, "--steps", 30)
    train(data, folder / "40", *ADAM, "--steps", 40)
    return folder / "30", model_bytes(folder / "40")


@pytest.fixture
def run(begun, tmp_path):
    return shutil.copytree(begun[0], tmp_path / "run")


def assert_resumes(data, run, begun):
    done = train(data, run, *ADAM, "--steps", 40)
    assert model_bytes(run) == begun[1]
    return done


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--dropout", 0.1], "--dropout 0.5, not 0.1"),
        (["--batch-size", 8], "--batch-size 16, not 8"),
        (["--epochs", 21], "--epochs 20, not 21"),
        (["--preset", "enriched"], "--preset fast, not enriched"),
        (["--encoder", "cnn"], "without --encoder"),
        (["--seed", 2], "--seed 1, not 2"),
        (["--seeds", "1-2"], "without --seeds"),
        (["--steps", 29], "30 steps"),
    ],
)
def test_other_options_are_refused_by_name(data, run, options, words):
    before = snapshot(run)
    assert words in the_message(train(data, run, *ADAM, *options, status=2))
    assert snapshot(run) == before


def test_other_data_is_refused_but_moved_data_is_not(data, run, begun, tmp_path):
    before = snapshot(run)
    assert "other data" in the_message(train(make_data(tmp_path, seed=1), run, *ADAM, ranks=2, status=2))
    assert snapshot(run) == before
    assert_resumes(shutil.copytree(data, tmp_path / "moved"), run, begun)


def test_an_option_that_a_later_release_added_has_its_default(data, run, begun):
    recipe = read_json(run / "recipe.json")
    del recipe["keep_negatives"], recipe["iterations"]
    (run / "recipe.json").write_text(json.dumps(recipe))
    assert "--iterations 3, not 2" in the_message(train(data, run, *ADAM, "--iterations", 2, status=2))
    assert_resumes(data, run, begun)


def test_a_run_resumes_by_its_saved_recipe_whatever_its_preset_says_now(data, tmp_path):
    """Options that only the first command gives stand for a preset's values in an earlier release."""
    earlier = ["--learning-rate", 0.003, "--no-entity-states", "--seed", 7, "--epochs", 2]
    train(data, tmp_path / "whole", "--preset", "fast", *earlier, "--steps", 4)
    train(data, tmp_path / "parts", "--preset", "fast", *earlier, "--steps", 2)
    assert "Training fast" in train(data, tmp_path / "parts", "--steps", 4).stderr
    assert model_bytes(tmp_path / "parts") == model_bytes(tmp_path / "whole")

    train(data, tmp_path / "failed", "--learning-rate", 1e30, "--clip", 0, status=1)
    train(data, tmp_path / "failed", "--steps", 4)  # a start that left no work binds nothing


@pytest.mark.parametrize("damage", [lambda b: b[:-10], lambda b: b[:-99] + b"x" + b[-98:], lambda b: b""])
def test_a_damaged_checkpoint_falls_back_on_the_one_before(data, run, begun, damage):
    newest = checkpoints(run)[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    done = assert_resumes(data, run, begun)
    assert f"damaged checkpoint: {newest}" in done.stderr and "after step 21" in done.stderr


def test_a_run_whose_checkpoints_are_all_damaged_is_not_restarted(data, run):
    for path in checkpoints(run):
        path.write_bytes(path.read_bytes()[:-1])
    before = snapshot(run)
    assert "every checkpoint" in the_message(train(data, run, *ADAM, status=2))
    assert snapshot(run) == before


def test_a_write_that_fails_loses_nothing(data, run, begun):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (checkpoints(run)[-1].stat().st_size // 2,) * 2)

    before = snapshot(run / "checkpoints")
    message = the_message(train(data, run, *ADAM, preexec_fn=limit_files, status=1))
    assert "cannot write" in message and "step-000000042" in message
    assert snapshot(run / "checkpoints") == before
    assert_resumes(data, run, begun)


def test_a_second_job_is_refused_until_the_first_dies(data, tmp_path):
    with Job.train(data, tmp_path, *ENDLESS) as job:
        job.reach(tmp_path, 1)
        assert f"in use by another job, process {job.process.pid}" in the_message(train(data, tmp_path, status=2))
        job.reach(tmp_path, last_logged_step(tmp_path) + 30)
    assert "Resuming" in train(data, tmp_path, *ENDLESS, "--max-time", 1e-6, status=75).stderr


@pytest.mark.parametrize("frozen", [0, 2])
def test_a_frozen_rank_ends_the_job_and_is_named(data, tmp_path, frozen):
    with Job.train(data, tmp_path, *ENDLESS, "--watchdog", 1.5, ranks=3) as job:
        job.reach(tmp_path, 30)
        job.signal_rank(frozen, signal.SIGSTOP)
        done = job.finish(seconds=30)
    assert done.returncode == 1 and f"rank {frozen} on " in the_message(done) and "frozen" in the_message(done)
    assert "Resuming" in train(data, tmp_path, *ENDLESS, "--max-time", 1e-6, ranks=3, status=75).stderr


def flip_bit(pid, content):
    """Damages `content` wherever the process holds it, as failing memory would."""
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for span, access, _, _, inode, *_ in map(str.split, maps.readlines()):
            begin, end = (int(address, 16) for address in span.split("-"))
            if access == "rw-p" and inode == "0" and end - begin < 1 << 26:
                with contextlib.suppress(OSError, ValueError):  # unmapped meanwhile, or not in here
                    at = os.pread(memory.fileno(), end - begin, begin).index(content)
                    os.pwrite(memory.fileno(), bytes([content[0] ^ 1]), begin + at)


def test_a_replica_that_drifts_is_named_before_it_is_saved(data, tmp_path):
    still = [*ENDLESS, "--learning-rate", 0, "--wide", 0]
    train(data, tmp_path, *still, "--steps", 1)
    with Job.train(data, tmp_path, *still, ranks=2) as job:
        job.reach(tmp_path, 2)
        flip_bit(ranks_below(job.process.pid)[1], model_bytes(tmp_path)[-32:])
        done = job.finish()
    assert done.returncode == 1 and "rank 1 on" in the_message(done) and "weights differ" in the_message(done)


def test_a_slow_disk_is_no_hang_and_neither_is_a_suspended_job(data, run):
    os.mkfifo(run / "checkpoints" / "step-000000031.safetensors.partial")  # opening it waits for a reader
    with Job.train(data, run, *ADAM, *ALWAYS, "--watchdog", 1, ranks=2) as job:
        job.reach(run, 31)
        time.sleep(1.5)
        for number in [signal.SIGSTOP, signal.SIGCONT]:
            job.signal_rank(0, number), job.signal_rank(1, number)
            time.sleep(1.5)
        assert job.process.poll() is None
        job.signal_rank(0, signal.SIGKILL)
        job.finish()


def test_a_long_dev_pass_is_no_hang(tmp_path):
    data = make_data(tmp_path, train=16, dev=6000, test=0)
    hidden = 64
    while not (tmp_path / "run").exists() or log(tmp_path / "run", "epoch")[0]["phases"]["evaluation"] < 1:
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        hidden *= 2
        train(data, tmp_path / "run", "--hidden", hidden, "--epochs", 1, "--watchdog", 0.8, ranks=2)
    assert result(tmp_path / "run")["dev"]["examples"] == 6000
