"""One decision rule: what predict asserts is what every scorer counts, with given and with found entities."""

import json
import random
import re
import shutil
import subprocess
from functools import cache
from operator import itemgetter
from pathlib import Path

import pytest

from harness import SANITIZED, command, json_lines, relix, write_lines
from package import needs_plain_build, report, rows
from runs import few_sentences, make_data, records, result, train

FORMS = {
    "P joined O": [(0, "works_for", 1)],
    "O hired P": [(1, "works_for", 0)],
    "P founded O": [(0, "works_for", 1), (0, "owns", 1)],
    "P met P near O": [(0, "knows", 1)],
    "P slept": [],
    "it rained": [],
}


def listed(count, seed):
    """Records that list their mentions. Some lose a mention, a type or a relation, so that every model errs."""
    rng = random.Random(seed)
    for _ in range(count):
        form, facts = rng.choice(list(FORMS.items()))
        tokens, entities = [f"w{rng.randrange(9)}"], []
        for word in form.split():
            if word in "PO":
                kind = rng.choice("PO") if rng.random() < 0.05 else word
                entities.append({"type": kind, "start": len(tokens), "end": len(tokens) + 1})
            tokens.append(f"{word}{rng.randrange(6)}" if word in "PO" else word)
        if entities and rng.random() < 0.1:
            entities.pop()
        kept = [(h, label, t) for h, label, t in facts if max(h, t) < len(entities) and rng.random() < 0.85]
        relations = [{"type": label, "head": h, "tail": t} for h, label, t in kept]
        yield {"tokens": tokens, "entities": entities, "relations": relations}


def several(count, seed):
    """Triples by name, of which a pair may have two, and whose tail may stand twice in the text."""
    for record in listed(3 * count, seed):
        names = [record["tokens"][entity["start"]] for entity in record["entities"]]
        triples = [[names[r["head"]], r["type"], names[r["tail"]]] for r in record["relations"]]
        if triples and len(set(names)) == len(names):
            yield {"text": " ".join(record["tokens"] + names[1:2] * (len(triples) - 1)), "triple_list": triples}


CORPORA = {
    "single": lambda count, seed: records(count, seed, noise=0.3),
    "rare": lambda count, seed: (
        r | {"relation": r["relation"] if r["relation"] == "owns" else "NA"} for r in records(count, seed, noise=0.6)
    ),
    "positive": lambda count, seed: records(count, seed, cues={"a": "x", "b": "y", "c": "z"}, noise=0.3),
    "bags": lambda count, seed: records(count // 2, seed, bag_size=few_sentences, noise=0.3),
    "listed": listed,
    "several": several,
}
QUICK = ["--epochs", 3, "--learning-rate", 0.03]
OPTIONS = {
    "enriched": ["--epochs", 3, "--path-size", 4],
    "pcnn-att": [*QUICK, "--filters", 8],
    "tagger": [*QUICK, "--character-size", 4],
    "joint": ["--epochs", 6, "--learning-rate", 0.02, "--character-size", 4, "--head-size", 16],
}


class Workshop:
    """Corpora and runs, each made when it is first asked for."""

    def __init__(self, folder):
        self.folder = folder
        self.data, self.run = cache(self._data), cache(self._run)

    def file(self, corpus, split="test"):
        return self.data(corpus).parent / f"{split}.jsonl"

    def _data(self, corpus):
        (self.folder / corpus).mkdir()
        flags = []
        for seed, (split, count) in enumerate({"train": 300, "dev": 150, "test": 150}.items()):
            flags += [f"--{split}", write_lines(self.folder / corpus / f"{split}.jsonl", CORPORA[corpus](count, seed))]
        relix("import", *flags, "--out", self.folder / corpus / "data")
        return self.folder / corpus / "data"

    def _run(self, corpus, preset, *more):
        run = self.folder / corpus / "".join(map(str, (preset, *more)))
        train(self.data(corpus), run, "--preset", preset, *OPTIONS.get(preset, QUICK), *more)
        return run


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("decision"))


def predict(*args, **options):
    return json_lines(relix("predict", *args, **options).stdout)


def paired(shop, corpus, split="test"):
    """The split as a file that a relation model can read to the end."""
    usable = [r for r in json_lines(shop.file(corpus, split).read_text()) if r.get("entities", True)]
    return write_lines(shop.folder / corpus / f"{split}-paired.jsonl", usable)


def scores(command, *args, **options):
    return json.loads(relix(command, *args, "--json", **options).stdout)


def gold_facts(path, typed=True, bags=False):
    facts = set()
    for number, record in enumerate(json_lines(path.read_text()), 1):
        if "triple_list" in record:
            facts |= {(number, *triple) for triple in record["triple_list"]}
        elif "entities" in record:
            ends = [(e["start"], e["end"], typed and e["type"]) for e in record["entities"]]
            facts |= {(number, ends[r["head"]], r["type"], ends[r["tail"]]) for r in record["relations"]}
        elif record["relation"] != "NA":
            h, t = (record[role]["id"] if bags else (*record[role]["pos"], False) for role in "ht")
            facts.add((0 if bags else number, h, record["relation"], t))
    return facts


def pairs_of(lines):
    return [pair for line in lines for pair in line.get("pairs", [line])]


def asserted_facts(lines, typed=True, bags=False, by_name=False):
    facts = set()
    for line in pairs_of(lines):
        h, t = (
            line[role]["id" if bags else "name"]
            if bags or by_name
            else (*line[role]["pos"], typed and line[role].get("type", False))
            for role in "ht"
        )
        number = 0 if bags else line["id"]
        facts |= {(number, h, label, t) for label in line["relations"]}
        facts |= {(number, t, label, h) for label in line.get("inverse_relations", [])}
    return facts


def f1(gold, asserted):
    return pytest.approx(2 * len(gold & asserted) / (len(gold) + len(asserted)))


GIVEN = [
    ("single", "fast"),
    ("single", "enriched"),
    ("single", "fast", "--seeds", "1-3"),
    ("rare", "fast"),
    ("positive", "fast"),
    ("bags", "capsule"),
    ("bags", "pcnn-att"),
    ("several", "fast"),
    ("several", "capsule-pairs"),
    ("listed", "fast"),
    ("listed", "pairs"),
]
FOUND = [("listed", "fast"), ("listed", "joint"), ("several", "joint")]


def name(case):
    return " ".join(case)


def recorded(run):
    return result(run).get("ensemble", result(run))["test"]


@pytest.mark.parametrize("case", GIVEN, ids=name)
def test_every_scorer_counts_what_predict_asserts(shop, case):
    corpus, run, test = case[0], shop.run(*case), paired(shop, case[0])
    own_level = "bag" if corpus == "bags" else "sentence"
    for level in ("sentence", "bag") if corpus == "bags" else ("sentence",):
        answers = relix("predict", run, test, "--level", level).stdout
        lines, bags = json_lines(answers), level == "bag"
        wanted = f1(gold_facts(test, bags=bags), asserted_facts(lines, bags=bags, by_name=corpus == "several"))
        found = [scores("eval", run, gold, "--level", level) for gold in (test, shop.data(corpus))]
        found.append(scores("score", test, "-", "--level", level, stdin=answers))
        found += [recorded(run)] * (level == own_level)
        assert [(s["f1"], s["entities_given"]) for s in found] == [(wanted, True)] * len(found)
        assert 0.2 < found[0]["f1"] < 1
        assert all(line["relation"] in (line["relations"] or ["NA"]) for line in lines)
    most = max(len(line["relations"] + line.get("inverse_relations", [])) for line in lines)
    assert most > 1 if corpus in ("several", "listed") else most == 1


def tagger_flags(shop, corpus, preset):
    return [] if preset == "joint" else ["--tagger", shop.run(corpus, "tagger")]


@pytest.mark.parametrize("case", FOUND, ids=name)
def test_every_scorer_counts_answers_on_wrong_entities_as_false(shop, case):
    corpus, test = case[0], shop.file(case[0])
    model = [shop.run(*case), *tagger_flags(shop, *case)]
    by_pair, by_record = (relix("predict", *model, test, *flags).stdout for flags in ([], ["--per-record"]))
    evaluated = scores("eval", *model, test)
    found = [
        evaluated,
        scores("eval", *model, shop.data(corpus), ranks=2),
        *[recorded(model[0])] * (case[1] == "joint"),
    ]
    found += [scores("score", gold, "-", stdin=by_record) for gold in (test, shop.data(corpus))]
    assert all(s.items() >= evaluated.items() for s in found)
    found.append(scores("score", test, "-", stdin=by_pair))
    for typed in (True, False):
        wanted = f1(gold_facts(test, typed), asserted_facts(json_lines(by_pair), typed, by_name=corpus == "several"))
        assert [(s if typed else s["untyped"])["f1"] for s in found] == [wanted] * len(found)
    assert {s["entities_given"] for s in found} == {False}
    assert 0.2 < evaluated["f1"] < 1 and (corpus == "several" or evaluated["f1"] < evaluated["untyped"]["f1"])
    assert "entities were found" in relix("eval", *model, test).stdout


@needs_plain_build
@pytest.mark.parametrize("case", [("several", "fast"), ("bags", "pcnn-att")], ids=name)
def test_a_report_counts_what_predict_asserts_though_its_kept_scores_are_damaged(shop, case, tmp_path):
    """Its result is also made one of release 0.1.0, which followed another rule and lacks `entities_given`."""
    run, copy = shop.run(*case), shutil.copytree(shop.run(*case), tmp_path / "run")
    kept, sound = copy / "test.scores", (copy / "test.scores").read_bytes()
    kept.write_bytes(sound[:64] + bytes(len(sound) - 72) + sound[-8:])
    (copy / "result.json").write_text(json.dumps(result(run) | {"test": {"f1": 0.999}}))
    out = report(tmp_path / "report", copy)
    assert kept.read_bytes() == sound
    [row], bins = rows(out / "results.csv"), rows(out / "robustness-length.csv")
    counted = {key: sum(int(row[key]) for row in bins) for key in ("gold", "predicted", "correct")}
    assert counted.items() <= recorded(run).items()
    assert (float(row["f1"]), row["entities"]) == (recorded(run)["f1"], "given")
    assert all("given" in (out / f"{table}.tex").read_text() for table in ("results", "bootstrap", "relations-1"))
    assert ("Attention" in (out / "index.html").read_text()) == (case[1] == "fast")


@needs_plain_build
def test_a_report_on_found_entities_parts_their_mistakes_from_those_of_relations(shop, tmp_path):
    tagger, test = shop.run("listed", "tagger"), shop.file("listed")
    runs = [shop.run("listed", "fast", "--seeds", "1-2"), shop.run("listed", "joint")]
    out = report(tmp_path, *runs, "--tagger", tagger)
    gold, listings = gold_facts(test), json_lines(test.read_text())
    results = {(row["run"], row["model"]): row for row in rows(out / "results.csv")}
    seed = scores("eval", runs[0] / "seed-2", "--tagger", tagger, test)
    shown = results[runs[0].name, "seed 2"]
    assert [float(shown[key]) for key in ("f1", "entities_f1")] == [seed["f1"], seed["entities"]["f1"]]

    def mentions(lines):
        return {(i, (e["start"], e["end"], e["type"])) for i, line in enumerate(lines, 1) for e in line["entities"]}

    for run, flags, model, mistakes, headline in zip(
        runs,
        (["--tagger", tagger], []),
        ("ensemble", "seed 1"),
        rows(out / "mistakes.csv"),
        rows(out / "bootstrap.csv"),
    ):
        lines = predict(run, *flags, test, "--per-record")
        asserted, right = asserted_facts(lines), mentions(lines) & mentions(listings)
        assert float(results[run.name, model]["f1"]) == float(headline["score"]) == f1(gold, asserted)
        for kind, facts in (("false", asserted - gold), ("missed", gold - asserted)):
            of_relation = sum({(i, h), (i, t)} <= right for i, h, _, t in facts)
            counts = int(mistakes[f"{kind}_entity"]), int(mistakes[f"{kind}_relation"])
            assert counts == (len(facts) - of_relation, of_relation)
        point = [row for row in rows(out / "precision-recall.csv") if row["curve"] == run.name][-1]
        above = asserted_facts(predict(run, *flags, test, "--threshold", float(point["score"]) * 0.999999))
        assert float(point["recall"]) == pytest.approx(len(above & gold) / len(gold))
    assert "entities found" in (out / "index.html").read_text()
    assert "given entities" in report(tmp_path / "mixed", *runs, status=2)


@pytest.mark.parametrize("case", [("single", "fast"), ("listed", "joint")], ids=name)
def test_min_precision_takes_the_lowest_cut_that_reached_it_on_dev(shop, case):
    run, dev = shop.run(*case), shop.file(case[0], "dev")
    gold, lines = gold_facts(dev), predict(run, dev, "--threshold", 0, "--scores")
    claims = [
        (p["scores"][r], asserted_facts([p | {"relations": [r]}]).pop())
        for p in pairs_of(lines)
        for r in p["relations"]
    ]

    def above(cut):
        return {fact for score, fact in claims if score > cut}

    assert asserted_facts(predict(run, dev, "--threshold", 0.6)) == above(0.6)
    sets = [facts for step in range(1000) if (facts := above(step / 1000))]
    precisions = [len(facts & gold) / len(facts) for facts in sets]
    for wanted in (round(precisions[len(sets) // 2], 1), int(100 * max(precisions)) / 100):
        first = next(facts for facts, precision in zip(sets, precisions) if precision >= wanted)
        assert asserted_facts(predict(run, dev, "--min-precision", wanted)) == first
        assert scores("eval", run, dev, "--min-precision", wanted)["precision"] >= wanted


def test_a_precision_that_dev_never_reached_is_refused(shop, tmp_path):
    twins = [r | {"relation": label} for r in records(40, 9) for label in ("owns", "born_in")]
    flags = ["--train", shop.file("single", "train"), "--dev", write_lines(tmp_path / "dev.jsonl", twins)]
    relix("import", *flags, "--out", tmp_path / "data")
    train(tmp_path / "data", tmp_path / "run", "--preset", "fast", *QUICK)
    done = relix("predict", tmp_path / "run", tmp_path / "dev.jsonl", "--min-precision", 0.9, status=2)
    assert "the highest reached was 0.500" in done.stderr and not done.stdout
    assert "not both" in relix("predict", tmp_path / "run", "--threshold", 0.5, "--min-precision", 0.5, status=2).stderr
    assert "tagger" in relix("predict", shop.run("listed", "tagger"), "--threshold", 0.5, status=2).stderr


@pytest.mark.parametrize("case", [("rare", "fast"), ("bags", "capsule")], ids=name)
def test_scores_are_calibrated(shop, case):
    """On dev they add up to the number of facts, which a capsule's lengths are far from doing."""
    dev = shop.file(case[0], "dev")
    lines = predict(shop.run(*case), dev, "--scores")
    expected = sum(score for line in lines for label, score in line["scores"].items() if label != "NA")
    assert expected == pytest.approx(len(gold_facts(dev, bags=case[0] == "bags")), abs=3)


def test_a_model_without_a_negative_label_abstains_only_when_asked(shop):
    run, test = shop.run("positive", "fast"), shop.file("positive")
    lines = predict(run, test)
    assert all(line["relations"] == [line["relation"]] for line in lines)
    cut = sorted(line["score"] for line in lines)[len(lines) // 2] + 1e-6
    for line, strict in zip(lines, predict(run, test, "--threshold", cut), strict=True):
        assert strict["relation"] == (line["relation"] if line["score"] > cut else "NA")


@pytest.mark.parametrize("case", [("bags", "pcnn-att"), ("single", "fast")], ids=name)
def test_noise_in_a_bag_does_not_hide_its_fact(shop, case):
    """The noise is the sentence that is surest of having no relation."""
    run = shop.run(*case)
    sentences = json_lines(shop.file("single").read_text())
    lines = predict(run, shop.file("single"), "--scores", "--level", "sentence")
    noise = max(lines, key=lambda line: line["scores"]["NA"])
    good = max(
        (line for line in lines if line["relations"] and line["score"] < noise["score"]), key=itemgetter("score")
    )
    bag = [sentences[line["id"] - 1] | {"id": role} for line, role in ((good, "good"), (noise, "noise"))]
    bag = [record | {role: record[role] | {"id": role} for role in "ht"} for record in bag]
    [line] = predict(run, "--scores", "--level", "bag", stdin="\n".join(map(json.dumps, bag)))
    assert line["scores"]["NA"] > line["score"]
    assert (line["relation"], line["evidence"]) == (good["relation"], "good")


def test_a_type_that_the_model_never_learnt_is_named(shop):
    def record(kind):
        ends = [{"type": kind, "start": 0, "end": 1}, {"type": "O", "start": 2, "end": 3}]
        return json.dumps({"tokens": ["P1", "joined", "O1"], "entities": ends}) + "\n"

    good, bad = predict(shop.run("listed", "fast"), stdin=record("P") + record("PERSON"), status=2)
    assert good["relation"] == "works_for"
    assert re.search("'PERSON'.* O, P$", bad["error"])


def test_weights_that_a_model_lacks_are_not_invented(shop):
    for run in (shop.run("bags", "pcnn-att"), shop.run("listed", "tagger")):
        assert "--attention" in relix("predict", run, shop.file("bags"), "--attention", status=2).stderr


def test_a_file_without_a_pair_says_so(shop):
    lone = json.dumps({"tokens": ["P1", "slept"], "entities": [{"type": "P", "start": 0, "end": 1}]})
    done = relix("predict", shop.run("listed", "fast"), stdin=lone)
    assert not done.stdout and "no sentence with two entities" in done.stderr


def test_per_record_writes_one_line_for_each_record(shop):
    run, test = shop.run("listed", "fast"), paired(shop, "listed")
    listings, pairs = json_lines(test.read_text()), predict(run, test)
    text = relix("predict", run, "--per-record", stdin=test.read_text() + '{"tokens": 3}\n', status=2).stdout
    *lines, last = json_lines(text)
    assert [line["id"] for line in lines] == list(range(1, len(listings) + 1)) and last.keys() == {"id", "error"}
    for line, listing in zip(lines, listings):
        names = [{"name": listing["tokens"][entity["start"]], "score": 1} for entity in listing["entities"]]
        assert line["entities"] == [entity | more for entity, more in zip(listing["entities"], names)]
        assert line["pairs"] == [pair for pair in pairs if pair["id"] == line["id"] and pair["relations"]]
    assert scores("score", test, "-", stdin=text).items() >= scores("eval", run, test).items()
    assert "--level bag" in relix("predict", run, test, "--per-record", "--level", "bag", status=2).stderr
    assert len(predict(shop.run("bags", "capsule"), shop.file("bags"), "--per-record")) == len(
        shop.file("bags").read_text().splitlines()
    )


def test_a_line_of_text_gets_one_line_whatever_its_sentences(shop):
    text = "w1 it rained.  P1 joined O2.\tO3 hired P4."
    pipeline = [shop.run("listed", "fast"), "--tagger", shop.run("listed", "tagger"), "--per-record"]
    for model in (pipeline, [shop.run("listed", "tagger")]):
        first, second = predict(*model, stdin=f"{json.dumps({'text': text})}\n" + '{"text": "it rained"}\n')
        assert all(text[e["start"] : e["end"]] == e["name"] and 0 < e["score"] <= 1 for e in first["entities"])
        assert (first["id"], second["id"], second["entities"]) == (1, 2, [])
        assert first.get("text", text) == text
        assert {"P1", "O2", "O3", "P4"} <= {entity["name"] for entity in first["entities"]}
        for pair in first.get("pairs", []):
            assert [text[slice(*pair[role]["pos"])] for role in "ht"] == [pair[role]["name"] for role in "ht"]
            assert "\t" not in text[slice(*sorted(pair[role]["pos"][0] for role in "ht"))]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer keeps freed memory")
def test_memory_does_not_grow_with_the_output(shop, tmp_path):
    """Long names make each record's 28 lines weigh 56 kB."""
    entities = [{"type": "P", "start": i, "end": i + 1} for i in range(8)]

    def peak(count):
        path = write_lines(tmp_path / "in.jsonl", [{"tokens": ["x" * 1000] * 8, "entities": entities}] * count)
        words, lines = command("predict", shop.run("listed", "fast"), path, "--threads", 1), 0
        with subprocess.Popen(words, stdout=subprocess.PIPE) as job:
            while lines < 28 * (count - 10):  # the rest does not fit the pipe, so the process is still there
                lines += job.stdout.readline().endswith(b"\n") or pytest.fail("the output ended early")
            status = Path(f"/proc/{job.pid}/status").read_text()
            job.stdout.read()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak(2000) < 1.2 * peak(200)


def test_ranks_that_stop_at_unlike_places_keep_the_order(shop, tmp_path):
    """One rank has all the heavy records, so it fills its memory while the other runs ahead."""
    entities = [{"type": "P", "start": i, "end": i + 1} for i in range(16)]
    heavy = {"tokens": ["x" * 1500] * 16, "entities": entities}
    light = {"tokens": ["x", "y"], "entities": entities[:2], "padding": "x" * 24000}
    path = write_lines(tmp_path / "in.jsonl", [light, heavy] * 60)
    path.write_text(path.read_text() + '{"tokens": [')
    alone, shared = (
        relix("predict", shop.run("listed", "fast"), path, "--threads", 1, ranks=ranks, status=2) for ranks in (None, 2)
    )
    assert shared.stdout == alone.stdout and alone.stdout.count("\n") >= 60 * 121


def test_a_bag_of_many_labels_weighs_its_sentences_for_the_best(tmp_path):
    """Two copies of a sentence have equal weights, so their bag has that sentence's scores."""
    labels = {f"r{i}": f"cue{i}" for i in range(300)}
    train(
        make_data(tmp_path, train=900, dev=0, test=0, cues=labels),
        tmp_path / "run",
        "--preset",
        "pcnn-att",
        "--steps",
        2,
        "--filters",
        4,
    )
    record = json.dumps(next(records(1, 0, bag_size=lambda _: 1))) + "\n"
    [one], [two] = (predict(tmp_path / "run", "--scores", stdin=record * count) for count in (1, 2))
    assert len(one["scores"]) > 256 and two["sentences"] == 2
    assert two["scores"] == pytest.approx(one["scores"], rel=1e-4)
