"""Contextual vectors and Wikipedia entity vectors, on corpora whose labels show nowhere else."""

import bz2
import json
import random

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from corpora import inspect, write
from harness import ROOT, json_lines, relix, write_lines
from package import load, needs_plain_build
from runs import assert_trains_like_any_model, result, train

LABELS = ["NA", "a", "b"]
FAST = ["--preset", "fast", "--epochs", 6, "--dropout", 0.1]


def records(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        tokens = [f"w{rng.randrange(9)}" for _ in range(rng.randint(3, 7))]
        yield {"token": tokens, "h": {"pos": [0, 1]}, "t": {"pos": [2, 3]}, "relation": rng.choice(LABELS)}


def write_context(path, lines, size=5, dtype=np.float16, change=None):
    rows = [np.eye(size)[[LABELS.index(line["relation"])] * len(line["token"])] * 1.5 - 0.25 for line in lines]
    tensors = {
        "vectors": np.concatenate(rows).astype(dtype),
        "offsets": np.cumsum([0, *map(len, rows)]),
        "sums": np.array([sum("".join(line["token"]).encode()) for line in lines]),
    }
    if change:
        change(tensors)
    save_file(tensors, path)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("context"), []
    for seed, name in enumerate(["train", "test"]):
        lines = list(records(300, seed))
        flags += [f"--{name}", write_lines(folder / name, lines)]
        flags += [f"--{name}-context", write_context(folder / f"{name}.context", lines)]
    relix("import", *flags, "--out", folder / "data")
    train(folder / "data", folder / "run", *FAST)
    return folder


def test_a_model_learns_from_contextual_vectors(folder, tmp_path):
    assert result(folder / "run")["test"]["f1"] > 0.95
    train(folder / "data", tmp_path, *FAST, "--no-contextual")
    assert result(tmp_path)["test"]["f1"] < 0.5
    wide = write_context(tmp_path / "f32", list(records(300, 1)), dtype=np.float32)
    narrow, again = (
        relix("predict", folder / "run", folder / "test", "--context", path, ranks=ranks).stdout
        for path, ranks in ((folder / "test.context", None), (wide, 2))
    )
    assert narrow == again
    scores = relix("eval", folder / "run", folder / "test", "--context", wide, "--json").stdout
    assert json.loads(scores) == result(folder / "run")["test"]


def test_it_spreads_over_ranks_resumes_and_votes(folder, tmp_path):
    assert_trains_like_any_model(folder / "data", tmp_path, FAST, folder / "test", "--context", folder / "test.context")


@needs_plain_build
def test_python_takes_the_file_or_arrays(folder):
    lines, file = list(records(300, 1)), folder / "test.context"
    wanted = json_lines(relix("predict", folder / "run", folder / "test", "--context", file).stdout)
    tensors, model = load_file(file), load(folder / "run")
    arrays = np.split(tensors["vectors"], tensors["offsets"][1:-1])
    assert model.predict(lines, context=file) == model.predict(lines, context=iter(arrays)) == wanted
    assert model.predict([], context=[]) == []
    for context, message in [
        (None, "records:1: .*size 5"),
        ([arrays[0], arrays[1][1:]], "records:2: .*rows for these"),
        ([rows[:, :4] for rows in arrays[:2]], "size 5, and this record has 4"),
        ([arrays[0], arrays[1][:, :4]], r"context 2 has the shape .*expected \(tokens, 5\)"),
        (file, "for 300 sentences, and records has 2"),
        (folder / "nowhere", "cannot read .*nowhere"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(lines[:2], context=context)


@pytest.mark.parametrize(
    ("tensor", "place", "value", "message"),
    [
        ("offsets", -1, 10**9, "offsets outside"),
        ("sums", -1, 0, "other tokens"),
        ("vectors", (-1, 0), np.inf, "not finite"),
    ],
)
def test_a_record_whose_vectors_do_not_fit_is_refused_alone(folder, tmp_path, tensor, place, value, message):
    path = write_context(tmp_path / "bad", list(records(300, 1)), change=lambda t: t[tensor].__setitem__(place, value))
    lines = json_lines(relix("predict", folder / "run", folder / "test", "--context", path, status=2).stdout)
    assert [line["id"] for line in lines if "error" in line] == [300]
    assert f"{folder / 'test'}:300: " in lines[-1]["error"] and message in lines[-1]["error"]
    relix("import", "--train", folder / "test", "--train-context", path, "--out", tmp_path / "data")
    (rejected,) = json_lines((tmp_path / "data" / "rejected.jsonl").read_text())
    assert rejected["line"] == 300 and message in rejected["reason"]


def test_the_wrong_file_is_refused(folder, tmp_path):
    def refusal(*flags):
        done = relix("predict", folder / "run", folder / "test", *flags, status=2)
        return done.stdout + done.stderr

    lines, tensors = list(records(301, 1)), load_file(folder / "test.context")
    assert "relix embed" in refusal()
    assert "size 5, and this record has 4" in refusal("--context", write_context(tmp_path / "4", lines[:300], size=4))
    assert "for 301 sentences" in refusal("--context", write_context(tmp_path / "long", lines))
    assert "only 299 sentences" in refusal("--context", write_context(tmp_path / "short", lines[:299]))
    assert "rows for these" in refusal("--context", folder / "train.context")
    assert "not a safetensors" in refusal("--context", folder / "test")
    (tmp_path / "cut").write_bytes((folder / "test.context").read_bytes()[:-10])
    for tensor, change, message in [
        ("offsets", lambda offsets: offsets.astype(np.int32), "'offsets' is I32 [301]; expected I64"),
        ("vectors", lambda rows: np.stack([rows] * 3), "'vectors' is F16 [3,"),
    ]:
        save_file(tensors | {tensor: change(tensors[tensor])}, tmp_path / "other")
        assert message in refusal("--context", tmp_path / "other")
    assert "cut short" in refusal("--context", tmp_path / "cut")

    files = ["--train", folder / "train", "--test", folder / "test", "--out", tmp_path / "data"]
    both = [*files, "--train-context", folder / "train.context"]
    assert "--test-context" in relix("import", *both, status=2).stderr
    assert "size 4" in relix("import", *both, "--test-context", tmp_path / "4", status=2).stderr
    relix("import", *files)
    assert "--train-context" in relix("eval", folder / "run", tmp_path / "data", status=2).stderr
    train(tmp_path / "data", tmp_path / "plain", "--steps", 1)
    train(folder / "data", tmp_path / "tagger", "--preset", "tagger", "--steps", 1)
    pipeline = [tmp_path / "plain", tmp_path / "data", "--tagger", tmp_path / "tagger"]
    assert "--train-context" in relix("eval", *pipeline, status=2).stderr


@pytest.mark.parametrize("layout", ["word2vec", "default"])
def test_entity_vectors_go_by_link_then_name_then_type_and_stay_frozen(tmp_path, layout):
    """In both of wikipedia2vec's layouts: a header and underscores, or spaces and a tab."""
    pages = {"Apollo_11": [3, 3, 3], "Ada_Lovelace": [1, 0, 2], "Köln": [0, 3, 1], "Q1": [4, 0, 4]}
    pages |= {"Person": [-2, 1, 0], "City": [2, 2, -2]}
    named = [*((f"ENTITY/{title}", row) for title, row in pages.items()), ("the", [1, 1, 1])]
    rows = [f"{name}\t{' '.join(f'{x:.4f}' for x in row)}\n" for name, row in named]
    text = "".join(rows).replace("_", " ") if layout == "default" else "".join(["7 3\n", *rows]).replace("\t", " ")
    wiki = write(tmp_path / "wiki.txt.bz2", bz2.compress(text.encode()))

    def record(**head):
        tail = {"pos": [2, 3], "type": "Town"}
        return {"token": ["x", "y", "z"], "h": {"pos": [0, 1], "type": "Per"} | head, "t": tail, "relation": "a"}

    lines = [record(name="Ada Lovelace"), record() | {"relation": "NA"}] * 20
    flags = ["--entities", wiki, "--vectors", wiki, "--type-pages", "town = City", "--dev-fraction", 0]
    relix("import", "--train", write_lines(tmp_path / "train", lines), *flags, "--out", tmp_path / "data")
    assert inspect(tmp_path)["vocabulary"] == len(["x", "y", "z", "the"])
    train(tmp_path / "data", tmp_path / "run", *FAST, "--type-size", 0, "--ner-size", 0)
    if layout == "default":
        assert_trains_like_any_model(tmp_path / "data", tmp_path, FAST, tmp_path / "train")
    model = tmp_path / "run" / "model.safetensors"
    with safe_open(model, "numpy") as file:
        stored = dict(zip(json.loads(file.metadata()["pages"]), load_file(model)["pages.weight"].tolist(), strict=True))
    assert stored["ENTITY/Köln"] == pages["Köln"] and stored["TYPE/Town"] == pages["City"]
    assert stored["ENTITY/Ada_Lovelace"] == pages["Ada_Lovelace"] and "the" not in stored
    assert stored["ENTITY/Apollo_11"] == pages["Apollo_11"] and stored["TYPE/Per"] == pages["Person"]

    def scores(**head):
        return json.loads(relix("predict", model, "--scores", stdin=json.dumps(record(**head))).stdout)["scores"]

    ada = scores(name="Ada Lovelace")
    assert scores(id="https://en.wikipedia.org/wiki/Ada_Lovelace", name="Köln") == ada != scores(name="Köln")
    assert scores(id="https://de.wikipedia.org/wiki/K%C3%B6ln#Lage", name="Nobody") == scores(name="Köln")
    assert scores(id="Q1", name="Nobody") == scores(name="Person") != ada
    refused = relix(
        "import", "--train", tmp_path / "train", "--entities", tmp_path / "train", "--out", tmp_path / "x", status=2
    )
    assert "vectors" in refused.stderr


def test_new_files_show_other_words_and_flipped_bits(tmp_path):
    fixture = ROOT / "tests" / "fixtures" / "context-2" / "cy_met_ada.context"

    def rejection(tokens, content):
        line = {"token": tokens.split(), "h": {"pos": [0, 1]}, "t": {"pos": [2, 3]}, "relation": "r"}
        (tmp_path / "context").write_bytes(content)
        flags = ["--train-context", tmp_path / "context", "--out", tmp_path / "data", "--force", "--dev-fraction", 0]
        status = 0 if (tokens, content) == ("Cy met Ada", fixture.read_bytes()) else 2
        return relix("import", "--train", "-", *flags, stdin=json.dumps(line), status=status).stderr

    sound = fixture.read_bytes()
    assert "rejected:" not in rejection("Cy met Ada", sound)
    assert "other tokens" in rejection("Ada met Cy", sound)
    assert "damaged" in rejection("Cy met Ada", sound[:512] + bytes([sound[512] ^ 1]) + sound[513:])
