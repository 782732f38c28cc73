"""--seeds: members are ordinary runs, and their summary is the textbook one."""

import signal
import statistics

import pytest

from runs import Job, make_data, model_bytes, read_json, result, snapshot, the_message, train

SHORT = ["--epochs", 3, "--learning-rate", 0.03]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"))


@pytest.fixture(scope="module")
def array(data, tmp_path_factory):
    """Five seeds, each trained alone, as the tasks of a Slurm array would."""
    run = tmp_path_factory.mktemp("array")
    for seed in range(1, 6):
        train(data, run / f"seed-{seed}", *SHORT, "--seed", seed)
    return run


@pytest.fixture(scope="module")
def five(data, tmp_path_factory):
    run = tmp_path_factory.mktemp("five")
    return run, train(data, run, *SHORT, "--seeds", "1-5", ranks=2)


def test_members_on_two_ranks_equal_the_seeds_alone(five, array):
    members = [model_bytes(five[0] / f"seed-{seed}") for seed in range(1, 6)]
    assert members == [model_bytes(array / f"seed-{seed}") for seed in range(1, 6)]
    assert len(set(members)) == 5


def test_members_on_seven_ranks_equal_the_seeds_alone(data, array, tmp_path):
    train(data, tmp_path / "seven", *SHORT, "--seeds", "1-5", ranks=7)
    assert [member["ranks"] for member in result(tmp_path / "seven")["members"]] == [2, 2, 1, 1, 1]
    for seed in [1, 2]:
        train(data, tmp_path / f"seed-{seed}", *SHORT, "--seed", seed, ranks=2)
    for seed, alone in enumerate([tmp_path, tmp_path, array, array, array], 1):
        assert model_bytes(tmp_path / "seven" / f"seed-{seed}") == model_bytes(alone / f"seed-{seed}")


def test_the_summary(five):
    run, done = five
    summary = result(run)
    assert summary["members"] == [result(run / f"seed-{seed}") for seed in range(1, 6)]
    for split in ["dev", "test"]:
        scores = [member[split]["f1"] for member in summary["members"]]
        assert summary["mean"][split]["f1"] == pytest.approx(statistics.mean(scores))
        assert summary["deviation"][split]["f1"] == pytest.approx(statistics.stdev(scores))
        assert summary["ensemble"][split]["examples"] == 60
    assert summary["median"]["dev"]["f1"] == statistics.median_low(m["dev"]["f1"] for m in summary["members"])
    assert f"{summary['ensemble']['test']['f1']:.4f}" in done.stdout.splitlines()[-1]
    assert read_json(run / "seed-4" / "config.json")["seed"] == 4


def test_an_array_combines_to_the_same_result_without_training(data, five, array):
    before = snapshot(array)
    assert "--dropout" in the_message(train(data, array, *SHORT, "--seeds", "1-5", "--dropout", 0.1, status=2))
    assert snapshot(array) == before
    assert train(data, array, *SHORT, "--seeds", "1-5", ranks=3).stderr.count("finished already") == 5
    assert snapshot(array).items() >= before.items()
    assert all(result(array)[key] == result(five[0])[key] for key in ["ensemble", "mean", "deviation"])


def test_a_stopped_ensemble_resumes_and_grows(data, five, tmp_path):
    with Job.train(data, tmp_path, *SHORT, "--seeds", "1-4", "--checkpoint-every", 1e-9, ranks=2) as job:
        job.reach(tmp_path / "seed-1", 2)
        job.process.send_signal(signal.SIGUSR1)
        assert job.finish().returncode == 75
    train(data, tmp_path, *SHORT, "--seeds", "1,2-4", ranks=2)
    train(data, tmp_path, *SHORT, "--seeds", "1-5")
    assert result(tmp_path)["ensemble"] == result(five[0])["ensemble"]
    assert "with --seeds" in the_message(train(data, tmp_path, *SHORT, status=2))


@pytest.mark.parametrize("seeds", ["5-1", "1,,2", "1-", "a", "1,1", "1-9999", "1;2"])
def test_bad_seeds_are_refused(data, tmp_path, seeds):
    assert "--seeds" in the_message(train(data, tmp_path, "--seeds", seeds, status=2))
