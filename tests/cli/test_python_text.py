"""Python on raw text: labelling, extraction, Hugging Face data sets, and the spaCy component."""

import json
import os
import subprocess

import pytest

from corpora import code_blocks, mention_records
from extras import SPACY_PYTHON, needs_spacy
from harness import BUILD, json_lines, relix, write_lines
from package import needs_plain_build

pytestmark = needs_plain_build
TINY = {"hidden": 16, "word_size": 12, "batch_size": 16, "epochs": 8, "threads": 1}
TEXTS = ["Mr gabeson went to faceköln", "it rained", "deadköln was seen by cafeson"]
VISITS = [["Mr gabeson", "visits", "faceköln"], ["cafeson", "visits", "deadköln"]]


@pytest.fixture(scope="module")
def folder(api, tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("text"), list(mention_records(450, 0))
    api.train(records, out=folder / "relations", preset="fast", **TINY)
    api.train(records, out=folder / "tagger", preset="tagger", character_size=8, dropout=0.1, **TINY)
    return folder


@pytest.fixture(scope="module")
def pipeline(api, folder):
    return api.load(folder / "relations", tagger=folder / "tagger")


def triples(facts):
    return sorted([fact["head"], fact["relation"], fact["tail"]] for fact in facts)


def test_extract_gives_the_commands_facts(pipeline, folder, tmp_path):
    import pandas

    documents = [{"id": f"d{number}", "text": text} for number, text in enumerate(TEXTS)]
    path = write_lines(tmp_path / "documents.jsonl", documents)
    wanted = json_lines(relix("extract", folder / "relations", path, "--tagger", folder / "tagger").stdout)
    assert triples(wanted) == VISITS
    for given in (documents, pandas.DataFrame(documents), str(path), [path], tmp_path.glob("*.jsonl")):
        assert pipeline.extract(given) == wanted
    assert triples(pipeline.extract(pandas.Series(TEXTS), known=VISITS[:1])) == VISITS[1:]
    assert VISITS[0] not in triples(pipeline.extract([str(path)])), "a string in a list is a text, and no file is read"
    assert "<blockquote><div><mark" in pipeline.extract(TEXTS)._repr_html_()


def test_label_gives_the_commands_records(api, tmp_path):
    texts = ["Ada Holt, Jr. was born in Velden.", "Ada met Cy Okoro in Velden."]
    (tmp_path / "names.tsv").write_text("Q1\tAda Holt, Jr.\tAda\nQ2\tVelden\nQ3\tCy Okoro\n")
    (tmp_path / "facts.tsv").write_text("Q1\tborn_in\tQ2\n")
    path = write_lines(tmp_path / "documents.jsonl", [{"id": f"d{n}", "text": text} for n, text in enumerate(texts)])
    done = relix("label", path, "--triples", tmp_path / "facts.tsv", "--names", tmp_path / "names.tsv")
    names = {"Q1": ["Ada Holt, Jr.", "Ada"], "Q2": "Velden", "Q3": "Cy Okoro"}
    for facts in ([("Q1", "born_in", "Q2")], [{"tail": "Q2", "head": "Q1", "relation": "born_in"}]):
        records = api.label(json_lines(path.read_text()), facts, names=names)
        assert sorted(records, key=str) == sorted(json_lines(done.stdout), key=str) and len(records) > 1
    assert api.label(texts, [("Ada Holt, Jr.", "born_in", "Velden")])[0]["h"]["name"] == "Ada Holt, Jr."
    with pytest.raises(api.InputError, match="triple 1"):
        api.label(texts, [("Q1", "Q2")])


def test_a_data_sets_class_numbers_become_their_names(api, tmp_path):
    from datasets import ClassLabel, Dataset, DatasetDict

    def data_set(numbers):
        rows = [{"sentence": f"<e1>a{n}</e1> {['saw', 'owns'][n % 2]} <e2>b</e2>", "relation": n % 2} for n in numbers]
        return Dataset.from_list(rows).cast_column("relation", ClassLabel(names=["Other", "owner"]))

    splits = DatasetDict(train=data_set(range(200)), test=data_set(range(200, 220)))
    model = api.train(splits, out=tmp_path / "run", preset="fast", **TINY)
    assert model.evaluate(splits["test"])["f1"] == model.scores["test"]["f1"] == 1
    assert [a["relation"] for a in model.predict(splits["test"].with_format("numpy"))] == ["Other", "owner"] * 10


SPACY_PROGRAM = """
import json, spacy, relix.spacy
from spacy.tokens import Doc

def show(doc):
    doc = Doc(doc.vocab).from_bytes(doc.to_bytes())
    relations = [[head.text, name, tail.text] for head, name, tail, score in doc._.relations if 0 < score <= 1]
    print(json.dumps([relations, [entity.label_ for entity in doc.ents]]))

texts = ["😀 it rained. Mr gabeson went to faceköln\\ndeadköln was seen by cafeson", "", "it rained"]
for config in [{"tagger": "tagger"}, {"types": {"PERSON": "P", "GPE": "L"}}]:
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer", config={"punct_chars": [".", "\\n"]})
    if "types" in config:
        names = {"Mr gabeson": "PERSON", "cafeson": "PERSON", "faceköln": "GPE", "deadköln": "GPE", "seen": "DATE"}
        nlp.add_pipe("entity_ruler").add_patterns([{"label": kind, "pattern": name} for name, kind in names.items()])
    nlp.add_pipe("relix", config={"model": "relations", **config})
    for doc in nlp.pipe(texts):
        show(doc)
"""


@needs_spacy
def test_the_spacy_component_reads_a_docs_entities_or_finds_them(folder):
    (documented,) = (block for block in code_blocks("docs/python.md", "python") if "spacy" in block)
    program = SPACY_PROGRAM + documented.replace('"Peop"', '"P"').replace('"Loc"', '"L"')
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run([SPACY_PYTHON, "-c", program], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found, empty, plain, given, *rest = map(json.loads, done.stdout.splitlines()[:6])
    assert found[0] == VISITS and found[1][-4:] == ["P", "L", "L", "P"]
    assert given == [VISITS, ["PERSON", "GPE", "GPE", "DATE", "PERSON"]]
    assert [empty, plain, *rest] == [[[], []]] * 4
