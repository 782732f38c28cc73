"""predict and eval, from the single model file."""

import json
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest
from safetensors import safe_open

from harness import command, json_lines, relix, write_lines

SMALL = ["--hidden", 16, "--word-size", 16, "--epochs", 4]
ADA = {"text": "Ada lebt in Köln, sagt Bo.", "h": {"pos": [0, 3]}, "t": {"pos": [12, 16]}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The generated corpus, and models: `plain` at sentence level, `bags`, and `annotated`."""
    folder = tmp_path_factory.mktemp("predict")
    relix("demo", "--out", folder, "--sentences", 1500)
    for data, suffix in (("data", "-plain"), ("rich", "")):
        splits = [word for s in ("train", "dev", "test") for word in (f"--{s}", folder / f"{s}{suffix}.jsonl")]
        relix("import", *splits, "--out", folder / data)
    fast = ["--preset", "fast", "--batch-size", 25, "--attention-size", 8, "--path-size", 8, *SMALL]
    relix("train", folder / "data", *fast, "--out", folder / "plain")
    relix("train", folder / "data", *fast, "--wide", 0, "--seeds", "1-3", "--out", folder / "three")
    relix("train", folder / "rich", *fast, "--out", folder / "annotated")
    relix(
        "train",
        folder / "data",
        "--preset",
        "capsule",
        "--capsules",
        4,
        "--batch-size",
        16,
        *SMALL,
        "--out",
        folder / "bags",
    )
    return folder


def predict(*args, **options):
    return json_lines(relix("predict", *args, **options).stdout)


def scores(*args, **options):
    return json.loads(relix("eval", *args, "--json", **options).stdout)


def test_one_line_is_answered_at_once_from_the_model_file_alone(made, tmp_path):
    for run in ("plain", "bags"):
        model = shutil.copy(made / run / "model.safetensors", tmp_path)
        with subprocess.Popen(command("predict", model), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            for number in (1, 2):
                process.stdin.write(json.dumps(ADA).encode() + b"\n")
                process.stdin.flush()
                line = json.loads(process.stdout.readline())
                assert line["id"] == number
                assert line["t"] == {"name": "Köln", "pos": [12, 16]}
        assert process.returncode == 0


def test_a_score_is_the_same_in_any_batch(made):
    records = (made / "test.jsonl").read_text().splitlines()
    together = predict(made / "annotated", made / "test.jsonl", "--scores")
    assert [line["id"] for line in together] == [json.loads(record)["id"] for record in records]
    for i in (0, 57, len(records) - 1):
        assert predict(made / "annotated", "--scores", stdin=records[i]) == [together[i]]


def test_a_line_agrees_with_its_own_scores(made):
    about = json.loads(relix("inspect", made / "plain", "--json").stdout)
    lines = predict(made / "plain", made / "test.jsonl", "--scores", "--attention")
    assert len({line["relation"] for line in lines}) > 2
    for line in lines:
        assert line["score"] == line["scores"][line["relation"]]
        assert sum(line["scores"].values()) == pytest.approx(1, abs=1e-5)
        score, label = max((score, label) for label, score in line["scores"].items() if label != about["negative"])
        assert line["relations"] == ([label] if score > about["threshold"] else [])
        assert [line["relation"]] == (line["relations"] or [about["negative"]])
        assert len(line["attention"]) == len(line["token"])
        assert sum(line["attention"]) == pytest.approx(1, abs=1e-5)


def test_the_threshold_is_the_best_on_dev(made):
    about = json.loads(relix("inspect", made / "plain", "--json").stdout)
    gold = [record["relation"] for record in json_lines((made / "dev.jsonl").read_text())]
    lines = predict(made / "plain", made / "dev.jsonl", "--scores")

    tops = [max((s, label) for label, s in line["scores"].items() if label != about["negative"]) for line in lines]

    def f1(threshold):
        said = [label == truth for (score, label), truth in zip(tops, gold) if score > threshold]
        return 2 * sum(said) / (len(said) + sum(truth != about["negative"] for truth in gold))

    assert f1(about["threshold"]) == pytest.approx(max(f1(step / 1000) for step in range(1000)))


@pytest.mark.parametrize("run", ["plain", "bags"])
def test_a_bag_takes_each_highest_score_and_names_its_evidence(made, run):
    bags = defaultdict(list)
    for line in predict(made / run, made / "test.jsonl", "--scores", "--level", "sentence"):
        bags[line["h"]["id"], line["t"]["id"]].append(line)
    lines = predict(made / run, made / "test.jsonl", "--scores", "--level", "bag")
    assert [(line["h"]["id"], line["t"]["id"]) for line in lines] == list(bags)
    assert max(line["sentences"] for line in lines) > 1
    for line, members in zip(lines, bags.values()):
        assert line["scores"] == {label: max(m["scores"][label] for m in members) for label in line["scores"]}
        assert line["evidence"] == max(members, key=lambda m, label=line["relation"]: m["scores"][label])["id"]


def test_an_ensemble_votes(made):
    members = [made / "three" / f"seed-{seed}" for seed in (1, 2, 3)]
    own = [predict(member, made / "test.jsonl", "--scores") for member in members]
    together = predict(made / "three", made / "test.jsonl", "--scores")
    assert together == predict(*members, made / "test.jsonl", "--scores")
    assert any(len({line["relation"] for line in lines}) > 1 for lines in zip(*own))
    for line, *lines in zip(together, *own):
        means = {label: sum(m["scores"][label] for m in lines) / 3 for label in line["scores"]}
        votes = Counter(m["relation"] for m in lines)
        assert line["scores"] == pytest.approx(means, abs=1e-6)
        assert line["relation"] == max(votes, key=lambda label, v=votes, m=means: (v[label], m[label]))


@pytest.mark.parametrize("level", ["sentence", "bag"])
def test_ranks_and_threads_change_no_answer(made, level):
    args = [made / "plain", made / "train.jsonl", "--level", level, "--attention"]
    alone = predict(*args, "--threads", 1)
    assert predict(*args, "--threads", 3) == alone
    assert predict(*args, ranks=3) == alone


def test_three_records_on_four_ranks(made, tmp_path):
    path = write_lines(tmp_path / "three.jsonl", [{**ADA, "id": name} for name in "cab"])
    assert [line["id"] for line in predict(made / "plain", path, ranks=4)] == list("cab")
    assert [line["id"] for line in predict(made / "plain", stdin=path.read_text(), ranks=2)] == list("cab")


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_bad_record_gets_a_line_and_the_rest_are_answered(made, tmp_path, ranks):
    path = write_lines(tmp_path / "in.jsonl", [ADA] * 300 + [{**ADA, "t": {"pos": [12, 99]}}, ADA])
    done = relix("predict", made / "plain", path, status=2, ranks=ranks)
    lines = json_lines(done.stdout)
    assert [line["id"] for line in lines] == list(range(1, 303))
    assert [line["id"] for line in lines if "error" in line] == [301]
    assert "in.jsonl:301" in lines[300]["error"]
    assert done.stderr.count("1 record could not be used") == 1


def test_a_missing_annotation_is_named(made):
    [line] = predict(made / "annotated", stdin=json.dumps(ADA), status=2)
    assert "POS tags" in line["error"]
    assert "POS tags" in relix("eval", made / "annotated", made / "data", status=2).stderr
    assert "POS tags" in relix("eval", made / "annotated", made / "test-plain.jsonl", status=2).stderr


def test_a_sentence_is_never_truncated(made):
    tokens = ["the"] * 300
    record = {"token": tokens, "h": {"pos": [5, 6]}, "t": {"pos": [290, 291]}}
    [line] = predict(made / "plain", "--attention", stdin=json.dumps(record))
    assert len(line["attention"]) == 300
    assert line["t"]["pos"] == [290, 291]


@pytest.mark.parametrize(("run", "headline"), [("plain", "f1"), ("bags", "auc")])
def test_eval_gives_the_runs_scores_from_data_and_from_the_file(made, run, headline):
    stored = json.loads((made / run / "result.json").read_text())["test"]
    assert stored[headline] > 0.2
    assert scores(made / run, made / "data") == scores(made / run, made / "data", ranks=3) == stored
    stored.pop("shared_pairs", None)
    assert scores(made / run, made / "test-plain.jsonl") == stored
    assert scores(made / run, made / "test-plain.jsonl", ranks=2) == stored


def test_eval_counts_what_it_cannot_answer_as_missed(made, tmp_path):
    records = json_lines((made / "test-plain.jsonl").read_text())
    clean = scores(made / "plain", made / "test-plain.jsonl")
    positive = next(r for r in records if r["relation"] in clean["by_relation"])
    extra = [{**positive, "relation": "unheard_of"}, {**positive, "h": {"pos": [900, 901]}}]
    got = scores(made / "plain", write_lines(tmp_path / "more.jsonl", records + extra))
    facts = sum(r["relation"] in clean["by_relation"] for r in records)
    assert got["examples"] == len(records) + 2
    assert got["recall"] == pytest.approx(clean["recall"] * facts / (facts + 2))
    assert "no relation" in relix("eval", made / "plain", made / "new.jsonl", status=2).stderr


def test_the_model_file_is_plain_safetensors_without_paths(made):
    path = made / "annotated" / "model.safetensors"
    with safe_open(path, "np") as file:
        assert file.metadata()["version"] == "2"
        assert len(json.loads(file.metadata()["words"])) == len(file.get_tensor("words.weight"))
    assert made.name.encode() not in path.read_bytes()


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_damaged_model_gets_one_message(made, tmp_path, ranks):
    good = (made / "plain" / "model.safetensors").read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (3, 300, len(good) - 5)]
    for bad in [good[:-10], b"", *flipped][: 2 if ranks else None]:
        (tmp_path / "bad.safetensors").write_bytes(bad)
        done = relix("predict", tmp_path / "bad.safetensors", made / "new.jsonl", status=2, ranks=ranks)
        assert done.stderr.count("bad.safetensors is damaged") == 1
        assert not done.stdout


def test_missing_inputs_are_named(made, tmp_path):
    assert "nowhere.jsonl" in relix("predict", made / "plain", tmp_path / "nowhere.jsonl", status=2).stderr
    assert "not finished" in relix("predict", tmp_path, made / "new.jsonl", status=2).stderr
    assert "did you mean --scores?" in relix("predict", made / "plain", "--score", status=2).stderr
