"""Pretrained encoders against `transformers`: states, gradients, and the forms that their folders come in.

The encoders are tiny and random. To check real ones too, name them: RELIX_ENCODERS="bert-base-cased roberta-base".
"""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from extras import TORCH_PYTHON, needs_transformers
from harness import json_lines, relix, write_lines
from runs import the_message

pytestmark = needs_transformers

FAMILIES = ["bert", "electra", "distilbert", "roberta", "xlm-roberta", "modernbert"]
REAL = os.environ.get("RELIX_ENCODERS", "").split()
STORY = "Ada founded the firm in 1998 , and it was growing by the year 's end ."
# The last is longer than the reach of a real ModernBERT's local layers, and has its tail first.
SENTENCES = [("Ada founded Gene Labs", 0, 2), (STORY, 3, 5), ("é 中 Ada", 2, 0), (f"{STORY} " * 5, 70, 1)]
RECORDS = [
    {"token": text.split(), "h": {"pos": [head, head + 1]}, "t": {"pos": [tail, tail + 2]}, "relation": label}
    for (text, head, tail), label in zip(SENTENCES, ["NA", "founded", "owns", "founded"])
]
PLAIN = ["--preset", "markers", "--precision", "fp32", "--threads", 1, "--dropout", 0, "--weight-decay", 0]
PLAIN += ["--no-typed-marks", "--optimiser", "sgd", "--clip", 0, "--warmup", 0, "--head-rate", 1, "--steps", 1]


@pytest.fixture(scope="module")
def oracle():
    words = [TORCH_PYTHON, Path(__file__).with_name("transformers_oracle.py")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(*request):
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"

        yield ask


@pytest.fixture(scope="module")
def tiny(oracle, tmp_path_factory):
    """Gives the folder of a family's tiny encoder."""

    @cache
    def folder_of(family):
        folder = tmp_path_factory.mktemp(family)
        oracle("make", folder, family, {})
        return folder

    return folder_of


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    relix("import", "--train", write_lines(folder / "records", RECORDS), "--dev-fraction", 0, "--out", folder / "data")
    return folder / "data"


def step(data, encoder, run, rate=0, batch=None, status=0):
    """The model's file after one step of plain SGD, or the message if that is to fail."""
    options = [*PLAIN, "--learning-rate", rate, "--batch-size", batch or len(RECORDS)]
    done = relix("train", data, "--encoder", encoder, "--out", run, *options, status=status)
    return the_message(done) if status else run / "model.safetensors"


def changed_copy(folder, to, **changes):
    """Links to the folder's files, with those changes to config.json. None takes a key out."""
    shutil.copytree(folder, to, copy_function=os.symlink, ignore=shutil.ignore_patterns("config.json"))
    config = json.loads((folder / "config.json").read_text()) | changes
    (to / "config.json").write_text(json.dumps({key: value for key, value in config.items() if value is not None}))
    return to


def error(got, wanted):
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def assert_agrees(oracle, data, folder, scratch, tolerance=1e-4):
    """One step shows the gradient; a large rate keeps it clear of the weights' rounding."""
    model, rate = step(data, folder, scratch / "start"), 2**20
    oracle("compute", folder, model, RECORDS, scratch / "wanted.npz")
    wanted, before = np.load(scratch / "wanted.npz"), load_file(model)

    def gradients(batch):
        after = load_file(step(data, folder, scratch / "step", rate, batch))
        shutil.rmtree(scratch / "step")
        learnt = [name for name in before if name != "tokenizer" and not name.startswith("encoder.turns")]
        return {name: (before[name] - after[name]) / rate for name in learnt}

    errors = {name: error(got, wanted[name]) for name, got in gradients(len(RECORDS)).items()}
    # With one record, each row of the classifier's gradient is its states times that of the bias.
    alone = gradients(1)
    states = alone["output.weight"][0] / alone["output.bias"].ravel()[0]
    errors["states"] = min(error(states, row) for row in wanted["states"])
    lines = json_lines(relix("predict", model, data.parent / "records", "--scores", "--precision", "fp32").stdout)
    errors["scores"] = error(np.array([list(line["scores"].values()) for line in lines]), wanted["scores"])
    worst = max(errors, key=errors.get)
    print(f"states differ by {errors['states']:.1e}, and at worst {worst} by {errors[worst]:.1e}")
    assert {name: value for name, value in errors.items() if not value < tolerance} == {}
    assert errors["states"] < 1e-4


@pytest.mark.parametrize("family", FAMILIES)
def test_states_and_gradients_equal_those_of_transformers(oracle, tiny, data, tmp_path, family):
    assert_agrees(oracle, data, tiny(family), tmp_path)


def test_so_do_those_of_a_modernbert_with_other_kinds_of_layer(oracle, data, tmp_path):
    kinds = ["full_attention", "sliding_attention"]
    rotation = {kind: {"rope_type": "default", "rope_theta": theta} for kind, theta in zip(kinds, (500, 30))}
    changes = {"layer_types": kinds * 2, "rope_parameters": rotation}
    oracle("make", tmp_path / "encoder", "modernbert", changes)
    assert_agrees(oracle, data, tmp_path / "encoder", tmp_path)


@pytest.mark.parametrize("name", REAL)
def test_so_do_those_of_real_encoders(oracle, data, tmp_path, name):
    folder = Path(relix("fetch", name, env=os.environ | {"RELIX_PYTHON": TORCH_PYTHON}).stdout.strip())
    rates = {key: 0 for key in json.loads((folder / "config.json").read_text()) if "dropout" in key}
    # PyTorch's own gradients of ModernBERT-base in fp32 are over 2e-4 away from those in double precision.
    tolerance = 5e-4 if "modernbert" in name.lower() else 1e-4
    assert_agrees(oracle, data, changed_copy(folder, tmp_path / "encoder", **rates), tmp_path, tolerance)
    shutil.rmtree(tmp_path)


def with_weights(folder, to, tensors):
    (changed_copy(folder, to) / "model.safetensors").unlink()
    save_file(tensors, to / "model.safetensors")
    return to


def older(name):
    return name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")


def test_every_form_of_a_folder_gives_the_same_model(tiny, data, tmp_path):
    """The weights are multiples of 1/64, which all three types hold exactly."""
    exact = {name: np.round(w * 64) / 64 for name, w in load_file(tiny("bert") / "model.safetensors").items()}
    forms = {
        "plain": exact,
        "f16": {name: w.astype(np.float16) for name, w in exact.items()},
        "bf16": {name: (w.view(np.uint32) >> 16).astype(np.uint16) for name, w in exact.items()},
        "gamma": {f"bert.{older(name)}": w for name, w in exact.items()}
        | {"bert.embeddings.position_ids": np.arange(9)},
        "wrapped": {f"0.auto_model.{name}": w for name, w in exact.items()},
        "vocabulary": exact,
    }
    folders = {name: with_weights(tiny("bert"), tmp_path / name, tensors) for name, tensors in forms.items()}
    content = (folders["bf16"] / "model.safetensors").read_bytes()  # NumPy has no such type
    end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:end].replace(b'"U16"', b'"BF16"')
    (folders["bf16"] / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + content[end:])
    pieces = json.loads((folders["vocabulary"] / "tokenizer.json").read_text())["model"]["vocab"]
    (folders["vocabulary"] / "vocab.txt").write_text("\n".join(sorted(pieces, key=pieces.get)))
    (folders["vocabulary"] / "tokenizer_config.json").write_text(
        '{"added_tokens_decoder": {"84": {"content": "Gene"}}}'
    )
    (folders["vocabulary"] / "tokenizer.json").unlink()
    folders["untyped"] = changed_copy(folders["plain"], tmp_path / "untyped", model_type=None)

    models = {name: load_file(step(data, folder, tmp_path / "runs" / name, 1)) for name, folder in folders.items()}
    for name, model in models.items():
        unlike = [key for key, w in models["plain"].items() if key != "tokenizer" and not np.array_equal(w, model[key])]
        assert not unlike, name


ROPE = {"full_attention": {"rope_type": "yarn", "factor": 4, "rope_theta": 1e4}}


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("bert", {"model_type": "deberta-v2"}, "config.json: its model_type is 'deberta-v2'"),
        ("bert", {"hidden_act": "relu"}, "config.json: its hidden_act is 'relu'"),
        ("bert", {"position_embedding_type": "relative_key"}, "config.json: its position_embedding_type"),
        ("bert", {"is_decoder": True}, "config.json: its is_decoder"),
        ("bert", {"hidden_size": None}, "config.json: it lacks"),
        ("bert", {"hidden_size": "wide"}, "config.json: its hidden_size"),
        ("bert", {"num_attention_heads": 5}, "config.json: a width of 24 cannot have 5 heads"),
        ("bert", {"vocab_size": 20}, "its tokenizer has 85 pieces"),
        ("bert", {"num_hidden_layers": 3}, "encoder.layer.2."),
        ("bert", {"intermediate_size": 48}, "encoder.layer.0.intermediate.dense.weight"),
        ("bert", {"max_position_embeddings": 512}, "position_embeddings.weight"),
        ("bert", {"hidden_size": 8192, "num_attention_heads": 1, "vocab_size": 4_000_000}, "far too small"),
        ("modernbert", {"norm_bias": True}, "config.json: its norm_bias"),
        ("modernbert", {"layer_types": ["sliding_attention"] * 4}, "config.json: its layer_types"),
        ("modernbert", {"rope_parameters": ROPE}, "rope_type is 'yarn'"),
        ("modernbert", {"rope_scaling": {"rope_type": "linear", "factor": 2}}, "rope_type is 'linear'"),
    ],
)
def test_an_unsupported_encoder_is_refused_by_name(tiny, data, tmp_path, family, changes, cause):
    folder = changed_copy(tiny(family), tmp_path / "encoder", **changes)
    message = step(data, folder, tmp_path / "run", status=2)
    assert str(folder) in message and cause in message


def test_so_is_a_damaged_one(tiny, data, tmp_path):
    given, name = load_file(tiny("bert") / "model.safetensors"), "encoder.layer.1.output.dense.weight"
    damages = {
        "lacking": {key: w for key, w in given.items() if key != name},
        "integers": given | {name: given[name].astype(np.int8)},
        "infinite": given | {name: np.where(given[name] > 0.5, np.float32("inf"), given[name])},
    }
    for damage, tensors in damages.items():
        folder = with_weights(tiny("bert"), tmp_path / damage, tensors)
        message = step(data, folder, tmp_path / "run", status=2)
        assert f"{folder}/model.safetensors" in message and name in message

    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    whole = (tiny("bert") / "model.safetensors").read_bytes()
    files = [("model.safetensors", whole[:-99], ""), ("model.safetensors", pointer, "git lfs pull")]
    for i, (file, content, hint) in enumerate([*files, ("config.json", b'{"hidden', ""), ("tokenizer.json", b"", "")]):
        folder = changed_copy(tiny("bert"), tmp_path / str(i))
        (folder / file).unlink()
        (folder / file).write_bytes(content)
        message = step(data, folder, tmp_path / "run", status=2)
        assert str(folder / file) in message and hint in message
