"""relix score against worked cases, SemEval's official figures and scikit-learn."""

import json
import random

import pytest
from pytest import approx

from corpora import record, write
from harness import REAL_DATA, needs_real_data, relix


def run(folder, gold, predictions, *flags, status=0):
    return relix("score", write(folder / "gold", gold), write(folder / "answers", predictions), *flags, status=status)


def score(folder, gold, predictions, *flags):
    return json.loads(run(folder, gold, predictions, "--json", *flags).stdout)


def labelled(labels):
    return [record(relation=label, id=f"s{i}") for i, label in enumerate(labels)]


def test_every_kind_of_gold_and_prediction_file(tmp_path):
    gold, guesses = ["A", "A", "B", "B", "NA"], ["A", "B", "NA", "NA", "A"]
    with_ids = [f"s{i}\t{label}" for i, label in enumerate(guesses)]
    forms = [
        "\n".join(guesses),
        "Label\n" + "\n".join(guesses).replace("NA", "no_relation"),
        "\n".join(with_ids[::-1]),
        "\ufeffID\tlabel\r\n\r\n" + " \r\n".join(with_ids),
        "\n".join(f'"s{i}"\t"{label}"' for i, label in enumerate(guesses)),
        labelled(guesses)[::-1],
        json.dumps([{"relation": label} for label in guesses], indent=1),
    ]
    for key in (labelled(gold), "".join(f"s{i}\t{label}\n" for i, label in enumerate(gold))):
        for form in forms:
            found = score(tmp_path, key, form)
            figures = [found[name] for name in ("examples", "precision", "recall", "f1", "macro_f1", "accuracy")]
            assert figures == approx([5, 1 / 3, 1 / 4, 2 / 7, 1 / 4, 1 / 5]), form


def test_all_negative_predictions_are_called_out(tmp_path):
    found = score(tmp_path, "A\nNA\n", "NA\nNA\n")
    assert (found["precision"], found["recall"], found["f1"]) == (None, 0, 0)
    assert "every prediction is the negative label" in run(tmp_path, "A\nNA\n", "NA\nNA\n").stdout


def test_directions_are_pooled_but_must_be_right(tmp_path):
    found = score(tmp_path, "C(e1,e2)\nC(e2,e1)\nOther\n", "C(e1,e2)\nC(e1,e2)\nD(e1,e2)\n")
    assert found["by_relation"]["C"] == {
        "precision": 0.5,
        "recall": 0.5,
        "f1": 0.5,
        "gold": 2,
        "predicted": 2,
        "correct": 1,
    }
    assert (found["macro_f1"], found["f1"]) == (0.5, 0.4)


def test_ids_that_do_not_match_are_reported(tmp_path):
    done = run(tmp_path, labelled("AAA"), "s0\tA\ns9\tA\ns0\tA\n", "--json")
    found = json.loads(done.stdout)
    assert (found["missing"], found["unmatched"], found["precision"], found["recall"]) == (2, 2, 1, approx(1 / 3))
    assert "'s1'" in done.stderr
    assert "'s9'" in done.stderr
    assert "no id in" in run(tmp_path, labelled("AA"), "1\tA\n2\tA\n", status=2).stderr
    assert "1 predictions" in run(tmp_path, labelled("AA"), "A\n", status=2).stderr
    assert "answers:2:" in run(tmp_path, labelled("AA"), '{"relation": "A"}\n{"id": }\n', status=2).stderr
    assert "answers:2: this line is JSON" in run(tmp_path, labelled("A"), '```\n{"relation": "A"}\n', status=2).stderr
    assert "gold:1:" in run(tmp_path, [record(relation=None)], "A\n", status=2).stderr
    assert "'nill'" in run(tmp_path, "A\nnil\n", "A\nnil\n", "--negative", "nill", status=2).stderr


def test_pairs_of_one_sentence_are_matched_by_spans_and_scored_as_sets(tmp_path):
    relations = [{"type": t, "head": h, "tail": e} for t, h, e in [("p", 0, 1), ("q", 0, 1), ("back", 2, 0)]]
    gold = [{"tokens": list("abc"), "entities": [{"start": i, "end": i + 1} for i in range(3)], "relations": relations}]

    def answer(head, tail, relation, *relations):
        return {
            "id": 1,
            "h": {"pos": [head, head + 1]},
            "t": {"pos": [tail, tail + 1]},
            "relation": relation,
            "relations": relations,
        }

    right = [answer(1, 2, "NA"), answer(2, 0, "back"), answer(0, 1, "p", "p", "q")]
    assert score(tmp_path, gold, right)["accuracy"] == 1
    found = score(tmp_path, gold, [right[0], answer(0, 2, "back"), answer(0, 1, "p", "p")])
    assert (found["precision"], found["recall"]) == (0.5, approx(1 / 3))


@needs_real_data
@pytest.mark.parametrize("case, official", [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_semeval_official_cases(tmp_path, case, official):
    files = [
        (REAL_DATA / "semeval" / "scorer-cases" / f"{name}{case}.txt").read_bytes()
        for name in ("answer_key", "proposed_answer")
    ]
    assert round(100 * score(tmp_path, *files)["macro_f1"], 2) == official


@pytest.mark.parametrize("hits, average_precision, auc", [([1, 1, 0, 0], 1, 0.5), ([1, 0, 1, 0], 0.8333, 0.2917)])
def test_worked_rankings(tmp_path, hits, average_precision, auc):
    gold = [record(relation="r" if hit else "NA", ids=(f"h{i}", "t")) for i, hit in enumerate(hits)]
    found = score(tmp_path, gold, "".join(f"{i + 1}\tr\t{0.9 - i / 10}\n" for i in range(4)), "--level", "bag")
    assert (found["facts"], found["average_precision"], found["auc"]) == approx((2, average_precision, auc), abs=1e-4)
    assert found["precision_at"] == {"100": None, "200": None, "300": None}


def test_a_fact_counts_once_however_many_sentences_state_it(tmp_path):
    gold = [record(relation=label, ids="ht") for label in "AAAAABC"]
    answer = record(ids="ht", scores={"NA": 1, "A": 0.9, "B": 0.8, "C": 0.7, "D": 0.1})
    found = score(tmp_path, gold, [answer], "--level", "bag")
    assert [found[key] for key in ("bags", "facts", "average_precision", "max_f1")] == [1, 3, 1, 1]


def test_ties_go_by_pair_and_then_by_label(tmp_path):
    gold = [record(relation="NA", ids="bz"), record(relation="B", ids="az")]
    answers = [record(ids=ids, scores={"B": 0.5, "A": 0.5}) for ids in ("bz", "az")]
    assert score(tmp_path, gold, answers, "--level", "bag")["average_precision"] == 1 / 2


@pytest.mark.parametrize("seed", range(3))
def test_sentence_scores_agree_with_scikit_learn(tmp_path, seed):
    metrics = pytest.importorskip("sklearn.metrics")
    rng = random.Random(seed)
    gold = rng.choices(["NA", *"ABCD"], k=300)
    guesses = [label if rng.random() < 0.5 else rng.choice(["NA", *"ABCE"]) for label in gold]
    found = score(tmp_path, labelled(gold), labelled(guesses))
    micro = metrics.precision_recall_fscore_support(gold, guesses, labels=list("ABCDE"), average="micro")
    assert (found["precision"], found["recall"], found["f1"]) == approx(micro[:3])
    assert found["macro_f1"] == approx(metrics.f1_score(gold, guesses, labels=list("ABCD"), average="macro"))
    assert found["accuracy"] == approx(metrics.accuracy_score(gold, guesses))


@pytest.mark.parametrize("seed", range(3))
def test_bag_scores_agree_with_scikit_learn(tmp_path, seed):
    metrics = pytest.importorskip("sklearn.metrics")
    rng = random.Random(seed)
    gold = [
        record(relation=rng.choice(["NA", "NA", *"ABC"]), ids=(f"h{rng.randrange(150)}", "t"), id=i) for i in range(300)
    ]
    distinct = iter(rng.sample(range(1 << 20), 900))
    answers = [{"id": i, "scores": {label: next(distinct) / (1 << 20) for label in "ABC"}} for i in range(300)]
    best = {}
    for line, answer in zip(gold, answers):
        for label, value in answer["scores"].items():
            best[line["h"]["id"], label] = max(value, best.get((line["h"]["id"], label), 0))
    facts = {(line["h"]["id"], line["relation"]) for line in gold}
    truth, values = [claim in facts for claim in best], list(best.values())
    precision, recall = (curve[-2::-1] for curve in metrics.precision_recall_curve(truth, values)[:2])

    found = score(tmp_path, gold, answers, "--level", "bag")
    assert (found["bags"], found["facts"]) == (len(best) // 3, sum(truth))
    assert found["average_precision"] == approx(metrics.average_precision_score(truth, values))
    assert found["auc"] == approx(metrics.auc(recall, precision))
    assert found["max_f1"] == approx(max(2 * p * r / (p + r) for p, r in zip(precision, recall) if r))
    assert found["precision_at"] == approx({str(rank): precision[rank - 1] for rank in (100, 200, 300)})
    assert found["precision_at_recall"] == approx({str(r): precision[recall >= r][0] for r in (0.1, 0.2, 0.3, 0.4)})


@pytest.mark.parametrize(
    "level, keys", [("sentence", ["f1", "macro_f1", "accuracy"]), ("bag", ["auc", "bags", "facts"])]
)
def test_scoring_the_output_of_predict_equals_eval(tmp_path, level, keys):
    relix("demo", "--out", tmp_path, "--sentences", 200)
    test, data, model = tmp_path / "test.jsonl", tmp_path / "data", tmp_path / "run"
    relix("import", "--train", tmp_path / "train.jsonl", "--test", test, "--out", data)
    relix(
        "train",
        data,
        "--out",
        model,
        "--preset",
        "fast",
        "--epochs",
        2,
        "--batch-size",
        20,
        "--word-size",
        8,
        "--hidden",
        8,
    )
    expected = json.loads(relix("eval", model, data, "--level", level, "--json").stdout)
    answers = relix("predict", model, test, "--level", level, "--scores").stdout
    for gold in (test, data):
        found = json.loads(relix("score", gold, "-", "--level", level, "--json", stdin=answers).stdout)
        assert [found[key] for key in keys] == approx([expected[key] for key in keys])


def mentioned(*relations):
    entities = [{"type": "M", "start": i, "end": i + 1} for i in (0, 2)]
    return [{"id": "a", "tokens": list("abcd"), "entities": entities, "relations": list(relations)}]


def between(head, tail, relation):
    return {"id": "a", "h": {"pos": head}, "t": {"pos": tail}, "relation": relation}


def test_a_symmetric_relation_is_right_either_way_round(tmp_path):
    gold, forwards = mentioned({"type": "Compare", "head": 1, "tail": 0}), between([0, 1], [2, 3], "Compare")
    assert score(tmp_path, gold, [forwards])["f1"] == 0
    for answers in ([forwards], [forwards | {"entities_given": False}], [forwards, between([2, 3], [0, 1], "Compare")]):
        assert score(tmp_path, gold, answers, "--symmetric", "Compare")["f1"] == 1


def test_an_answer_on_a_span_that_the_gold_lacks_is_false(tmp_path):
    gold, right = mentioned({"type": "r", "head": 0, "tail": 1}), between([0, 1], [2, 3], "r")
    wrong = between([0, 1], [2, 4], "r")
    found = score(tmp_path, gold, [right, wrong])
    assert (found["precision"], found["recall"], found["entities_given"]) == (0.5, 1, False)
    assert score(tmp_path, gold, [wrong])["f1"] == 0


def test_both_orders_of_a_pair_are_counted(tmp_path):
    gold, right = mentioned({"type": "r", "head": 0, "tail": 1}), between([0, 1], [2, 3], "r")
    assert score(tmp_path, gold, [between([2, 3], [0, 1], "NA"), right])["f1"] == 1
    assert score(tmp_path, gold, [right, between([2, 3], [0, 1], "r")])["precision"] == 0.5


def test_the_gold_does_not_choose_which_answer_counts(tmp_path):
    found = score(tmp_path, labelled("A"), [{"id": "s0", "relation": "A", "relations": ["A", "B"]}])
    assert (found["precision"], found["accuracy"]) == (0.5, 0)
