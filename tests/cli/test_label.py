"""relix label: documents and a knowledge base in, a corpus out."""

import bz2
import csv
import gzip
import json
import lzma
import random
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from harness import REAL_DATA, command, json_lines, needs_real_data, relix, write_lines
from package import needs_plain_build
from plain_matcher import Fact, Matcher, Mention

Line = dict[str, Any]
ALL = ("--negatives", 10**9, "--max-bag", 10**9)
TEXT = "Mira Holt joined Zentra Labs, in Oslo.  Dr. Holt was born\nin Bonn. Oslo is cold."
NAMES = "Q1\tMira Holt\tHolt\nQ2\tZentra Labs\nQ3\tOslo\nQ4\tBonn\n"
TRIPLES = "Q1\tP108\tQ2\nQ1\tP112\tQ2\nQ2\tP159\tQ3\nQ1\tP19\tQ4\nQ3\tP47\tQ4\n"
FOUND = {("Q1", "P108", "Q2"), ("Q1", "P112", "Q2"), ("Q2", "P159", "Q3"), ("Q1", "P19", "Q4")}
WIKIDATA = "http://www.wikidata.org/"
LABEL, ALIAS = "<http://www.w3.org/2000/01/rdf-schema#label>", "<http://www.w3.org/2004/02/skos/core#altLabel>"


def write(folder: Path, files: dict[str, Any]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def desk(tmp_path: Path) -> Path:
    write(tmp_path, {"text.txt": TEXT, "names.tsv": NAMES, "triples.tsv": TRIPLES})
    return tmp_path


def label(folder: Path, *more: object, source: str = "text.txt", **options: Any) -> Any:
    return relix("label", source, "--triples", "triples.tsv", "--names", "names.tsv", *more, cwd=folder, **options)


def relations_of(line: Line) -> set[str]:
    return {line["relation"], *line.get("other_relations", [])} - {"NA"}


def facts_in(output: str) -> set[Fact]:
    return {(line["h"]["id"], r, line["t"]["id"]) for line in json_lines(output) for r in relations_of(line)}


def wikidata(names: str, triples: str) -> str:
    lines = ["# a dump"]
    for entity, name, *aliases in (row.split("\t") for row in names.splitlines()):
        item = f"<{WIKIDATA}entity/{entity}>"
        lines += [f'{item} {LABEL} "{name}"@en .', f'{item} {LABEL} "cold"@de .']
        lines += [f'{item} {ALIAS} "{alias}"@en-gb .' for alias in aliases]
        lines += [f'{item} <http://schema.org/description> "joined"@en .']
        lines += [f"{item} <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <http://wikiba.se/ontology#Item> ."]
    for head, relation, tail in map(str.split, triples.splitlines()):
        lines += [f"<{WIKIDATA}entity/{head}> <{WIKIDATA}prop/direct/{relation}> <{WIKIDATA}entity/{tail}> ."]
        lines += [f"<{WIKIDATA}entity/{head}> <{WIKIDATA}prop/{relation}> <{WIKIDATA}entity/statement/{head}-1> ."]
        lines += [f"<{WIKIDATA}entity/{head}> <{WIKIDATA}prop/direct/{relation}> _:unknown ."]
        lines += [f'<{WIKIDATA}entity/{relation}> {LABEL} "joined"@en .']
    return "\n".join(lines) + "\n"


def test_a_pair_gets_all_its_facts_and_the_corpus_pipes_into_import(desk: Path) -> None:
    done = label(desk, *ALL)
    lines = json_lines(done.stdout)
    assert facts_in(done.stdout) == FOUND
    assert {
        "id": "text.txt:40",
        "text": "Dr. Holt was born in Bonn.",
        "h": {"name": "Holt", "pos": [4, 8], "id": "Q1"},
        "t": {"name": "Bonn", "pos": [21, 25], "id": "Q4"},
        "relation": "P19",
    } in lines
    negatives = {line["h"]["id"] + line["t"]["id"] for line in lines if line["relation"] == "NA"}
    assert negatives - {"Q1Q3", "Q3Q1"} == {"Q2Q1", "Q3Q2", "Q4Q1"}
    assert len(lines) == 7
    assert ["1", "1", "1", "100.0%", "P19"] in [row.split() for row in done.stderr.splitlines()]
    assert "Found 4 of the graph's 5 facts (80.00%), in 4 of its 5 relations." in done.stderr
    imported = relix("import", "--train", "-", "--dev-fraction", 0, "--out", desk / "data", stdin=done.stdout)
    assert "7 records, 0 rejected" in imported.stderr


def test_every_layout_of_a_graph_gives_the_same_corpus(desk: Path) -> None:
    rows = [row.split() for row in TRIPLES.splitlines()]
    relations = [row[1] for row in rows]
    numbered = [f"{int(h[1]) - 1} {int(t[1]) - 1} {relations.index(r)}\n" for h, r, t in rows]
    write(
        desk,
        {
            "dump.nt.bz2": bz2.compress(wikidata(NAMES, TRIPLES).encode()),
            "dump": wikidata(NAMES, TRIPLES).replace("\n", "\r\n"),
            "sheet.csv": "\ufeffMy facts\r\nrelation;subject;object\r\n"
            + "".join(f"{r};{h};{t}\r\n" for h, r, t in rows),
            "names.csv": 'Name,Type,ID,Alias 1\n"Mira\nHolt",cold,Q1,Holt\nZentra Labs,,Q2,\nOslo,,Q3,\nBonn,,Q4,\n',
            "many.tsv.gz": gzip.compress(
                NAMES.replace("Oslo", "\t".join([*map("x{}".format, range(2500)), "Oslo"])).encode()
            ),
            "openke/entity2id.txt": "4\n" + "".join(f"Q{i + 1}\t{i}\n" for i in range(4)),
            "openke/relation2id.txt": "5\n" + "".join(f"{r}\t{i}\n" for i, r in enumerate(relations)),
            "openke/train2id.txt.xz": lzma.compress(("4\n" + "".join(numbered[1:])).encode()),
            "openke/test2id.txt": "2\n" + "".join(numbered[:2]),
        },
    )
    expected = sorted(label(desk, "--negatives", 0).stdout.splitlines())
    for graph in (
        "dump.nt.bz2",
        "dump",
        "sheet.csv --names names.csv",
        "openke --names many.tsv.gz",
        "triples.tsv --names dump.nt.bz2",
    ):
        done = relix("label", "text.txt", "--negatives", 0, "--triples", *graph.split(), cwd=desk)
        assert sorted(done.stdout.splitlines()) == expected, graph
        assert "Matched 6 mentions" in done.stderr
        assert "graph's 5 facts" in done.stderr


@pytest.mark.parametrize("form", ["{0}\tborn_in\t{1}", "<http://x.org/{0}> <http://x.org/p> <http://x.org/a#{1}> ."])
def test_without_names_the_entities_name_themselves(desk: Path, form: str) -> None:
    write(desk, {"graph": form.format("Mira_Holt", "Oslo")})
    (line,) = json_lines(relix("label", "text.txt", "--triples", "graph", "--negatives", 0, cwd=desk).stdout)
    assert (line["h"]["name"], line["t"]["name"]) == ("Mira Holt", "Oslo")


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        ("Ann", "planning Anna Ann's", ["Ann"]),
        ("New York|York Times Company|York", "the New York Times Company", ["York Times Company"]),
        (
            "Apple|aspirin|O'Neil|Émile",
            "apple, ASPIRIN, O\u2019Neil, E\u0301mile",
            ["ASPIRIN", "O\u2019Neil", "E\u0301mile"],
        ),
        ("Washington, D.C.", "in Washington ,  D.C. today", ["Washington ,  D.C."]),
        ("北京|京", "他在北京和南京工作", ["北京"]),
        ("the|It|year|US|7|1998|The Who", "It is the year of us, It, US, 7, 1998, The Who", ["US", "1998", "The Who"]),
        ("East|West", '"East of the West', ["West"]),
        ("John Smith|John Smith|Smith", "John Smith", []),
    ],
)
def test_the_rules_for_names(tmp_path: Path, names: str, text: str, expected: list[str]) -> None:
    rows = list(enumerate(names.split("|")))
    files = {"names.tsv": "a\tAnchor\nb\tBuoy\n" + "".join(f"{i}\t{name}\n" for i, name in rows)}
    write(tmp_path, {**files, "triples.tsv": "a\tr\tb\n" + "".join(f"a\tr\t{i}\n" for i, _ in rows)})
    write(tmp_path, {"text.txt": f"{text} Anchor Buoy"})
    lines = json_lines(label(tmp_path, "--negatives", 0, "--format", "lines").stdout)
    assert [t["name"] for t in sorted((line["t"] for line in lines), key=lambda t: t["pos"])] == [*expected, "Buoy"]


def test_a_shared_name_goes_to_a_far_better_known_entity_and_the_rest_are_counted(desk: Path) -> None:
    write(desk, {"names.tsv": NAMES + "Q5\tOslo\nQ6\tBonn\nQ7\tin\nQ8\tCOLD\n"})
    write(desk, {"triples.tsv": TRIPLES + "".join(f"Q3\tP1\tX{i}\n" for i in range(6))})
    done = label(desk)
    assert facts_in(done.stdout) == FOUND - {("Q1", "P19", "Q4")}
    assert "Of their 7 names, 1 are common words and 1 are shared" in done.stderr
    assert "Matched 5 mentions, and left out 2 of common words and 1 of shared names" in done.stderr
    assert "Matched 8 mentions" in label(desk, "--common-names", "--ignore-case").stderr


def check_against_plain_matcher(folder: Path, sentences: list[str], names: str, facts: set[Fact], graph: Path) -> int:
    write(folder, {"text.txt": "\n".join(sentences), "names.tsv": names})
    done = relix("label", "text.txt", "--format", "lines", "--triples", graph, "--names", "names.tsv", *ALL, cwd=folder)
    between = defaultdict(set)
    for head, relation, tail in facts:
        between[head, tail].add(relation)
    found = set()
    for line in json_lines(done.stdout):
        h, t = (Mention(line[end]["pos"][0], line[end]["pos"][1], line[end]["id"]) for end in "ht")
        assert relations_of(line) == between[h.entity, t.entity]
        found.add((line["text"], (min(h, t), max(h, t))))
    matcher = Matcher(((row.split("\t")[0], row.split("\t")[1]) for row in names.splitlines()), facts)
    assert found == {(text, pair) for text in sentences for pair in matcher.pairs(text)}
    return len(found)


def test_random_names_and_texts_match_as_the_plain_matcher_says(tmp_path: Path) -> None:
    rng = random.Random(1)
    words = ["Ab", "ab", "AB", "Öl", "öl", "the", "The", "East", "x", "12", "2024", "北", "京", ",", "'", "🙂"]

    def phrase(length: int) -> str:
        return "".join(rng.choice(words) + rng.choice([" ", " ", " ", "", "_", "-"]) for _ in range(length)).strip()

    names = "".join(f"E{rng.randrange(60)}\t{phrase(rng.choice([1, 2, 2, 3]))}\n" for _ in range(150))
    facts = {(f"E{int(60 * rng.random() ** 4)}", f"r{i % 3}", f"E{rng.randrange(60)}") for i in range(300)}
    write(tmp_path, {"triples.tsv": "".join("\t".join(fact) + "\n" for fact in sorted(facts))})
    sentences = [phrase(20) for _ in range(600)]
    assert check_against_plain_matcher(tmp_path, sentences, names, facts, tmp_path / "triples.tsv") > 1000


@needs_real_data
@needs_plain_build
def test_real_news_matches_as_the_plain_matcher_says(tmp_path: Path) -> None:
    def read(name: str) -> list[str]:
        return lzma.decompress((REAL_DATA / f"{name}.xz").read_bytes()).decode().strip().split("\n")

    entities, relations = (
        dict(row.split()[::-1] for row in read(f"fb15k237/{n}2id.txt")[1:]) for n in ("entity", "relation")
    )
    rows = (row.split() for split in ("train", "valid", "test") for row in read(f"fb15k237/{split}2id.txt")[1:])
    facts = {(entities[h], relations[r], entities[t]) for h, t, r in rows}
    articles = (row.split("\t")[1] for row in read("distant/articles-1000.tsv"))
    sentences = [" ".join(s.split()) for text in articles for s in text.replace(". ", ".\\n").split("\\n")]
    names = "\n".join(read("distant/fb15k237_names.tsv"))
    assert check_against_plain_matcher(tmp_path, sentences, names, facts, REAL_DATA / "fb15k237") > 5000


@pytest.fixture(scope="module")
def world(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One large text, some small ones and a file of records, with 150 facts and one bag of 300 sentences."""
    folder, rng = tmp_path_factory.mktemp("world"), random.Random(2)

    def sentence() -> str:
        a, b, c = rng.sample(range(150), 3)
        return f"Number {rng.random()} says that N{a} met N{(a + 1) % 150 if b % 2 else b}, and N{c} left."

    files = {f"text/{i}.txt": " ".join(sentence() for _ in range(20 if i else 3000)) for i in range(12)}
    files["names.tsv"] = "".join(f"E{i}\tN{i}\n" for i in range(150))
    files["triples.tsv"] = "".join(f"E{i}\tr{i % 3}\tE{(i + 1) % 150}\n" for i in range(150))
    write(folder, files)
    write_lines(
        folder / "text/more.jsonl", [{"id": i, "text": f"Then N0 met N1 for the {i}th time."} for i in range(300)]
    )
    return folder


def test_negatives_are_sampled_by_pair_and_large_bags_are_capped(world: Path) -> None:
    def bags(*more: object) -> dict[tuple[str, str, bool], set[str]]:
        found = defaultdict(set)
        for line in json_lines(label(world, *more, source="text").stdout):
            found[line["h"]["id"], line["t"]["id"], line["relation"] != "NA"].add(line["id"])
        return found

    whole, sample, other = bags(*ALL), bags("--negatives", 1.5, "--max-bag", 40), bags("--max-bag", 40, "--seed", 2)
    assert Counter(has_facts for _, _, has_facts in sample) == {True: 150, False: 225}
    assert sum((tail, head, True) in sample for head, tail, _ in sample) == 225 // 2
    assert all(ids <= whole[bag] and len(ids) == min(40, len(whole[bag])) for bag, ids in sample.items())
    assert len(whole["E0", "E1", True]) > 300
    assert sample["E0", "E1", True] != other["E0", "E1", True]
    assert not set(sample) <= set(other)


def test_any_layout_gives_the_same_bytes(world: Path) -> None:
    for sampling in (ALL, ()):
        alone = label(world, "--threads", 1, *sampling, source="text")
        for ranks, threads in ((None, 3), (3, 2)):
            done = label(world, "--threads", threads, *sampling, source="text", ranks=ranks)
            assert done.stdout == alone.stdout
            assert done.stderr.split("Read")[1] == alone.stderr.split("Read")[1]


def test_a_killed_job_leaves_nothing_that_passes_for_a_corpus(world: Path, tmp_path: Path) -> None:
    words = command("label", "--triples", "triples.tsv", "--names", "names.tsv")
    with subprocess.Popen([*words, "text"], cwd=world, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        assert job.stdout
        start = job.stdout.read(20_000)
        job.kill()
        done = relix("import", "--train", "-", "--out", tmp_path / "data", stdin=start + job.stdout.read(), status=2)
    assert "cut short" in done.stderr

    with subprocess.Popen([*words, "-", "--out", tmp_path / "corpus.jsonl"], cwd=world, stdin=subprocess.PIPE) as job:
        while job.poll() is None and not (tmp_path / "corpus.jsonl.partial").exists():
            time.sleep(0.01)
        job.kill()
    assert job.returncode == -9
    assert not (tmp_path / "corpus.jsonl").exists()


def test_a_table_holds_the_same_corpus_and_no_formula(desk: Path) -> None:
    write(desk, {"text.txt": "=" + TEXT})
    label(desk, "--out", "corpus.csv")
    with (desk / "corpus.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(r["head_id"], r["relation"], r["tail_id"]) for r in rows if r["relation"] != "NA"} == FOUND
    assert all(r["text"][int(r["head_start"]) : int(r["head_end"])] == r["head"] and r["text"][0] != "=" for r in rows)
    relix("import", "--train", "corpus.csv", "--dev-fraction", 0, "--out", "data", cwd=desk)
    assert facts_in(relix("dump", "data", cwd=desk).stdout) == FOUND
    assert "corpus.csv exists" in label(desk, "--out", "corpus.csv", status=2).stderr
    assert "among the inputs" in label(desk, "--out", "text.txt", "--force", status=2).stderr
    label(desk, "--out", "corpus.csv", "--force")


TRIPLE = "<http://x/a> <http://x/p> <http://x/b>"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("triples.tsv", TRIPLES + "Q1\tP3\n", "triples.tsv:6: expected a head, a relation and a tail"),
        ("triples.tsv", f"{TRIPLE}\n{TRIPLE} .\n", "triples.tsv:1: the triple is malformed"),
        ("triples.tsv", f"{TRIPLE} .\n\n<http://x/a> <http://x/p> .\n", "triples.tsv:3: the triple is malformed"),
        ("triples.tsv", f'{TRIPLE} .\n<http://x/a> {LABEL} "open@en .\n', "triples.tsv:2: the triple is malformed"),
        ("triples.tsv", f"{TRIPLE} .\nx:a x:p x:b .\n", "triples.tsv:2: the triple is malformed"),
        ("triples.tsv", f"{TRIPLE} .\n{TRIPLE} . more\n", "triples.tsv:2: the triple is malformed"),
        ("triples.tsv", f"{TRIPLE} .\n{TRIPLE[:-4]}", "triples.tsv:2: the triple is malformed"),
        ("triples.tsv", "", "triples.tsv holds no facts"),
        ("names.tsv", NAMES.encode() + b"Q5\tK\xf6ln\n", "names.tsv:5: the text is not UTF-8"),
        ("names.tsv", NAMES + "\tKöln\n", "names.tsv:5: expected an id"),
        ("names.tsv", NAMES.replace("Q", "q"), "its ids are like 'q1', and theirs like 'Q1'"),
        ("text.txt", "Oslo is cold.", "no sentence names both entities of a fact"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(desk: Path, name: str, content: Any, cause: str) -> None:
    write(desk, {name: content})
    assert cause in label(desk, "--out", "corpus.jsonl", status=2).stderr
    assert not list(desk.glob("corpus*"))


def test_documents_come_in_any_layout_and_an_unreadable_one_is_named(desk: Path) -> None:
    escaped = TEXT.replace("\n", "\\n")
    write(
        desk,
        {
            "docs/a/plain.txt.gz": gzip.compress(TEXT.encode()),
            "docs/.hidden": b"\0",
            "docs/list.json": json.dumps([{"title": "listed", "text": TEXT}], indent=1),
            "docs/lines.jsonl": '{"id": 1, "text": \n' + json.dumps({"id": "lined", "text": TEXT}) + "\n",
            "docs/sheet.csv": f'PMID,Year,Abstract\r\ntabled,2020,"{TEXT}"\r\n',
            "docs/dump.tsv": f"dumped\t{escaped}\n",
            "docs/scan.pdf": b"%PDF-1.4\n\xff\xd8",
        },
    )
    done = label(desk, "--negatives", 0, source="docs", status=2, ranks=2)
    documents = Counter(line["id"].split(":")[0] for line in json_lines(done.stdout))
    assert documents == dict.fromkeys(["docs/a/plain.txt.gz", "listed", "lined", "tabled", "dumped"], 3)
    assert done.stderr.count("docs/scan.pdf:2: the text is not UTF-8") == done.stderr.count("docs/lines.jsonl:1: ") == 1
    assert "2 of the files, records or sentences could not be used" in done.stderr


def test_a_long_list_of_names_is_left_out_and_counted(world: Path) -> None:
    text = ", ".join(f"N{i}" for i in range(65)) + ".\n\nN1 met N2."
    done = label(world, "--negatives", 0, source="-", stdin=text)
    assert len(json_lines(done.stdout)) == 1
    assert "over 4096 words, 256 mentions or 64 entities: 1." in done.stderr
