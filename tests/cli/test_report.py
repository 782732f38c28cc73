"""A report's numbers, against ones worked out here from what `relix predict` writes."""

import json
import shutil
from collections import Counter
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score

from harness import json_lines, relix, write_lines
from package import TINY, corpus, held_out, needs_plain_build, report, rows, trained

pytestmark = needs_plain_build


@cache
def written(*runs):
    return report(corpus() / "-".join(("report", *runs)), *map(trained, runs))


def negative():
    return json.loads(relix("inspect", corpus() / "data", "--json").stdout)["negative"]


def answers(run, *flags):
    return json_lines(relix("predict", trained(run), corpus() / "test-plain.jsonl", *flags).stdout)


def recorded(run):
    return json.loads((trained(run) / "result.json").read_text())


def micro_f1(gold, given, **options):
    return f1_score(gold, given, labels=sorted({*gold, *given} - {negative()}), average="micro", **options)


def pair_of(record):
    return record["h"]["id"], record["t"]["id"]


def ranked(run):
    """Every (bag, relation) as arrays of the bag's number, whether it is a fact, and its score."""
    facts, none = {(pair_of(r), r["relation"]) for r in held_out()}, negative()
    claims = [
        (number, (pair_of(bag), label) in facts, score)
        for number, bag in enumerate(answers(run, "--scores"))
        for label, score in bag["scores"].items()
        if label != none
    ]
    return map(np.array, zip(*claims))


def test_results_are_the_runs_own():
    table = {(row["run"], row["model"]): row for row in rows(written("short", "ensemble") / "results.csv")}
    seeds = recorded("ensemble")
    f1 = [member["test"]["f1"] for member in seeds["members"]]
    median = sorted(seeds["members"], key=lambda member: member["dev"]["f1"])[1]
    wanted = {
        ("short", "seed 1"): recorded("short")["test"]["f1"],
        **{("ensemble", f"seed {i + 1}"): f1[i] for i in range(3)},
        ("ensemble", "mean"): np.mean(f1),
        ("ensemble", "deviation"): np.std(f1, ddof=1),
        ("ensemble", f"median (seed {median['seed']})"): median["test"]["f1"],
        ("ensemble", "ensemble"): micro_f1(
            [r["relation"] for r in held_out()], [a["relation"] for a in answers("ensemble")]
        ),
    }
    assert {key: float(row["f1"]) for key, row in table.items()} == pytest.approx(wanted)


def test_confusions_errors_and_attention_match_predictions():
    folder, given, none = written("short", "ensemble"), answers("ensemble", "--attention"), negative()
    pairs = [(record["relation"], answer) for record, answer in zip(held_out(), given)]
    counts = {(row["gold"], row["predicted"]): int(row["count"]) for row in rows(folder / "confusions-2.csv")}
    assert counts == Counter((gold, answer["relation"]) for gold, answer in pairs)

    def kind(gold, answer):
        return "spurious" if gold == none else "missed" if answer["relation"] == none else "confused"

    wrong = sorted(((kind(g, a), a) for g, a in pairs if g != a["relation"]), key=lambda error: -error[1]["score"])
    assert len(wrong) > 10
    for name in ("spurious", "confused", "missed"):
        shown = [(row["id"], row["h"], row["t"]) for row in rows(folder / "errors-2.csv") if row["kind"] == name]
        assert shown == [(a["id"], a["h"]["name"], a["t"]["name"]) for k, a in wrong if k == name][:10]

    by_id, cells = {answer["id"]: answer for answer in given}, rows(folder / "attention-2.csv")
    assert len({cell["id"] for cell in cells}) >= 4
    for cell in cells:
        answer, position = by_id[cell["id"]], int(cell["position"])
        assert cell["token"] == answer["token"][position]
        assert float(cell["weight"]) == pytest.approx(answer["attention"][position], abs=1e-6)


@pytest.mark.parametrize("trait, width", [("length", 10), ("distance", 3)])
def test_robustness_is_micro_f1_by_bin(trait, width):
    bins = {}
    for example, answer in zip(
        json_lines(relix("dump", corpus() / "data", "--split", "test").stdout), answers("ensemble")
    ):
        first, second = sorted([example["h"]["pos"], example["t"]["pos"]])
        size = len(example["token"]) if trait == "length" else second[0] - first[1]
        bins.setdefault(min(size // width, 10) * width, []).append((example["relation"], answer["relation"]))
    found = [row for row in rows(written("short", "ensemble") / f"robustness-{trait}.csv") if row["run"] == "ensemble"]
    assert {int(row["from"]): int(row["count"]) for row in found} == {start: len(bin) for start, bin in bins.items()}
    for row in (row for row in found if row["f1"]):
        assert float(row["f1"]) == pytest.approx(micro_f1(*zip(*bins[int(row["from"])])))


def test_entities_are_counted_from_tags_and_rejected_records_are_misses(tmp_path):
    def record(number, ner, tail, relation):
        tags = ner.split()
        spans = {"h": {"pos": [0, 1]}, "t": {"pos": [tail, tail + 1]}}
        return {"token": [f"w{number}"] * len(tags), "ner": tags, "relation": relation, **spans}

    shapes = [("PER O LOC", 2), ("PER O ORG ORG DATE LOC O ORG", 5), ("B-PER B-PER I-PER B-PER B-LOC", 4), ("O O", 7)]
    train = write_lines(tmp_path / "train", [record(i, *shapes[i % 3], "ab"[i % 2]) for i in range(30)])
    test = write_lines(tmp_path / "test", [record(i, *shape, "a") for i, shape in enumerate(shapes)])
    relix("import", "--train", train, "--test", test, "--max-rejected", 0.5, "--out", tmp_path / "data")
    relix("train", tmp_path / "data", "--out", tmp_path / "run", *TINY, "--steps", 2)
    folder = report(tmp_path / "report", tmp_path / "run")
    assert [(r["from"], r["count"]) for r in rows(folder / "robustness-entities.csv")] == [
        ("2", "1"),
        ("4", "1"),
        ("5", "1"),
    ]
    assert [(r["from"], r["count"]) for r in rows(folder / "robustness-between.csv")] == [("0", "1"), ("2", "2")]
    assert {"gold": "a", "predicted": "(no answer)", "count": "1"} in rows(folder / "confusions-1.csv")
    assert float(rows(folder / "precision-recall.csv")[-1]["recall"]) == 0.75


def check_bootstrap(found, scores_of, size):
    """Against other draws, so only to within a fraction of the spread."""
    random = np.random.default_rng(0)
    whole = scores_of(np.ones(size))
    drawn = np.array([scores_of(random.multinomial(size, [1 / size] * size)) for _ in range(400)])
    gains = drawn[:, 1] - drawn[:, 0]
    assert [float(row["score"]) for row in found] == pytest.approx(whole, abs=1e-4)
    assert float(found[1]["difference"]) == pytest.approx(whole[1] - whole[0], abs=1e-4)
    for row, prefix, values in [
        (found[0], "", drawn[:, 0]),
        (found[1], "", drawn[:, 1]),
        (found[1], "difference_", gains),
    ]:
        interval = [float(row[prefix + "low"]), float(row[prefix + "high"])]
        assert interval == pytest.approx(np.percentile(values, [2.5, 97.5]), abs=0.5 * values.std())
    assert float(found[1]["p"]) == pytest.approx(2 * min((gains <= 0).mean(), (gains >= 0).mean()), abs=0.1)


def test_the_paired_bootstrap_of_sentences():
    gold, none = np.array([record["relation"] for record in held_out()]), negative()
    given = [np.array([answer["relation"] for answer in answers(run)]) for run in ("short", "ensemble")]

    def scores_of(weights):
        return [
            2 * (weights @ ((g == gold) & (g != none))) / (weights @ (g != none) + weights @ (gold != none))
            for g in given
        ]

    check_bootstrap(rows(written("short", "ensemble") / "bootstrap.csv"), scores_of, len(gold))


def test_the_paired_bootstrap_of_bags():
    runs = [list(ranked(run)) for run in ("short-bag", "bag")]

    def scores_of(weights):
        copies = [weights[bags].astype(int) for bags, _, _ in runs]
        return [
            average_precision_score(hits.repeat(n), scores.repeat(n) - 1e-13 * np.arange(n.sum()))
            for (_, hits, scores), n in zip(runs, copies)
        ]

    check_bootstrap(rows(written("short-bag", "bag") / "bootstrap.csv"), scores_of, runs[0][0].max() + 1)


def test_a_bags_curve_and_evidence():
    folder = written("short-bag", "bag")
    _, hits, scores = ranked("bag")
    found = np.cumsum(hits[np.argsort(-scores)])
    points = [row for row in rows(folder / "precision-recall.csv") if row["curve"] == "bag"]
    assert len(points) == hits.sum()
    for point in points:
        rank = int(point["rank"])
        assert (float(point["precision"]), float(point["recall"])) == pytest.approx(
            (found[rank - 1] / rank, found[rank - 1] / hits.sum())
        )
    carried = {(bag["evidence"], bag["relation"], str(bag["sentences"])) for bag in answers("short-bag")}
    errors = rows(folder / "errors-1.csv")
    assert any(row["sentences"] != "1" for row in errors)
    assert {(row["id"], row["predicted"], row["sentences"]) for row in errors} <= carried


def test_runs_are_compared_only_on_one_test_set(tmp_path):
    """Other training data and another order do not make another test set. One other label does."""
    changed = held_out()
    changed[0]["relation"] = next(r["relation"] for r in changed if r["relation"] != changed[0]["relation"])
    for name, records in [("same", held_out()[::-1]), ("other", changed)]:
        test = write_lines(tmp_path / f"{name}.jsonl", records)
        relix("import", "--train", corpus() / "dev-plain.jsonl", "--test", test, "--out", tmp_path / f"{name}-data")
        relix("train", tmp_path / f"{name}-data", "--out", tmp_path / name, *TINY, "--preset", "fast", "--steps", 2)
    after = rows(report(tmp_path / "a", tmp_path / "same", trained("short")) / "bootstrap.csv")[1]
    before = rows(written("short", "ensemble") / "bootstrap.csv")[0]
    assert (after["low"], after["high"]) == (before["low"], before["high"])
    for runs, words in [
        ((trained("short"), tmp_path / "other"), "different test sets"),
        ((trained("short"), trained("bag")), "at bag level"),
        ((trained("short"), trained("short")), "named twice"),
        ((corpus() / "data",), "not a finished run"),
    ]:
        assert words in report(tmp_path / "refused", *runs, status=2)
    assert not (tmp_path / "refused").exists()


def test_a_moved_run_finds_its_data_and_stale_scores_are_passed_over(tmp_path):
    wanted = rows(written("short", "ensemble") / "confusions-1.csv")
    run = shutil.copytree(
        trained("short"), tmp_path / "far" / "away" / "run", ignore=shutil.ignore_patterns("data.json")
    )
    shutil.copy(trained("ensemble") / "seed-1" / "test.scores", run)
    assert "--data" in report(tmp_path / "report", run, status=2)
    assert "was not trained on" in report(tmp_path / "report", run, "--data", tmp_path, status=2)
    assert rows(report(tmp_path / "report", run, "--data", corpus() / "data") / "confusions-1.csv") == wanted


def test_nothing_of_the_users_is_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "index.html" in report(tmp_path, trained("short"), status=2)
    assert (tmp_path / "index.html").read_text() == "mine"

    folder = shutil.copytree(written("short", "ensemble"), tmp_path / "again")
    (folder / "notes.txt").write_text("mine")
    (folder / "relations-2.tex").write_text("edited")
    report(folder, trained("short"), "--split", "dev")
    assert not (folder / "confusions-2.svg").exists() and "The dev set" in (folder / "index.html").read_text()
    assert [(folder / name).read_text() for name in ("notes.txt", "relations-2.tex")] == ["mine", "edited"]
    (folder / "results.tex").write_text("edited")
    assert "results.tex" in report(folder, trained("short"), status=2)


@pytest.mark.parametrize(
    "text",
    [
        "1.0\t0.1\t0.9\tsan_juan, ca /location/contains\n0.5\t0.4\t0.2\tx y z\n",
        "# from the paper\n0.5 0.4\n\n1 0.1\n",
        '\ufeffA title\r\nRecall;"Precision"\r\n0.1;1\r\n0.4;0.5\r\n;\r\n',
        "1.0, 0.1\n0.5, 0.4",
    ],
)
def test_published_curves_are_read(tmp_path, text):
    from relix.report.curves import Curve, read

    (tmp_path / "p=1.txt").write_text(text, newline="")
    assert read(str(tmp_path / "p=1.txt")) == Curve("p=1", [(1.0, 0.1), (0.5, 0.4)])


@pytest.mark.parametrize(
    "text, words",
    [
        ("1 0.1\n95 20\n", "curve:2: the precision is 95"),
        ("precision;recall\n1;0,1\n0,5;0,4\n", "curve:2: the recall is '0,1'"),
        ("0.1 1\n0.2 0.7\n0.3 0.8\n", "curve:3: the recall turns back"),
        ("1\n0.5\n", "curve:1: the recall is missing"),
        ("1,0.1\n#DIV/0!,0.2\n0.5,0.4\n", "curve:2: the precision is '#DIV/0!'"),
        ("", "at least two points"),
    ],
)
def test_a_bad_curve_is_refused_by_line(tmp_path, text, words):
    (tmp_path / "curve").write_text(text)
    assert words in report(tmp_path / "report", "no-run", "--curve", f"Theirs={tmp_path / 'curve'}", status=2)
