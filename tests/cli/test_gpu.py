"""--device cuda, on a real GPU where there is one, and on the simulator of tests/simulator."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from corpora import mention_records
from harness import BUILD, MPIRUN, command, json_lines, relix, unlike_ranks, write_lines
from package import needs_plain_build
from runs import (
    Job,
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
from stored import CASES, PARTS, SCORES, STORED, assert_same_answers
from tiny_encoder import write_encoder

SIMULATOR = BUILD / "tests" / "simulator"
CUDA = ["--device", "cuda"]
FP32 = ["--precision", "fp32"]
SGD = ["--optimiser", "sgd", "--learning-rate", 0.1, "--steps", 10, *FP32]


@cache
def doctor():
    return subprocess.run(command("doctor", *CUDA), capture_output=True, text=True)


@pytest.fixture
def simulate(monkeypatch):
    """Puts the simulator in the GPU's place, and gives a function that sets its hardware."""
    if not (SIMULATOR / "librelix-cuda.so").exists():
        pytest.skip("relix was built without -DRELIX_CUDA=ON")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(SIMULATOR), prepend=os.pathsep)

    def hardware(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"SIMULATED_{name.upper()}", str(value))

    hardware(processors=4)
    return hardware


@pytest.fixture(params=["real", "simulated"])
def gpu(request):
    if request.param == "simulated":
        request.getfixturevalue("simulate")
    elif re.search("no GPU|RELIX_CUDA|compute capability", doctor().stderr):
        pytest.skip(the_message(doctor()))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("bags"), train=100, dev=5, test=7, bag_size=few_sentences)


def assert_steps_agree(data, folder, *options, train=train):
    """Compares how far the weights have moved too, since most of them barely do."""
    runs = {
        "start": ["--learning-rate", 0],
        "cpu": [],
        "fp32": CUDA,
        "again": CUDA,
        "bf16": [*CUDA, "--precision", "auto"],
    }
    for name, more in runs.items():
        train(data, folder / name, *options, *SGD, *more)
    assert (result(folder / "fp32")["kernels"], result(folder / "bf16")["kernels"]) == ("cuda-fp32", "cuda-bf16")
    assert model_bytes(folder / "again") == model_bytes(folder / "fp32")
    start, cpu, fp32, bf16 = (weights(folder / name) for name in ("start", "cpu", "fp32", "bf16"))
    moved = distance(start, cpu)
    assert distance(fp32, cpu) < 1e-3 * min(moved, 1)
    assert distance(fp32, cpu) < distance(bf16, cpu) < 0.05 * moved


@pytest.mark.parametrize("preset", ["enriched", "fast", "capsule", "pcnn-att"])
def test_ten_steps_agree_with_the_cpu_and_repeat_exactly(gpu, data, tmp_path, preset):
    assert_steps_agree(data, tmp_path, "--preset", preset)


def test_so_do_a_taggers(gpu, tmp_path):
    """With more tags than a warp has lanes."""
    records = list(mention_records(100, 0))
    for number, record in enumerate(records):
        for entity in record["entities"]:
            entity["type"] += str(number % 5)
    relix("import", "--train", write_lines(tmp_path / "train", records), "--out", tmp_path / "data")
    assert_steps_agree(tmp_path / "data", tmp_path, "--preset", "tagger")


@pytest.mark.parametrize("preset", ["markers", "joint"])
def test_so_do_those_of_a_pretrained_encoder(gpu, tmp_path, preset):
    """The weights of three steps, and then the answers of a model that has learnt enough to give some."""

    def train_encoder(data, run, *options):
        relix("train", data, "--out", run, "--batch-size", 3, "--head-rate", 1, "--threads", 1, *options, "--steps", 3)

    related = [record for record in mention_records(40, 0) if record["relations"]]
    data, new = tmp_path / "data", write_lines(tmp_path / "new", related[:4])
    relix("import", "--train", write_lines(tmp_path / "train", related), "--dev-fraction", 0, "--out", data)
    model = ["--preset", preset, "--encoder", write_encoder(tmp_path / "encoder", width=16)]
    model += ["--head-size", 16] if preset == "joint" else []
    assert_steps_agree(data, tmp_path, *model, train=train_encoder)
    relix(
        "train", data, "--out", tmp_path / "learnt", *model, "--learning-rate", 0.01, "--head-rate", 1, "--threads", 1
    )
    cpu, gpu = (
        json_lines(relix("predict", tmp_path / "learnt", new, "--per-record", *FP32, *place).stdout)
        for place in ([], CUDA)
    )
    assert any(line["pairs"] for line in cpu) and scores_in(gpu) == pytest.approx(scores_in(cpu), abs=1e-4)


def scores_in(lines):
    return [found["score"] or 0 for line in lines for found in (*line["entities"], *line["pairs"])]


@pytest.mark.parametrize("preset", ["fast", "capsule"])
def test_so_do_those_with_many_labels(gpu, tmp_path, preset):
    data = make_data(tmp_path, train=300, dev=0, test=0, cues={f"r{i}": f"cue{i}" for i in range(40)})
    assert_steps_agree(data, tmp_path, "--preset", preset, "--batch-size", 4)


def test_so_do_those_with_contextual_and_entity_vectors(gpu, tmp_path):
    assert_steps_agree(PARTS / "data", tmp_path, "--preset", "enriched")


def test_threads_share_a_large_batch(gpu, tmp_path):
    data = make_data(tmp_path, train=1300, dev=0, test=0)
    options = ["--preset", "fast", *SGD, "--steps", 1, "--batch-size", 1300]
    for name, more in {"cpu": [], "gpu": [*CUDA, "--threads", 3], "again": [*CUDA, "--threads", 3]}.items():
        train(data, tmp_path / name, *options, *more)
    assert distance(weights(tmp_path / "gpu"), weights(tmp_path / "cpu")) < 1e-5
    assert model_bytes(tmp_path / "gpu") == model_bytes(tmp_path / "again")


def test_a_run_moves_between_cpu_and_gpu(gpu, data, tmp_path):
    train(data, tmp_path / "cpu", "--preset", "fast", "--steps", 9, *FP32)
    for steps, device in [(3, "cuda"), (6, "cpu"), (9, "cuda")]:
        done = train(data, tmp_path / "both", "--preset", "fast", "--steps", steps, "--device", device, *FP32)
    assert "after step 6" in done.stderr
    assert distance(weights(tmp_path / "both"), weights(tmp_path / "cpu")) < 1e-3


@pytest.mark.parametrize("preset", SCORES)
def test_stored_models_give_their_scores(gpu, preset):
    files = STORED / f"{preset}.safetensors", STORED / "records.jsonl"
    for precision, tolerance in [("fp32", 1e-5), ("bf16", 2e-2)]:
        done = relix("predict", *files, "--scores", "--level", "sentence", *CUDA, "--precision", precision)
        scores = [line["scores"] for line in json_lines(done.stdout)]
        assert scores == [pytest.approx(wanted, abs=tolerance) for wanted in SCORES[preset]]


def test_stored_taggers_and_graphs_give_their_answers(gpu):
    for case in CASES:
        if not case["command"].startswith("dump"):
            assert_same_answers(case, *CUDA, *FP32)


@needs_plain_build
def test_python_predicts_on_the_gpu(gpu):
    script = """if True:
        import json, pickle, sys, relix
        model = pickle.loads(pickle.dumps(relix.load(sys.argv[1], device="cuda", precision="bf16")))
        print(json.dumps(model.predict([json.loads(line) for line in sys.stdin], scores=True)))"""
    model, records = STORED / "fast.safetensors", (STORED / "records.jsonl").read_text()
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    output = subprocess.check_output([sys.executable, "-c", script, model], input=records, text=True, env=environment)
    done = relix("predict", model, "--scores", *CUDA, "--precision", "bf16", stdin=records)
    assert json.loads(output) == json_lines(done.stdout)


def assert_two_ranks_agree(data, folder, preset):
    train(data, folder / "cpu", "--preset", preset, *SGD)
    for steps in (5, 10):
        done = train(data, folder / "two", "--preset", preset, *SGD, "--steps", steps, *CUDA, ranks=2)
    assert "Resuming" in done.stderr and "through MPI" not in done.stderr
    assert distance(weights(folder / "two"), weights(folder / "cpu")) < 1e-4


@pytest.mark.parametrize("preset", ["fast", "capsule"])
def test_two_ranks_agree_with_one(gpu, data, tmp_path, preset):
    assert_two_ranks_agree(data, tmp_path, preset)


def test_a_gpu_and_a_cpu_rank_keep_identical_weights(gpu, data, tmp_path):
    """The last checkpoint compares the replicas, and a difference fails the run."""
    args = train_args(
        data, tmp_path, "--preset", "fast", "--steps", 2, "--word-size", 48, "--hidden", 12
    )  # a large matrix
    done = unlike_ranks([*args, *CUDA], args)
    assert done.returncode == 0, done.stderr


def test_seeds_share_a_gpu(gpu, data, tmp_path):
    options = ["--preset", "fast", "--steps", 4, *CUDA]
    train(data, tmp_path / "all", *options, "--seeds", "1-2", ranks=2)
    train(data, tmp_path / "one", *options, "--seed", 2)
    assert model_bytes(tmp_path / "all" / "seed-2") == model_bytes(tmp_path / "one")


@pytest.fixture
def two_gpus(simulate):
    if not (SIMULATOR / "librelix-nccl.so").exists():
        pytest.skip("relix was built without NCCL")
    simulate(gpus=2)


def with_second_rank(words, **settings):
    """Runs two ranks, of which the second has other hardware."""
    changes = [f"SIMULATED_{name.upper()}={value}" for name, value in settings.items()]
    with Job([*MPIRUN, "-np", 1, *words, ":", "-np", 1, "env", *changes, *words]) as job:
        return job.finish()


def test_ranks_with_a_gpu_each_use_nccl_without_nvls(two_gpus, data, tmp_path, monkeypatch):
    assert_two_ranks_agree(data, tmp_path, "fast")
    options = ["--preset", "fast", *SGD, *CUDA]
    monkeypatch.setenv("NCCL_NVLS_ENABLE", "1")
    for link in ("mpi", "nccl"):
        train(data, tmp_path / link, *options, "--gpu-link", link, ranks=2)
    assert model_bytes(tmp_path / "two") == model_bytes(tmp_path / "mpi") != model_bytes(tmp_path / "nccl")
    done = train(data, tmp_path / "three", *options, "--gpu-link", "nccl", ranks=3, status=2)
    assert "needs a GPU of its own for each rank" in the_message(done)


@pytest.mark.parametrize(
    ("fault", "link", "status", "text"),
    [
        ({"nccl_fault": 0}, "auto", 0, "through MPI, which is slower, since NCCL cannot start: rank 1 on"),
        ({"nccl_fault": 1}, "auto", 0, "through MPI, which is slower, since NCCL cannot start: rank 1 on"),
        ({"nccl_fault": 1, "nccl_silent": 1}, "auto", 0, "it got no answer"),
        ({"nccl_fault": 0}, "nccl", 1, "relix: NCCL cannot start: rank 1 on"),
        ({"nccl_fault": 9}, "auto", 1, "relix: NCCL failed on rank 1: simulated NCCL error: its details"),
    ],
)
def test_nccl_failing_on_one_rank_gives_one_message(two_gpus, data, tmp_path, fault, link, status, text):
    """At its start, in the trial sum, and later."""
    patience = ["--watchdog", 2] if "nccl_silent" in fault else []
    options = ["--preset", "fast", "--steps", 5, *CUDA, *FP32, "--gpu-link", link, *patience]
    done = with_second_rank(command(*train_args(data, tmp_path, *options)), **fault)
    assert (done.returncode, done.stderr.count(text), len(messages(done.stderr))) == (status, 1, status), done.stderr


@pytest.mark.parametrize(
    ("hardware", "cause"),
    [
        ({"gpus": 0}, "no GPU can be used"),
        ({"major": 7}, "compute capability 7.0, and relix needs 8.0"),
        ({"mib": 8}, "GPU 0 (simulator 0) is out of memory"),
        ({"mib": 36}, "GPU 0 (simulator 0) is out of memory"),
    ],
)
def test_unfit_hardware_is_named(simulate, data, tmp_path, hardware, cause):
    simulate(**hardware)
    assert cause in the_message(train(data, tmp_path, *CUDA, "--hidden", 100, status=1))


def test_doctor_checks_a_step_against_the_cpus(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    step = json.loads(relix("doctor", *CUDA, "--json").stdout)["gpu_step"]
    assert 0 < step["difference"] < 0.01 and step["seconds"] > 0
    assert not list(tmp_path.glob("relix-*"))


def test_doctor_tries_nccl_and_finds_a_card_that_computes_wrongly(two_gpus, simulate):
    simulate(major=8)
    found = json.loads(relix("doctor", *CUDA, *FP32, "--json", ranks=2).stdout)
    assert [rank["gpu"] for rank in found["ranks"]] == ["simulator 0", "simulator 1"]
    assert found["gpu_step"]["link"] == "nccl" and found["gpu_step"]["difference"] < 1e-5
    simulate(idle=1)
    assert "the GPU computes wrongly" in the_message(relix("doctor", "--device", "cuda:1", status=1))


@needs_plain_build
def test_a_library_names_its_card_outlasts_a_lack_of_memory_and_refuses_after_fork(simulate):
    script = """if True:
        import json, os, sys, relix
        def attempt(action):
            try:
                return action()
            except relix.Error as error:
                return str(error)
        def load(device):
            return relix.load(sys.argv[1], device=device, threads=1)
        short = [json.loads(open(sys.argv[2]).readline())]
        seen = [attempt(lambda: load("cuda:2")), attempt(lambda: load("cuda:x"))]
        model = load("cuda:1")
        before = model.predict(short, scores=True)
        seen += [attempt(lambda: load("cuda:0")), attempt(lambda: model.predict(short * 900))]
        assert model.predict(short, scores=True) == load("cuda").predict(short, scores=True) == before
        if not os.fork():
            seen += [attempt(lambda: model.predict(short)), attempt(lambda: load("cuda"))]
            del model
            print(json.dumps(seen), flush=True)
            os._exit(0)
        os.wait()
        assert model.predict(short, scores=True) == before"""
    simulate(gpus=2, mib=38)
    words = [sys.executable, "-c", script, STORED / "fast.safetensors", STORED / "records.jsonl"]
    seen = json.loads(subprocess.check_output(words, env=os.environ | {"PYTHONPATH": str(BUILD / "python")}))
    causes = ["there is no cuda:2", "expected cpu|cuda|cuda:N", "uses cuda:1 already"]
    causes += ["GPU 1 (simulator 1) is out of memory", *["does not survive fork"] * 2]
    assert all(cause in message for cause, message in zip(causes, seen, strict=True)), seen


def test_the_built_back_end_finds_cublas_and_has_code_for_each_card():
    plugin = BUILD / "librelix-cuda.so"
    if not plugin.exists():
        pytest.skip("nvcc has not built the back end here")
    dynamic = subprocess.check_output(["readelf", "--dynamic", plugin], text=True)
    (folders,), (cublas,) = re.findall(r"RUNPATH.*\[(.*)]", dynamic), re.findall(r"libcublas\.so\.\d+", dynamic)
    assert all(folders.split(":")) and any(Path(folder, cublas).exists() for folder in folders.split(":"))
    if int(cublas.split(".")[-1]) >= 13 and "CMAKE_CUDA_ARCHITECTURES:" not in (BUILD / "CMakeCache.txt").read_text():
        assert set(re.findall(rb"-arch sm_(\d+)", plugin.read_bytes())) == {b"80", b"90", b"100", b"120"}


def test_batches_of_unlike_sizes_share_their_graphs_and_are_read_ahead(simulate, data, tmp_path):
    simulate(idle=1, counts=1)
    done = train(data, tmp_path, "--preset", "enriched", "--epochs", 40, "--log-every", 1, *CUDA)
    counts, steps = json.loads(done.stderr.splitlines()[-1]), result(tmp_path)["steps"]
    assert counts["graphs"] < steps / 10 and counts["replays"] > 1.8 * steps  # the gradient, and the update
    assert sum("read_ahead" in line for line in log(tmp_path, "step")) == steps - 40  # but each epoch's first


@pytest.mark.parametrize(("major", "hidden", "stepwise"), [(9, 16, False), (8, 16, True), (9, 2000, True)])
def test_an_lstm_takes_both_directions_at_once(simulate, data, tmp_path, major, hidden, stepwise):
    """A card without clusters, or without room for the layer, has a product for each time step."""
    simulate(major=major, idle=1, counts=1)
    counts = []
    for name in ("no-bidirectional", "bidirectional")[: 2 if hidden < 100 else 1]:
        options = ["--preset", "enriched", "--layers", 1, "--hidden", hidden, f"--{name}", "--steps", 1, *CUDA, *FP32]
        done = train(make_data(tmp_path, 20, 0, 0) if not counts else tmp_path / "data", tmp_path / name, *options)
        counts.append(json.loads(done.stderr.splitlines()[-1])["products"])
    assert (counts[0] > 25) == stepwise, counts
    assert counts[-1] <= counts[0] + 1  # the second direction's weight gradient


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_failing_gpu_loses_nothing(simulate, data, tmp_path, ranks):
    """The last rank's card fails at each kind of moment, in a checkpoint too, and the run ends as an unbroken one."""
    options = ["--preset", "fast", "--steps", 4, "--checkpoint-every", "0.000001", *CUDA]
    train(data, tmp_path / "unbroken", *options, ranks=ranks)
    alone = command(*train_args(data, tmp_path / "run", *options))
    for waits in range(20, 200, 4 * ranks - 1):
        launcher = [*MPIRUN, "-np", 1, *alone, ":", "-np", 1] if ranks > 1 else []
        with Job([*launcher, "env", f"SIMULATED_FAULT={waits}", *alone]) as job:
            done = job.finish()
        if not done.returncode:
            break
        assert done.returncode == 1 and "GPU 0 (simulator 0) failed while" in the_message(done), done.stderr
    assert "Resuming" in done.stderr
    assert model_bytes(tmp_path / "run") == model_bytes(tmp_path / "unbroken")
    assert result(tmp_path / "run")["test"] == result(tmp_path / "unbroken")["test"]


def test_what_a_host_lacks_is_named(data, tmp_path):
    assert "CPU alone" in the_message(relix("transe", data, "--out", tmp_path / "kg", *CUDA, status=2))
    built = (BUILD / "librelix-cuda.so").exists()
    done = train(data, tmp_path, *CUDA, ranks=2, status=1, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert ("no GPU" if built else "-DRELIX_CUDA=ON") in the_message(done)
