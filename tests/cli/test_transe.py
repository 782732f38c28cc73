"""relix transe, against ranks worked out by brute force."""

import gzip
import json
import random
import struct

import numpy as np
import pytest
from safetensors import safe_open

from corpora import record, run_import, write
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
    def fact(head, relation, tail):
        return record(f"{head} and {tail}", head, tail, relation)

    train = write_lines(tmp_path / "train", [fact("a", "r", "b"), fact("b", "r", "c"), fact("c", "NA", "d")])
    test = write_lines(tmp_path / "test", [fact("a", "r", "c"), fact("a", "r", "z")])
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
        ("relation2id.txt", "2\na\t0\nb\t0\n", "relation2id.txt:3: names must be distinct, with the ids 0 to 1"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, name, text, message):
    folder = write_openke(tmp_path / "kg", {"train": [(0, 0, 1)]})
    (folder / name).write_text(text)
    assert message in relix("transe", folder, "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("entity2vec.vec", "1 2\n1\n3 4 5\n", "entity2vec.vec:2: a vector has 1 numbers, and should have 2"),
        ("entity2vec.vec", "0,5 1\n", "entity2vec.vec:1: expected a number"),
        ("entity2vec.vec", "1 nan\n", "entity 0 is not finite"),
        ("entity2vec.bin", bytes(8 * 22), "entity2vec.bin has 22 whole vectors of the relations' size, 2, for 23"),
        ("relation2vec.bin", bytes(4 * 7), "not a vector for each of 3 relations"),
        ("embedding.vec.json", '{"ent_embeddings": [[1]], "norm_vector.weight": [[1]]}', "another model than TransE"),
        ("embedding.vec.json", '{"rel_embeddings": [[1], [2], [3, 4]]}', "rel_embeddings, row 2"),
    ],
)
def test_bad_embeddings_are_refused(tmp_path, name, content, message):
    folder = write_openke(tmp_path / "kg", {})
    (folder / "relation2vec.vec").write_text("1 2\n" * 3)
    write(folder / name, content)
    assert message in relix("transe", folder, "--pretrained", "--out", tmp_path / "out", status=2).stderr


def read_graph(path):
    """The vectors by name, and the facts."""
    with safe_open(path, "numpy") as file:
        names = {kind: json.loads(file.metadata()[kind]) for kind in ("entities", "relations")}
        vectors = {name: row for kind in names for name, row in zip(names[kind], file.get_tensor(kind).tolist())}
        entities, relations = names.values()
        return vectors, {(entities[h], relations[r], entities[t]) for h, r, t in file.get_tensor("facts").astype(int)}


def test_a_download_is_cut_down_to_what_a_corpus_mentions(tmp_path):
    """Laid out as OpenKE's Freebase, with rows that straddle the blocks in which it is read."""
    count, top = 30000, tmp_path / "Freebase"
    names, vectors = top / "knowledge graphs", top / "embeddings" / "dimension_3" / "transe"
    for folder in (names, vectors):
        folder.mkdir(parents=True)
    write(names / "entity2id.txt", f"{count}\n" + "".join(f"m.0{i}\t{i}\n" for i in range(count)))
    write(names / "relation2id.txt", "1\npeople.person.children\t0\n")
    write(names / "triple2id.txt", "2\n21845\t7\t0\n7\t8\t0\n")
    np.arange(3 * count, dtype="<f4").tofile(vectors / "entity2vec.bin")
    np.array([1, 2, 3], "<f4").tofile(vectors / "relation2vec.bin")
    run_import(tmp_path, [record(ids=["/m/07", "m.021845"])])
    new = write(tmp_path / "new", [record(ids=["m.029999", "unheard of"])])

    transe(top, tmp_path / "kg", "--pretrained", "--only", tmp_path / "data", new)
    wanted = {f"m.0{i}": [3 * i, 3 * i + 1, 3 * i + 2] for i in (7, 21845, 29999)}
    fact = ("m.021845", "people.person.children", "m.07")
    assert read_graph(tmp_path / "kg") == (wanted | {fact[1]: [1, 2, 3]}, {fact})

    (top / "embeddings" / "dimension_100" / "transe").mkdir(parents=True)
    assert "2 sizes; name one" in relix("transe", top, "--pretrained", "--out", tmp_path / "all", status=2).stderr
    assert transe(vectors, tmp_path / "all", "--pretrained")["entities"] == count


FACTS = [("Ada Byron", "lives_in", "Köln"), ("Bo", "knows", "Ada Byron"), *(("Bo", "owns", f"#{i}") for i in range(9))]


def table(form, above="", below=""):
    return above + "".join(form.format(h=h, r=r, t=t) + "\n" for h, r, t in FACTS) + below


TABS = "{h}\t{r}\t{t}"
SAME_FACTS = {
    "quotes": table('"{h}"\t"{r}"\t"{t}"'),
    "commas": table("{h}, {r}, {t}"),
    "spaces": table('"{h}"  {r} "{t}" '),
    "windows": table("{h};{r};{t};\r", "\ufeff", ";;;\r\n\r\n"),
    "no-break space": table(TABS).replace(" ", "\xa0", 1),
    "comment": table(TABS, "# Exported: 2024-01-01\n"),
    "title and metadata": table(TABS, "Our facts today\nExported\tby\tme\n\t\t\nSubject\tPREDICATE\tObject\n"),
    "half a header": table(TABS, "Kopf\tRelation\tEnde\n"),
    "other columns": table("7,{t},{h},x,{r}", ",Tail entity,head_entity,source,relation\n"),
    "two files in one": table("{h}|{t}|{r}", "from|to|type\n") * 2,
}


@pytest.mark.parametrize("content", SAME_FACTS.values(), ids=SAME_FACTS)
def test_named_triples_as_people_save_them(tmp_path, content):
    transe(write(tmp_path / "facts", content), tmp_path / "kg", "--epochs", 1)
    assert read_graph(tmp_path / "kg")[1] == set(FACTS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(TABS, "Our facts today\n"), "facts:1: expected a head, a relation and a tail, and found 1 field"),
        (table(TABS, "\nKopf\tKante\tEnde\n"), "facts:2: the row shares no name with any other"),
        (table(TABS + "\t0.9"), "facts:1: expected a head, a relation and a tail, and found 4 fields"),
        (table("{h},{r},{t}", "h,r,t\n", "Bo,,Bonn\n"), "facts:13: the row has no relation"),
        (table("{h},{r},{t}", "h,r,t\n", "Bo,in,Bonn, NRW\n"), "facts:13: the row has 4 cells, and the header 3"),
        ("".join(f"e{i} e{i + 1} next\n" for i in range(9)), "facts:1: the relations seem to be in the third column"),
        (table(TABS).encode("latin-1"), "facts:1: the text is not UTF-8"),
    ],
)
def test_doubtful_named_triples_are_refused(tmp_path, content, message):
    assert message in relix("transe", write(tmp_path / "facts", content), "--out", tmp_path / "kg", status=2).stderr
