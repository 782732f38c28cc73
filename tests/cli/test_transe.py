"""relix transe, against ranks worked out by brute force."""

import gzip
import json
import random
import struct

import pytest

from harness import relix, write_lines

ENTITIES, SIZE = 23, 19


def write_openke(folder, splits, relations=3):
    folder.mkdir()
    for name, count in (("entity", ENTITIES), ("relation", relations)):
        rows = [f"{name}-{i}\t{i}" for i in reversed(range(count))]
        (folder / f"{name}2id.txt").write_text("\n".join([str(count), *rows]))
    for name, facts in splits.items():
        rows = [f"{h} {t} {r}" for h, r, t in facts]
        (folder / f"{name}2id.txt").write_text("\n".join([str(len(rows)), *rows]) + "\n")
    return folder


def transe(source, out, *flags):
    return json.loads(relix("transe", source, "--out", out, "--json", *flags).stdout)


def unit(vector):
    return [x / sum(y * y for y in vector) ** 0.5 for x in vector]


@pytest.mark.parametrize("form", ["bin", "vec", "json"])
def test_pretrained_ranks_match_brute_force(tmp_path, form):
    rng = random.Random(1)
    facts = rng.sample([(h, r, t) for h in range(ENTITIES) for r in range(3) for t in range(ENTITIES)], 300)
    folder = write_openke(tmp_path / "kg", {"train": facts[:200], "valid": facts[200:250], "test": facts[250:]})
    entities, relations = ([[rng.gauss(0, 1) for _ in range(SIZE)] for _ in range(n)] for n in (ENTITIES, 3))
    if form == "json":
        both = {"ent_embeddings.weight": entities, "rel_embeddings.weight": relations}
        (folder / "embedding.vec.json").write_text(json.dumps(both))
        entities, relations = [unit(v) for v in entities], [unit(v) for v in relations]
    for name, rows in (("entity", entities), ("relation", relations)):
        if form == "bin":
            (folder / f"{name}2vec.bin").write_bytes(b"".join(struct.pack(f"<{SIZE}f", *row) for row in rows))
        if form == "vec":
            (folder / f"{name}2vec.vec").write_text("".join("\t".join(map(str, row)) + "\t\n" for row in rows))

    def distance(h, r, t):
        return sum(abs(a + b - c) for a, b, c in zip(entities[h], relations[r], entities[t], strict=True))

    ranks = []
    for h, r, t in facts[250:]:
        for rivals in ([(e, r, t) for e in range(ENTITIES)], [(h, r, e) for e in range(ENTITIES)]):
            ranks.append(1 + sum(f not in facts and distance(*f) < distance(h, r, t) for f in rivals))
    test = transe(folder, tmp_path / "a.kg", "--pretrained")["test"]
    assert test["hits_at_10"] == pytest.approx(sum(rank <= 10 for rank in ranks) / len(ranks))
    assert test["mrr"] == pytest.approx(sum(1 / rank for rank in ranks) / len(ranks))
    assert transe(tmp_path / "a.kg", tmp_path / "b.kg", "--pretrained")["facts"] == 200
    assert (tmp_path / "a.kg").read_bytes() == (tmp_path / "b.kg").read_bytes()


def test_learns_a_chain_of_facts_with_any_number_of_threads(tmp_path):
    """Only their city's country tells the countries of the people in the test set."""
    lives = [f"person {p}\tlives in\tcity {p % 30}\n" for p in range(300)]
    lies = [f"city {c}\tlies in\tcountry {c}\n" for c in range(30)]
    citizens = [f"person {p}\tcitizen of\tcountry {p % 30}\n" for p in range(300)]
    train, test = tmp_path / "train.tsv.gz", tmp_path / "test.tsv"
    train.write_bytes(gzip.compress("".join(["head\trelation\ttail\r\n", *lives, *lies, *citizens[40:]]).encode()))
    test.write_text("".join([*citizens[:40], "a stranger\tlives in\tcity 1\n"]))
    flags = ["--test", test, "--size", 50, "--batch-size", 100]
    result = transe(train, tmp_path / "one.kg", *flags, "--threads", 1)
    assert (result["entities"], result["relations"], result["facts"]) == (360, 3, 590)
    assert (result["test"]["triples"], result["test"]["skipped"]) == (40, 1)
    assert result["test"]["hits_at_10"] > 0.9
    transe(train, tmp_path / "three.kg", *flags, "--threads", 3, "--epochs", 2)
    transe(train, tmp_path / "one.kg", *flags, "--threads", 1, "--epochs", 2, "--force")
    assert (tmp_path / "one.kg").read_bytes() == (tmp_path / "three.kg").read_bytes()


def test_a_graph_of_data_holds_training_facts_only(tmp_path):
    def record(head, relation, tail):
        return {"text": f"{head} and {tail}", "h": {"name": head}, "t": {"name": tail}, "relation": relation}

    train = write_lines(tmp_path / "train", [record("a", "r", "b"), record("b", "r", "c"), record("c", "NA", "d")])
    test = write_lines(tmp_path / "test", [record("a", "r", "c"), record("a", "r", "z")])
    relix("import", "--train", train, "--test", test, "--dev-fraction", 0, "--out", tmp_path / "data")
    result = transe(tmp_path / "data", tmp_path / "kg", "--epochs", 1)
    assert (result["entities"], result["relations"], result["facts"]) == (3, 1, 2)
    assert (result["test"]["triples"], result["test"]["skipped"]) == (1, 1)
    assert "--force" in relix("transe", tmp_path / "data", "--out", train, status=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train2id.txt", "2\n0 1 0\n0 77 0\n", "train2id.txt:3: an entity has the number 77, but there are 23"),
        ("train2id.txt", "3\n0 1 0\n", "promises 3 rows, and it has 1"),
        ("train2id.txt", "1\n0 1\n", "train2id.txt:2: expected the ids"),
        ("train2id.txt", "0\n", "no training facts"),
        ("relation2id.txt", "2\na\t0\nb\t0\n", "with the ids 0 to 1"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, name, text, message):
    folder = write_openke(tmp_path / "kg", {"train": [(0, 0, 1)]})
    (folder / name).write_text(text)
    assert message in relix("transe", folder, "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_quotes_around_fields_change_nothing(tmp_path):
    rows = [("Ada Byron", "lives_in", "Köln"), ("Bo", "knows", "Ada Byron"), ("Bo", "lives_in", "Köln")]
    for name, quote in (("plain", ""), ("quoted", '"')):
        (tmp_path / name).write_text("".join("\t".join(quote + field + quote for field in row) + "\n" for row in rows))
        relix("transe", tmp_path / name, "--out", tmp_path / f"{name}.kg")
    assert (tmp_path / "quoted.kg").read_bytes() == (tmp_path / "plain.kg").read_bytes()
