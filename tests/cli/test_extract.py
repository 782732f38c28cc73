"""relix extract: documents in, distinct facts out. The oracle pools what `predict` says of the same sentences."""

import bz2
import gzip
import itertools
import json
import math
import os
import re
import shlex
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from corpora import code_blocks, write
from harness import BUILD, RELIX, ROOT, command, json_lines, relix, write_lines
from package import TINY, needs_plain_build, rows
from test_label import wikidata

Line = dict[str, Any]
Key = tuple[str, str, str]
BRIEFLY = "--hidden 16 --word-size 16 --threads 1 --epochs 6 --batch-size 16 --learning-rate 0.02"
EXACT = ("--precision", "fp32")


@pytest.fixture(scope="module")
def desk(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The demo's files, a joint model, a tagger, a model of pairs and one of bags, and the documents' names."""
    folder = tmp_path_factory.mktemp("extract")
    relix("demo", "--out", folder, "--sentences", 800)
    relix("import", "--train", "mentions.jsonl", "--out", "mentions", cwd=folder)
    relix("import", "--train", "train-plain.jsonl", "--out", "plain", cwd=folder)
    for run, options in {
        "joint": "mentions --preset joint --epochs 8 --head-size 32 --learning-rate 0.02",
        "tagger": "mentions --preset tagger --epochs 4 --batch-size 8 --learning-rate 0.02",
        "pairs": "mentions --preset pairs --epochs 4 --head-size 32 --batch-size 50 --learning-rate 0.02",
        "bags": "plain --preset pcnn-att --filters 32 --epochs 8 --batch-size 20",
    }.items():
        relix("train", *options.split(), "--out", run, *(TINY[2:] if run == "bags" else TINY), cwd=folder)
    names = sorted({m[0] for sentence in sentences_of(folder) for m in NAME.finditer(sentence)})
    write(folder / "names.tsv", "".join(f"E{name}\t{name}\n" for name in names))
    return folder


NAME = re.compile(r"(?!In )[A-Z][a-z]+( [A-Z][a-z]+)?")


def sentences_of(folder: Path) -> list[str]:
    texts = [record["text"] for record in json_lines((folder / "documents.jsonl").read_text())]
    return [sentence for text in texts for sentence in re.split(r"(?<=\.) ", text)]


def extract(folder: Path, *arguments: object, **options: Any) -> list[Line]:
    facts: list[Line] = json_lines(relix("extract", *arguments, *EXACT, cwd=folder, **options).stdout)
    assert [fact["score"] for fact in facts] == sorted((fact["score"] for fact in facts), reverse=True)
    assert len({key_of(fact) for fact in facts}) == len(facts)
    return facts


def key_of(fact: Line) -> Key:
    return fact["head"], fact["relation"], fact["tail"]


def predicted_pairs(folder: Path, *arguments: object, stdin: str) -> list[Line]:
    lines = json_lines(relix("predict", *arguments, "--scores", *EXACT, cwd=folder, stdin=stdin).stdout)
    return [{**pair, "id": line["id"]} for line in lines for pair in line.get("pairs", [line])]


def assertions(pairs: list[Line]) -> dict[Key, dict[object, float]]:
    """For each fact, the score of each sentence that asserts it."""
    found: dict[Key, dict[object, float]] = defaultdict(dict)
    for pair, (prefix, h, t) in itertools.product(pairs, [("", "h", "t"), ("inverse_", "t", "h")]):
        for relation in pair.get(f"{prefix}relations", []):
            scores = found[pair[h]["name"], relation, pair[t]["name"]]
            scores[pair["id"]] = max(pair[f"{prefix}scores"][relation], scores.get(pair["id"], 0))
    return {key: scores for key, scores in found.items() if key[0] != key[2]}


@pytest.mark.parametrize("models", ["joint", "pairs --tagger tagger", "joint --threshold 0.9"])
def test_facts_are_what_predict_asserts_in_the_sentences(desk: Path, models: str) -> None:
    run, *more = models.split()
    facts = extract(desk, run, "documents.jsonl", *more)
    expected = assertions(predicted_pairs(desk, run, *more, "--format", "lines", stdin="\n".join(sentences_of(desk))))
    assert {key_of(fact) for fact in facts} == expected.keys()
    assert len(facts) > 20
    for fact in facts:
        scores = sorted(expected[key_of(fact)].values(), reverse=True)
        assert fact["count"] == len(scores)
        assert [fact["score"], *(e["score"] for e in fact["evidence"])] == pytest.approx(
            scores[:1] + scores[:3], abs=1e-5
        )
        assert {fact["head_type"], fact["tail_type"]} <= {"PERSON", "CITY", "ORGANIZATION"}
    assert max(fact["count"] for fact in facts) > 1


def test_a_model_of_bags_pools_a_pairs_sentences_and_known_facts_are_left_out(desk: Path) -> None:
    records, paired = [], Counter[str]()
    for number, text in enumerate(sentences_of(desk)):
        ends = [{"name": m[0], "pos": m.span()} for m in NAME.finditer(text)]
        paired.update(end["name"] for end in ends)
        records += [
            json.dumps({"id": number, "text": text, "h": h, "t": t}) for h, t in itertools.permutations(ends, 2)
        ]
    pairs = predicted_pairs(desk, "bags", "--level", "sentence", stdin="\n".join(records))
    facts = extract(desk, "bags", "documents.jsonl", "--names", "names.tsv")
    assert {key_of(fact): fact["count"] for fact in facts} == {key: len(s) for key, s in assertions(pairs).items()}
    for fact in facts:
        head, relation, tail = key_of(fact)
        scores = [p["scores"][relation] for p in pairs if (p["h"]["name"], p["t"]["name"]) == (head, tail)]
        missed = math.prod(1 - score for score in scores if score >= 0.01)
        assert fact["score"] == pytest.approx(1 - missed ** (min(paired[head], paired[tail]) ** -0.5), abs=1e-4)
        assert (fact["head_id"], fact["tail_id"]) == (f"E{head}", f"E{tail}")
    assert any(fact["score"] > fact["evidence"][0]["score"] + 0.01 for fact in facts)

    known = [(f["head_id"], f["relation"], f["tail_id"]) for f in facts[::3]]
    known += [(f["tail_id"], "other", f["head_id"]) for f in facts[1::3]]
    write(desk / "known.tsv", "".join("\t".join(triple) + "\n" for triple in known))
    new = extract(desk, "bags", "documents.jsonl", "--names", "names.tsv", "--known", "known.tsv", ranks=2)
    alone, fits = {key_of(fact): fact for number, fact in enumerate(facts) if number % 3}, set()
    assert {*map(key_of, new)} == set(alone)
    for fact in new:
        triple = fact["head_id"], fact["relation"], fact["tail_id"]
        fit = 1 / 4 if any({*triple[::2]} == {*other[::2]} for other in known) else 1
        for end in (0, 2):
            described = any(triple[end] in other for other in known)
            fit /= 1 + (described and all((other[end], other[1]) != (triple[end], triple[1]) for other in known))
        fits.add(fit)
        before = alone[key_of(fact)]
        assert fact == before | {"score": pytest.approx(1 - (1 - before["score"]) ** fit, abs=1e-3)}
    assert len(fits) > 2
    assert all(
        f["score"] > 0.5 for f in extract(desk, "bags", "documents.jsonl", "--names", "names.tsv", "--threshold", 0.5)
    )


def test_names_that_read_as_one_rank_lower(desk: Path) -> None:
    def weights(gap: str) -> dict[tuple, float]:
        names = ([m[0] for m in NAME.finditer(text)] for text in sentences_of(desk))
        lines = (f"{gap.join(found[:2])} {NAME.sub('', text)}\n" for found, text in zip(names, sentences_of(desk)))
        write(desk / "near.txt", "".join(lines))
        facts = extract(desk, "bags", "near.txt", "--format", "lines", "--names", "names.tsv")
        return {key_of(fact): -math.log(1 - fact["score"]) for fact in facts if fact["score"] < 0.99}

    apart, near = weights("  "), weights(" ")
    assert apart and {key: 4 * near[key] for key in apart} == pytest.approx(apart, rel=1e-2)


def test_found_entities_are_known_by_their_names_in_any_case(desk: Path) -> None:
    facts = extract(desk, "joint", "documents.jsonl")
    write(
        desk / "seen.csv",
        "head,relation,tail\n" + "".join(f"{f['head'].upper()},{f['relation']},{f['tail']}\n" for f in facts[:5]),
    )
    assert {*map(key_of, extract(desk, "joint", "documents.jsonl", "--known", "seen.csv"))} == {*map(key_of, facts[5:])}


def test_evidence_points_into_the_original_documents(desk: Path, tmp_path: Path) -> None:
    sentences = sentences_of(desk) * 12  # several batches
    asides = itertools.cycle([" ", " 他住在北京。", "\r\n\r\n🙂 👩‍🔬\r\n\r\n", "\r\n", "  E\u0301! "])
    text = "".join(sentence.replace(" ", "\r\n", i % 2) + next(asides) for i, sentence in enumerate(sentences))
    (tmp_path / "docs").mkdir()
    documents = {"docs/crlf.txt": text, "json": text[:5000], "docs/sheet.csv#1": text[:3000]}
    write(tmp_path / "docs/crlf.txt", text.encode())
    write_lines(tmp_path / "docs/records.jsonl", [{"id": "json", "text": documents["json"]}])
    write(tmp_path / "docs/sheet.csv", f'year,text\r\n2020,"{text[:3000]}"\r\n'.encode())
    for source, models in itertools.product(
        sorted(tmp_path.glob("docs/*")), (["joint"], ["bags", "--names", desk / "names.tsv"])
    ):
        facts = extract(tmp_path, desk / models[0], source.relative_to(tmp_path), *models[1:], "--threshold", 0.1)
        assert len(facts) > 5
        for fact in facts:
            for e in fact["evidence"]:
                assert documents[e["document"]][e["start"] :].startswith(e["text"])
                assert [e["text"][slice(*e[end])].split() for end in "ht"] == [
                    fact["head"].split(" "),
                    fact["tail"].split(" "),
                ]
                assert "." not in e["text"][:-1]


def test_any_layout_gives_the_same_bytes_and_an_unreadable_file_is_named(desk: Path, tmp_path: Path) -> None:
    for i in range(6):
        write(tmp_path / f"{i}.txt", " ".join(sentences_of(desk)[i:] * (1 if i else 10)))
    write(tmp_path / "3.docx", b"PK\x03\x04\xff")
    write(tmp_path / "4.log", "word " * 5000)
    alone, spread = (
        relix("extract", "joint", tmp_path, "--threads", threads, cwd=desk, ranks=ranks, status=2)
        for ranks, threads in ((None, 1), (2, 2))
    )
    assert alone.stdout == spread.stdout
    assert max(fact["count"] for fact in json_lines(alone.stdout)) >= 15
    assert spread.stderr.count("3.docx") == spread.stderr.count("4.log, at character 0: the sentence is longer") == 1


def test_the_spreadsheet_has_the_same_facts_and_keeps_formulas_as_text(desk: Path, tmp_path: Path) -> None:
    records = [{"id": f"=1+{i}", "text": f'=HYPERLINK("x"), {text}'} for i, text in enumerate(sentences_of(desk))]
    given = (write_lines(tmp_path / "in.jsonl", records), "--names", "names.tsv")
    facts = extract(desk, "bags", *given)
    assert not extract(desk, "bags", *given, "--out", tmp_path / "facts.csv")
    table = rows(tmp_path / "facts.csv")
    assert [key_of(row) for row in table] == [key_of(fact) for fact in facts] != []
    for row, fact in zip(table, facts, strict=True):
        first = fact["evidence"][0]
        assert (row["evidence"], row["document"]) == ("'" + first["text"], "'" + first["document"])
        assert (int(row["count"]), row["head_id"], bool(row["evidence_2"])) == (
            fact["count"],
            fact["head_id"],
            fact["count"] > 1,
        )
        assert float(row["score"]) == pytest.approx(fact["score"], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bags documents.jsonl", "give --tagger MODEL or --names FILE"),
        ("tagger documents.jsonl", "the model is a tagger"),
        ("pairs documents.jsonl --names names.tsv", "cannot work on plain text with --names"),
        ("pairs documents.jsonl --names names.tsv --tagger tagger", "not both"),
        ("joint missing", "cannot read missing"),
        ("joint documents.jsonl --field head=x", "expected text=NAME or id=NAME"),
        ("joint documents.jsonl --out documents.jsonl --force", "among the inputs"),
    ],
)
def test_what_cannot_work_is_refused_at_once(desk: Path, arguments: str, cause: str) -> None:
    assert cause in relix("extract", *arguments.split(), cwd=desk, status=2).stderr


C_PROGRAM = r"""
#include <relix.h>
#include <stdio.h>
int main(void)
{
    const char *inputs[] = {"documents.jsonl", "bags/model.safetensors", NULL};
    const char *options[] = {"names", "names.tsv", NULL};
    relix_model *model;
    relix_answers facts, corpus, none;
    if (relix_load(&model, "bags", 2, NULL) || relix_extract(model, &facts, inputs, options, NULL) ||
        relix_label(&corpus, inputs, "facts.tsv", options, NULL))
        return 1;
    printf("%s%s", facts.text, corpus.text);
    return facts.rejected != 1 || relix_extract(model, &none, inputs, NULL, NULL) != RELIX_BAD_INPUT || none.text;
}
"""


@needs_plain_build
def test_the_c_library_gives_the_commands_lines(desk: Path) -> None:
    facts = relix("extract", "bags", "documents.jsonl", "--names", "names.tsv", cwd=desk).stdout
    write(desk / "facts.tsv", "".join(f"{f['head_id']}\tr\t{f['tail_id']}\n" for f in json_lines(facts)))
    corpus = relix("label", "documents.jsonl", "--triples", "facts.tsv", "--names", "names.tsv", cwd=desk).stdout
    write(desk / "main.c", C_PROGRAM)
    library = [f"-I{ROOT / 'model/api'}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lrelix"]
    subprocess.run([os.environ.get("CC", "cc"), "-Werror", "main.c", *library], cwd=desk, check=True)
    done = subprocess.run(["./a.out"], cwd=desk, capture_output=True, text=True, check=True)
    error = done.stdout.split("\n")[0] + "\n"
    assert json.loads(error)["error"].startswith("bags/model.safetensors:")
    assert (done.stdout, done.stderr) == (error + facts + error + corpus, "")


def run_page(page: str, folder: Path) -> None:
    """The page's commands as they are written, with a relix that trains briefly and an mpirun of two ranks."""
    functions = f"""
        relix() {{ [[ $1 != train ]] || set -- "$@" {BRIEFLY}; {shlex.quote(str(RELIX))} "$@"; }}
        mpirun() {{ shift; [[ $1 != train ]] || set -- "$@" {BRIEFLY}; command {shlex.join(command(ranks=2))} "$@"; }}
        """
    script = functions + "\n".join(code_blocks(page, "sh"))
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@needs_plain_build
def test_the_page_on_distant_supervision_finds_facts_that_the_graph_lacks(desk: Path, tmp_path: Path) -> None:
    records = json_lines((desk / "train-plain.jsonl").read_text())
    ids = {r[end]["name"]: r[end]["id"].replace("E", "Q") for r in records for end in "ht"}
    facts = sorted(
        {(ids[r["h"]["name"]], "P" + r["relation"], ids[r["t"]["name"]]) for r in records if r["relation"] != "NA"}
    )
    names, triples = (
        "".join(f"{i}\t{name}\n" for name, i in ids.items()),
        "".join("\t".join(f) + "\n" for f in facts[40:]),
    )
    pages = [json.dumps({"id": str(i), "title": "A page", "text": r["text"]}) + "\n" for i, r in enumerate(records)]
    files = {
        "wiki/AA/wiki_00.bz2": bz2.compress("".join(pages[:400]).encode()),
        "wiki/cirrus.json.gz": gzip.compress(
            "".join('{"index": {"_id": "1"}}\n' + page for page in pages[400:]).encode()
        ),
        "latest-truthy.nt.gz": gzip.compress(wikidata(names, triples).encode()),
        "wikidata5m_text.txt": "".join(f"Q{i}\t{r['text']}\n" for i, r in enumerate(records)),
        "wikidata5m_all_triplet.txt": triples,
        "wikidata5m_entity.txt": names,
    }
    (tmp_path / "wiki/AA").mkdir(parents=True)
    for name, content in files.items():
        write(tmp_path / name, content)
    run_page("docs/distant.md", tmp_path)
    for table in ("new-facts.csv", "new-5m.csv"):
        found = {(row["head_id"], row["relation"], row["tail_id"]) for row in rows(tmp_path / table)}
        assert found & set(facts[:40])
        assert not found & set(facts[40:])


@needs_plain_build
def test_the_page_on_extraction_ends_with_a_spreadsheet(desk: Path, tmp_path: Path) -> None:
    (tmp_path / "mentions.jsonl").symlink_to(desk / "mentions.jsonl")
    (tmp_path / "abstracts").mkdir()
    write(tmp_path / "abstracts/1.txt", " ".join(sentences_of(desk)))
    write(tmp_path / "facts.tsv", "Ada\tlives_in\tBonn\n")
    run_page("docs/extract.md", tmp_path)
    assert len(rows(tmp_path / "facts.csv")) > 20
