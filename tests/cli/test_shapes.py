"""Files as people really save them: each is read right, or refused with its cause."""

import gzip
import io
import json
import os
import random
import sys
import tarfile
import zipfile

import pytest

from corpora import DOCUMENTED, dump, inspect, record, rejections, run_import, write
from harness import json_lines, relix
from package import needs_plain_build

TEXT = "Mira Holt joined Zentra Labs in Oslo."
TOKENS = ["Mira", "Holt", "joined", "Zentra", "Labs", "in", "Oslo", "."]
IN_TEXT, IN_TOKENS = ([0, 9], [17, 28], "r"), ([0, 2], [3, 5], "r")
PYTHON = {"env": os.environ | {"RELIX_PYTHON": sys.executable}}


def spans(folder):
    return [(e["h"]["pos"], e["t"]["pos"], e["relation"]) for e in dump(folder, "--text")]


def read(folder, content, *flags):
    run_import(folder, content, *flags)
    return spans(folder)


def counts(folder, *keys):
    train = inspect(folder)["splits"]["train"]
    return [train[key] for key in keys]


def pair(text, head, tail, names=("Mira Holt", "Zentra Labs"), key="text"):
    return {key: text, "h": {"name": names[0], "pos": head}, "t": {"name": names[1], "pos": tail}, "relation": "r"}


def listed(keys, *entities):
    return [dict(zip(keys.split(), entity, strict=True)) for entity in entities]


def mention(start, end, **more):
    return {"start": start, "end": end} | more


AGAIN = "Orla left Velden, and years later Tomas Reik was born in Velden."
SECOND = ([34, 44], [57, 63], "r")
PEOPLE = [mention(0, 2, type="PER"), mention(3, 5, type="ORG")]
WORKS = {"type": "r", "head": 0, "tail": 1}

# JSON records may differ from line to line, so one import reads them all.
DIALECTS = {
    "inclusive ends": (pair(TEXT, [0, 8], [17, 27]), IN_TEXT),
    "from 1": (pair(TEXT, [1, 10], [18, 29]), IN_TEXT),
    "from 1, inclusive": (pair(TEXT, [1, 9], [18, 28]), IN_TEXT),
    "UTF-16": (pair("🎉🎉 " + TEXT, [5, 14], [22, 33]), ([3, 12], [20, 31], "r")),
    "bytes": (pair("éé " + TEXT, [5, 14], [22, 33]), ([3, 12], [20, 31], "r")),
    "CRLF as one": (pair("a\r\n\r\n" + TEXT, [3, 12], [20, 31]), ([5, 14], [22, 33], "r")),
    "composed": (pair("e\u0301\u1106\u1175\u11ab " + TEXT, [3, 12], [20, 31]), ([6, 15], [23, 34], "r")),
    "words": (pair(TEXT, [0, 2], [3, 5]), IN_TEXT),
    "inclusive tokens": (pair(TOKENS, [0, 1], [3, 4], key="token"), IN_TOKENS),
    "text and tokens": (pair(TEXT, [0, 4], [5, 9], ("Mira", "Holt")) | {"tokens": 2 * TOKENS}, ([0, 4], [5, 9], "r")),
    "alias": (pair(TEXT, [0, 9], [17, 28], ("M. Holt", "the firm")), IN_TEXT),
    "start and end": ({"text": AGAIN, "h": mention(34, 44), "t": mention(57, 63, name="Velden"), "label": "r"}, SECOND),
    "head.pos": ({"text": AGAIN, "head": {"pos": [34, 44]}, "tail": {"pos": [57, 63]}, "label": "r"}, SECOND),
    "tail_start": ({"text": AGAIN, "head": "Tomas Reik", "tail": "Velden", "tail_start": 57, "label": "r"}, SECOND),
    "plain keys": ({"sentence": TEXT, "subject": "Mira Holt", "object": "Zentra Labs", "label": "r"}, IN_TEXT),
    "spacing": (record("Mira\xa0Holt joined Zentra\nLabs", "Mira Holt", "Zentra Labs", "r"), IN_TEXT),
    "spaced tokens": (
        {"token": ["Mira", "at", "Zentra", ",", "Inc."], "h": "Mira", "t": "Zentra, Inc.", "relation": "r"},
        ([0, 1], [2, 5], "r"),
    ),
    "KLUE": (
        {
            "sentence": "민서는 한울에서 태어났다.",
            "subject_entity": {"word": "민서", "start_idx": 0, "end_idx": 1},
            "object_entity": {"word": "한울", "start_idx": 4, "end_idx": 5},
            "label": "r",
            "source": "made-up",
        },
        ([0, 2], [4, 6], "r"),
    ),
    "DFKI": ({"tokens": TOKENS, "entities": [[3, 5], [0, 2]], "grammar": ["OBJ", "SUBJ"], "label": "r"}, IN_TOKENS),
    "tags": ({"sentence": "<e1>Mira Holt</e1> joined <e2>Zentra Labs</e2>.", "relation": 3}, (*IN_TEXT[:2], "3")),
    "tags win": (
        {"text": "Bo, [E1]Al[/E1], [E2]Bo[/E2]", "e1": "Al", "e2": "Bo", "label": "r"},
        ([4, 6], [8, 10], "r"),
    ),
    "signs": ({"text": "<< A >> [[x]] [[[ [3H]B ]]].", "label": "r"}, ([1, 2], [12, 17], "r")),
    "placeholders": ({"text": "@GENE$ or @DISEASE$", "label": "r"}, ([0, 6], [10, 19], "r")),
    "DuIE": (
        {
            "text": "林小舟执导了电影《远山灯火》。",
            "spo_list": [{"predicate": "r", "subject": "远山灯火", "object": {"@value": "林小舟"}}],
        },
        ([9, 13], [0, 3], "r"),
    ),
    "CoType": (
        {
            "sentText": TEXT,
            "entityMentions": [{"start": 0, "text": "Oslo"}, {"start": 1, "text": "Mira Holt"}],
            "relationMentions": [{"em1Text": "Mira Holt", "em2Text": "Zentra Labs", "label": "r"}],
        },
        IN_TEXT,
    ),
    "repeated mention": ({"tokens": TOKENS, "entities": [*PEOPLE, PEOPLE[1]], "relations": [WORKS]}, IN_TOKENS),
    "ids, not positions": (
        {
            "tokens": TOKENS,
            "entities": [PEOPLE[1] | {"id": 1}, PEOPLE[0] | {"id": 0}],
            "relations": [WORKS],
        },
        IN_TOKENS,
    ),
    "Hugging Face's columns": (
        {
            "tokens": TOKENS,
            "entities": {"start": [3, 0], "end": [5, 2], "type": ["ORG", "PER"]},
            "relations": {"head": [1], "tail": [0], "type": ["r"]},
        },
        IN_TOKENS,
    ),
    "IEPile": ({"text": TEXT, "relation": [{"head": "Mira Holt", "relation": "r", "tail": "Zentra Labs"}]}, IN_TEXT),
    "InstructUIE": ({"sentence": TEXT, "relations": [pair(TEXT, [], [])]}, IN_TEXT),
    "OneIE": (
        {
            "tokens": TOKENS,
            "entity_mentions": listed("id start end", ("E1", 0, 2), ("E2", 3, 5)),
            "relation_mentions": [{"relation_type": "r", "arguments": [{"entity_id": "E1"}, {"entity_id": "E2"}]}],
        },
        IN_TOKENS,
    ),
    "UIE": (
        {
            "tokens": TOKENS,
            "relation": [{"type": "r", "args": listed("offset text", ([0, 1], "Mira Holt"), ([6], "Oslo"))}],
        },
        ([0, 2], [6, 7], "r"),
    ),
    "BigBio": (
        {
            "text": TEXT,
            "entities": listed("id offsets text", ("T1", [[0, 9]], ["Mira Holt"]), ("T2", [[17, 28]], ["Zentra Labs"])),
            "relations": [{"type": "r", "arg1_id": "T1", "arg2_id": "T2"}],
        },
        IN_TEXT,
    ),
    "CrossRE": (
        {"sentence": TOKENS, "ner": [[0, 1, "P"], [3, 4, "O"]], "relations": [[0, 1, 3, 4, "r", "", False]]},
        IN_TOKENS,
    ),
    "GLiREL": (
        {
            "tokenized_text": TOKENS,
            "ner": [[0, 1, "P", "Mira Holt"], [3, 4, "O", "Zentra Labs"]],
            "relations": [{"head": {"position": [0, 1]}, "tail": {"position": [3, 4]}, "relation_text": "r"}],
        },
        IN_TOKENS,
    ),
    "REBEL, whose offsets drift": (
        {
            "text": TEXT,
            "entities": listed("surfaceform boundaries", ("Mira Holt", [0, 9]), ("Zentra Labs", [19, 30])),
            "triples": [
                {
                    "subject": {"boundaries": [0, 9]},
                    "predicate": {"surfaceform": "r"},
                    "object": {"boundaries": [19, 30]},
                }
            ],
        },
        IN_TEXT,
    ),
    "doccano, in UTF-16": (
        {
            "text": "🎉🎉 " + TEXT,
            "entities": listed("id start_offset end_offset", (41, 5, 14), (42, 22, 33)),
            "relations": [{"id": 9, "from_id": 41, "to_id": 42, "type": "r"}],
        },
        ([3, 12], [20, 31], "r"),
    ),
    "Prodigy": (
        {
            "text": TEXT,
            "tokens": [{"text": "Mira"}],
            "spans": [mention(0, 9), mention(17, 28)],
            "relations": [
                {"head": 1, "child": 4, "head_span": mention(0, 9), "child_span": mention(17, 28), "label": "r"}
            ],
            "answer": "accept",
        },
        IN_TEXT,
    ),
}


def test_dialects_of_json(tmp_path):
    records = [line for line, _ in DIALECTS.values()]
    notes = run_import(tmp_path, [*records, records[-1] | {"answer": "reject"}], "--max-rejected", 0).stderr
    assert dict(zip(DIALECTS, spans(tmp_path), strict=True)) == {name: right for name, (_, right) in DIALECTS.items()}
    for words in ("read as JSON of pairs", "as UTF-16 units", "as aliases", "left out", "moved a few"):
        assert notes.count(words) == 1, words


def test_a_list_of_tags_gives_mentions(tmp_path):
    tags = ["B-PER", "I-PER", "O", "B-ORG", "L-ORG", "O", "O", "O"]
    records = [{"tokens": TOKENS, "ner_tags": given} for given in (tags, tags[1:], ["PER", *tags[1:]])]
    assert read(tmp_path, records, "--max-rejected", 1) == [(*IN_TOKENS[:2], "NA")]
    short, plain = (str(line) for line in rejections(tmp_path))
    assert "one tag for each token" in short and "but 'PER'" in plain


def test_spans_that_would_end_in_commas_are_half_open(tmp_path):
    ends = {"subj_start": 0, "subj_end": 2, "obj_start": 4, "obj_end": 5, "relation": "r"}
    assert read(tmp_path, [{"token": ["Mira", "Holt", ",", "of", "Oslo", ",", "left"]} | ends]) == [
        ([0, 2], [4, 5], "r")
    ]


def test_contradictions_are_rejected(tmp_path):
    bad = {
        json.dumps(pair(TEXT, [2, 7], [17, 28])): "contradict its name",
        json.dumps(pair(TEXT, [0, 9], [32, 36])): "they give 'Oslo' for 'Zentra Labs'",
        json.dumps(record("We are planning for Rome", "Ann")): "not in the sentence: 'Ann'",
        json.dumps(record("\ud83d… Ann Lee left Rome")): "half a surrogate",
        json.dumps(record("<e1>Ann Lee left <e2>Rome</e2>")): "each of <e1>",
    }
    run_import(tmp_path, "\n".join([json.dumps(record()), *bad]), "--max-rejected", 1)
    for words, rejection in zip(bad.values(), rejections(tmp_path), strict=True):
        assert words in rejection["reason"]


def test_offsets_in_any_unit_give_the_same_spans(tmp_path):
    rng, lines, right = random.Random(3), [], []
    for index in range(200):
        words = [f"{rng.choice(['a', 'é', '😀', '南'])}{i}x" for i in range(8)]
        text, unit = " ".join(words), rng.choice(["utf-32-le", "utf-16-le", "utf-8"])
        first, last = rng.choice([(0, 0), (0, -1), (1, 1), (1, 0)])
        names = rng.sample(words, 2)
        places = [[text.index(name), text.index(name) + len(name)] for name in names]
        stated = [[len(text[:at].encode(unit)) // len("a".encode(unit)) for at in place] for place in places]
        lines.append(pair(text, *([a + first, b + last] for a, b in stated), names) | {"id": index})
        right.append((*places, "r"))
    assert read(tmp_path, lines) == right


def test_hugging_faces_tacred(tmp_path):
    line = {"token": TOKENS, "subj_start": 0, "subj_end": 2, "obj_start": 3, "obj_end": 5, "relation": 23}
    assert read(tmp_path, [line | {"stanford_head": [1, 2, -1, 4, 2, 6, 2, 2]}]) == [([0, 2], [3, 5], "23")]
    assert dump(tmp_path)[0]["heads"] == [2, 3, 0, 5, 3, 7, 3, 3]


def test_mentions_take_their_types_from_labels_and_predictions(tmp_path):
    labelled = {"text": TEXT, "entities": [mention(0, 9, label="PER"), mention(17, 28, label="ORG")], "relations": []}
    predicted = {
        "sentences": [TOKENS],
        "ner": [[]],
        "relations": [[]],
        "predicted_ner": [[[0, 1, "PER"], [3, 4, "ORG"]]],
    }
    run_import(tmp_path, [labelled, predicted])
    assert [(e["h"]["type"], e["t"]["type"]) for e in dump(tmp_path)] == 2 * [("PER", "ORG")]


def test_a_bad_triple_is_set_aside_alone(tmp_path):
    text = "FC Velden plays in the town of Velden , whose mayor is Tomas Reik ."
    triples = [["Velden", "r", "Tomas Reik"], ["FC Velden", "r", "Nowhere"], ["Reik", "r", "Reik"]]
    lines = [{"text": text, "triple_list": triples}, {"text": text, "triple_list": triples[2:]}]
    assert read(tmp_path, lines) == [([31, 37], [55, 65], "r")]
    assert counts(tmp_path, "records", "rejected", "unplaced") == [2, 0, 3]


@pytest.mark.parametrize(
    "ids, names, bags", [(("T1", "T2"), "Ann Bo Cy Di", 4), (("Q1", "Q2"), "Ann Ann_Lee ann she", 1)]
)
def test_ids_with_unrelated_names_form_no_bags(tmp_path, ids, names, bags):
    run_import(tmp_path, [record(f"{name} left Rome", name, ids=ids) for name in names.split()])
    assert counts(tmp_path, "bags") == [bags]


MARKED = ["<e1>Mira Holt</e1> joined <e2>Zentra Labs</e2>.", "[E1]Ivo Brand[/E1] joined [E2]Zentra Labs[/E2]."]
TABLES = {
    "extra column": ("id\tsentence\tlabel\tsource\n1\t{}\tr\tweb\n2\t{}\tr\tnews\n", ()),
    "label first": ("r\t{}\nr\t{}\n", ()),
    "id first": ("d.T1\t{}\tr\nd.T2\t{}\tr\n", ()),
    "commas": ("{},r\n{},r\n", ()),
    "unknown header": ("Satz;Klasse\n{};r\n{};r\n", ()),
    "chosen label": ("{}\tweb\tr\n{}\tnews\tr\n", ("--field", "label=3")),
    "own columns": (
        f"Satz,GENE,Firma,Art\n{TEXT},Mira Holt,Zentra Labs,r\n{TEXT},Mira Holt,Zentra Labs,r\n",
        ("--field", "text=Satz", "head=gene", "tail=Firma", "label=Art"),
    ),
    "numbered columns": (
        2 * f"Mira Holt\tZentra Labs\tr\t{TEXT}\n",
        ("--field", "head=1", "tail=2", "label=3", "text=4"),
    ),
    "objects in cells": (
        "text,head,tail,label\n" + 2 * f"{TEXT},\"{{{{'word': 'Mira Holt', 'type': ‘P'}}}}\",Zentra Labs,r\n",
        (),
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(tmp_path, name):
    content, flags = TABLES[name]
    assert read(tmp_path, content.format(*MARKED), *flags) == 2 * [IN_TEXT]


def test_quotes_that_belong_to_their_cells(tmp_path):
    texts = ['"Ann met Bo', "Ann saw Bo", 'Ann left Bo"', '"Ann and Bo"']
    rows = "".join(f"{text}\tAnn\t{text.index('Ann')}\tBo\tr\n" for text in texts)
    run_import(tmp_path, "text\thead\thead_start\ttail\tlabel\n" + rows)
    assert [line["text"] for line in dump(tmp_path, "--text")] == texts


def test_blank_labels_are_unlabelled_and_truth_has_one_spelling(tmp_path):
    rows = "".join(f"Ann met Bo {i},Ann,Bo,{label}\n" for i, label in enumerate(["TRUE", "", "True", " "]))
    assert [label for *_, label in read(tmp_path, "text,head,tail,label\n" + rows)] == ["TRUE", "TRUE"]
    assert counts(tmp_path, "rejected", "unlabelled") == [0, 2]


@pytest.mark.parametrize(
    "content, flags, words",
    [
        (
            "SENTENCE\tGENE\tPHENOTYPE\na b\ta\tb\n",
            (),
            "'GENE', 'PHENOTYPE', and none is known as the head or the tail",
        ),
        ("text,a,b\na b,a,b\n", ("--field", "head=a", "tail=c"), "--field tail=c names no column"),
        ('{"body": "a b", "who": "a", "tail": "b"}\n' * 9, (), "'body', 'who', 'tail', and none is known as the text"),
        ("{}\tweb\tr\n{}\tnews\tr\n".format(*MARKED), (), "--field label=NAME"),
        ("In 2019 the firm said that the firm was sold.\n" * 3, (), "the format is not recognised"),
        ("text\n", ("--field", "colour=red"), "ROLE is text"),
    ],
)
def test_what_does_not_fit_gets_one_message(tmp_path, content, flags, words):
    (message,) = run_import(tmp_path, content, *flags, status=2).stderr.splitlines()
    assert words in message


def test_mentions_alone_serve_a_tagger(tmp_path):
    schemes = ["B-P I-P O B-O B-O", "I-P I-P O I-O B-O", "B-P E-P O S-O U-O"]
    columns = "\n\n".join("\n".join(f"{w} NN {tag}" for w, tag in zip(TOKENS, tags.split())) for tags in schemes)
    three = [([0, 2], [3, 4], "NA"), ([0, 2], [4, 5], "NA"), ([3, 4], [4, 5], "NA")]
    assert read(tmp_path, "-DOCSTART- -X- O\n\n" + columns) == 3 * three
    assert read(tmp_path, [{"tokens": TOKENS, "entities": PEOPLE}]) == [([0, 2], [3, 5], "NA")]


@pytest.mark.parametrize("name", ["pubtator", "docred"])
def test_documented_facts_between_ids(tmp_path, name):
    run_import(tmp_path, DOCUMENTED[name], "--format", name)
    found = [(e["h"]["name"], e["t"]["name"], e["relation"]) for e in dump(tmp_path)]
    assert found == [("Ada Byron", "Köln", "lives_in"), ("Köln", "Ada Byron", "NA")]


def abstract(number, *facts):
    mentions = ["0\t3\tZen\tChemical\tC1", "11\t15\trash\tDisease\tD1", "17\t21\tRash\tDisease\tD1"]
    mentions += ["31\t34\tZen\tChemical\tC1", "36\t40\tGout\tDisease\tD2"]
    head = f"{number}|t|Zen causes rash.\n{number}|a|Rash followed Zen. Gout came later.\n"
    return head + "".join(f"{number}\t{line}\n" for line in [*mentions, *facts]) + "\n"


def test_a_fact_is_a_bag_within_its_document_or_a_miss(tmp_path):
    run_import(tmp_path, abstract(1, "CID\tC1\tD1", "CID\tC1\tD2") + abstract(2))
    assert counts(tmp_path, "records", "examples", "bags", "facts", "unplaced") == [6, 8, 4, 2, 1]
    assert [e["id"] for e in dump(tmp_path) if e["relation"] == "CID"] == ["1#1", "1#2"]
    answers = "".join(json.dumps(line) + "\n" for line in dump(tmp_path, "--text"))
    scores = json.loads(relix("score", tmp_path / "train", "-", "--json", stdin=answers).stdout)
    assert scores["precision"] == 1 > scores["recall"]


def test_brat_as_a_file_a_folder_or_an_archive(tmp_path):
    folder = tmp_path / "brat"
    folder.mkdir()
    write(folder / "a.txt", "Title\r\nAda Byron lives in Köln. She left.")
    lines = ["T1\tPER 7 10;11 16\tAda Byron", "T2\tLOC 26 30\tKöln", "T3\tAct 36 40\tleft", "E1\tAct:T2 Who:T1"]
    write(folder / "a.ann", "\r\n".join([*lines, "R1\tr Arg1:T1 Arg2:E1", "R2\tr Arg1:T1 Arg2:T3", "#1\tNote T1\tx"]))
    with tarfile.open(tmp_path / "brat.tar.gz", "w:gz") as archive:
        archive.add(folder, "brat")
    for path in (folder, folder / "a.ann", tmp_path / "brat.tar.gz"):
        relix("import", "--train", path, "--out", tmp_path / "data", "--force", "--dev-fraction", 0)
        assert [(e["id"], e["h"]["name"], e["t"]["pos"]) for e in dump(tmp_path, "--text")] == [
            ("a#2", "Ada Byron", [19, 23])
        ]
    assert counts(tmp_path, "facts", "unplaced") == [2, 1]


def test_label_studio_follows_directions_and_skips_what_was_cancelled(tmp_path):
    (task,) = json.loads(DOCUMENTED["label_studio"])
    results = task["annotations"][0]["result"]
    results[2:] = [results[2] | {"direction": "left"}, results[2] | {"labels": []}]
    task["annotations"].insert(0, {"was_cancelled": True, "result": []})
    assert read(tmp_path, [task]) == [([19, 23], [0, 9], "lives_in")]


def test_archives_and_their_checksums(tmp_path):
    table = ("text,head,tail,label\n" + f"{TEXT},Mira Holt,Zentra Labs,r\n").encode()
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as zip_file:
        zip_file.writestr("Köln.csv", table)
        zip_file.writestr("__MACOSX/._Köln.csv", "notes")
    with tarfile.open(fileobj=tarred, mode="w") as tar_file:
        tar_file.add(write(tmp_path / "a.csv", table), "a.csv")
    long_window = b"\x28\xb5\x2f\xfd\x00\xa8" + (len(table) * 8 + 1).to_bytes(3, "little") + table
    for content in (zipped.getvalue(), gzip.compress(tarred.getvalue()), long_window):
        assert read(tmp_path, content) == [IN_TEXT]
    stored = gzip.compress(table, 0)
    tar_sum = gzip.compress(tarred.getvalue())[:-8] + bytes(8)
    for content in (stored.replace(b"Oslo", b"Osmo"), stored + b"x" + stored[1:], tar_sum):
        assert "damaged" in run_import(tmp_path, content, status=2).stderr


@needs_plain_build
def test_workbooks_and_parquet(tmp_path):
    import openpyxl
    import pyarrow.parquet

    book = openpyxl.Workbook()
    for row in (
        ["My labels"],
        ["Sentence", "Head", "Tail", "Relation"],
        ["Zentra began in 1998.", "Zentra", 1998.0, "r"],
    ):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    pyarrow.parquet.write_table(pyarrow.table({"sentence": MARKED[:1], "relation": [3]}), tmp_path / "a.parquet")
    flags = ("--out", tmp_path / "data", "--force", "--dev-fraction", 0)
    for name, right in (("a.xlsx", ([0, 6], [16, 20], "r")), ("a.parquet", (*IN_TEXT[:2], "3"))):
        relix("import", "--train", tmp_path / name, *flags, **PYTHON)
        assert spans(tmp_path) == [right]
    no_python = os.environ | {"RELIX_PYTHON": str(tmp_path / "absent")}
    assert "save it as CSV" in relix("import", "--train", tmp_path / "a.xlsx", *flags, status=2, env=no_python).stderr


def test_a_word_of_a_vector_may_end_in_a_number(tmp_path):
    for rows in ("a 0.1 0.2\nApollo 11 0.3 0.4\n", "Apollo 11 0.3 0.4\na 0.1 0.2\n"):
        line = {"token": ["Apollo 11", "a"], "h": {"pos": [0, 1]}, "t": {"pos": [1, 2]}, "relation": "r"}
        run_import(tmp_path, [line], vectors=rows)
        assert (inspect(tmp_path)["vector_size"], *counts(tmp_path, "vector_coverage")) == (2, 1)


def test_answers_and_their_key_may_be_tables(tmp_path):
    key = write(tmp_path / "key.csv", 'relation,id\n"Cause(e1,e2)",a\nPart,b\n')
    for answers in ("id,relation\nb,Part\na,Cause(e1,e2)\n", 'Prediction;Score;ID\nPart;0.5;b\n"Cause(e1,e2)";1;a\n'):
        assert json.loads(relix("score", key, "-", "--json", stdin=answers).stdout)["f1"] == 1


def test_raw_text_is_cut_into_sentences(tmp_path):
    sentences = ["Ann met Bo.", "Bo saw Ann."]
    lines = [
        {"text": text, "entities": [mention(at, at + len(name)) for name in ("Ann", "Bo") for at in [text.index(name)]]}
        for text in 20 * sentences
    ]
    run_import(tmp_path, lines)
    relix("train", tmp_path / "data", "--out", tmp_path / "run", "--preset", "tagger", "--epochs", 30, "--threads", 1)
    text = "Ann met Bo.  Bo saw Ann.\nBo saw Ann.\n"
    first, second = json_lines(relix("predict", tmp_path / "run", "--per-record", stdin=text).stdout)
    assert [(e["start"], e["end"]) for e in first["entities"]] == [(0, 3), (8, 10), (13, 15), (20, 23)]
    assert (first["id"], second["id"]) == (1, 2)
