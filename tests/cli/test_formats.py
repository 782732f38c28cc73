"""Each format gives the same example, however the file was saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import unicodedata
import zipfile

import pytest

from corpora import DOCUMENTED, EXAMPLES, covered, dump, examples, inspect, record, rejections, run_import, write
from harness import json_lines, relix

each_format = pytest.mark.parametrize("name", EXAMPLES)


def test_every_format_is_documented(tmp_path):
    listed = run_import(tmp_path, [record()], "--format", "none", status=2).stderr.split("formats are")[1].split()
    assert sorted(listed) == sorted(DOCUMENTED)


@each_format
def test_documented_example(tmp_path, name):
    (found,) = examples(tmp_path, EXAMPLES[name])
    assert (covered(found, "h").replace("_", " "), covered(found, "t")) == ("Ada Byron", "Köln")
    assert found["relation"] == "lives_in"
    assert examples(tmp_path, EXAMPLES[name], "--format", name) == [found]
    assert json.loads(relix("score", tmp_path / "train", "-", "--json", stdin="lives_in").stdout)["f1"] == 1


@each_format
def test_ordinary_variants_give_the_clean_result(tmp_path, name):
    text = EXAMPLES[name]
    clean = examples(tmp_path, text)
    variants = {
        "BOM": "\ufeff" + text,
        "CRLF": text.replace("\n", "\r\n"),
        "CR": text.replace("\n", "\r"),
        "no last newline": text.rstrip("\n"),
        "blank rows": "\n \n" + text.replace("\n", "\n\n"),
        "trailing spaces": text.replace("\n", " \n"),
        "decomposed": unicodedata.normalize("NFD", text),
        "decomposed once": text.replace("ö", "o\u0308", 1),
    }
    for variant, content in variants.items():
        assert examples(tmp_path, content) == clean, variant


@pytest.mark.parametrize("name", [name for name, text in EXAMPLES.items() if text[0] in "[{" and name != "fewrel"])
def test_arrays_lines_and_indented_json_are_interchangeable(tmp_path, name):
    parsed = json.loads(EXAMPLES[name])
    records = 2 * (parsed if isinstance(parsed, list) else [parsed])
    clean = examples(tmp_path, records)
    assert len(clean) == 2
    forms = [
        json.dumps(records),
        json.dumps(records, indent=0),
        json.dumps({"data": records}, indent=2),
        "".join(json.dumps(r, indent=1) for r in records),
        "\n".join(map(repr, records)),
    ]
    for content in forms:
        assert examples(tmp_path, content) == clean, content


def zipped(content, names=("folder/", "folder/a", "__MACOSX/._a")):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, b"" if name.endswith("/") else content)
    return buffer.getvalue()


def zstd(content):
    return subprocess.run(["zstd"], input=content, capture_output=True, check=True).stdout


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd, zipped])
def test_compressed_files_and_pipes(tmp_path, pack):
    lines = [record(id=str(i)) for i in range(50)]
    clean = examples(tmp_path, lines)
    packed = pack((tmp_path / "train").read_bytes())
    assert examples(tmp_path, packed) == clean
    relix("import", "--train", "-", "--out", tmp_path / "data", "--force", "--dev-fraction", 0, stdin=packed)
    assert dump(tmp_path) == clean
    assert "cut short" in run_import(tmp_path, packed[: len(packed) // 4 + 3], status=2).stderr


def test_a_zip_of_several_files_is_ambiguous(tmp_path):
    assert "several files" in run_import(tmp_path, zipped(EXAMPLES["csv"].encode(), "ab"), status=2).stderr


ROWS = [['He said "go", and;\nAnn\tleft Rome', "Ann", "Rome", "left"], [" Bo met Cy", "Bo", "Cy", "met"]]


def table(header, rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def test_tables_as_spreadsheets_save_them(tmp_path):
    header = ["sentence", "head", "tail", "relation"]
    clean = examples(tmp_path, [record(*row) for row in ROWS])
    variants = [
        *(table(header, delimiter=delimiter) for delimiter in ",;\t|"),
        table(header, quoting=csv.QUOTE_ALL),
        table([" Text", "SUBJECT", "Object ", "Label"]),
        table(header[::-1], [row[::-1] for row in ROWS]),
        table(["", *header, "note"], [[i, *row, "x"] for i, row in enumerate(ROWS)]),
        "Relations, by hand,,\n,,,\n" + table(header, [ROWS[0], [""] * 4, ROWS[1], [""] * 4]),
        "sep=;\n" + table(header, delimiter=";"),
    ]
    for content in variants:
        assert examples(tmp_path, content) == clean, content


def test_stray_quotes_in_a_table_written_by_a_script(tmp_path):
    texts = ['"Go" said Ann to Bo', 'Ann has a 5" nail for Bo', '"Ann met Bo']
    run_import(tmp_path, "text\thead\ttail\trelation\n" + "".join(f"{text}\tAnn\tBo\tr\n" for text in texts))
    assert [line["text"] for line in dump(tmp_path, "--text")] == texts


def test_offsets_in_a_padded_cell(tmp_path):
    found = examples(tmp_path, "text,head,head_offset,tail,label\n Bo met Bob ,Bo,0,Bob,r\n Bo met Bob ,Bo,1,Bob,r\n")
    assert [(e["token"], e["h"]["pos"]) for e in found] == 2 * [(["Bo", "met", "Bob"], [0, 1])]


def test_table_offsets_ids_and_types(tmp_path):
    header = "id,sentence,relation,head,head_offset,tail,tail_offset,Head Type,Tail Type,head_id,tail_id\n"
    (found,) = examples(tmp_path, header + "x,南京大学位于南京,in,南京大学,0,南京,6.0,ORG,LOC,Q1,Q2\n")
    assert found["id"] == "x"
    assert found["t"] == {"name": "南京", "pos": [6, 8], "id": "Q2", "type": "LOC"}
    assert found["ner"] == 4 * ["ORG"] + 2 * ["O"] + 2 * ["LOC"]


@pytest.mark.parametrize(
    "content, words",
    [
        ("sentence,head,head,tail,relation\na b,a,a,b,r\n", "two columns named 'head'"),
        ("sentence,first,second,relation\na b,a,b,r\n", "sentence, head and tail columns"),
        ("sentence,head,tail,relation\na, b,a,b,r\n", "more cells than the header"),
        (EXAMPLES["csv"].encode("utf-16"), "train:1: the text is not UTF-8"),
        ("", "no records"),
    ],
)
def test_unclear_files_name_their_cause(tmp_path, content, words):
    assert words in run_import(tmp_path, content, status=2).stderr


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_file_that_ends_inside_a_record_fails(tmp_path, name):
    text = EXAMPLES[name]
    start = text if name in ("opennre", "dygie", "thunlp", "semeval") else ""
    cut = start + text[: text.rindex("Byron")]
    assert "cut short" in run_import(tmp_path, cut, "--max-rejected", 1, status=2).stderr


@each_format
def test_bytes_that_are_not_utf8_are_named_by_file_and_line(tmp_path, name):
    line = {"csv": 4}.get(name, 3)
    message = run_import(tmp_path, ("\n\n" + EXAMPLES[name]).encode("latin-1"), status=2).stderr
    assert f"train:{line}: rejected: the text is not UTF-8" in message


@pytest.mark.parametrize("key", ["token", "tokens"])
def test_inclusive_and_half_open_spans(tmp_path, key):
    base = {key: ["Ann", "Lee", "left", "Rome"], "relation": "left"}
    lines = [
        base | {"subj_start": 0, "subj_end": 1, "obj_start": 3, "obj_end": 3},
        base | {"h": {"pos": [0, 2]}, "t": {"pos": [3, 4]}},
    ]
    assert [(e["h"]["name"], covered(e, "h")) for e in examples(tmp_path, lines)] == 2 * [("Ann Lee", "Ann Lee")]


@pytest.mark.parametrize(
    "text, head, tail, tokens, spans",
    [
        ("york times praised york", "york times", "york", None, [[0, 2], [3, 4]]),
        ("york times praised york", "york", "york times", None, [[3, 4], [0, 2]]),
        ("Annabel met ANN and Ann in Rome", "Ann", "Rome", None, [[4, 5], [6, 7]]),
        ("Annabel met ÉVA in Rome", "éva", "rome", None, [[2, 3], [4, 5]]),
        ("Bo saw Bo", "Bo", "Bo", None, [[0, 1], [2, 3]]),
        ("New York University", "New York University", "York", None, [[0, 3], [1, 2]]),
        ("Annabel met Ann's Bo", "Ann", "Bo", ["Annabel", "met", "Ann", "'s", "Bo"], [[2, 3], [4, 5]]),
        ("민서는 한울에서", "민서", "한울", ["민서", "는", "한울", "에서"], [[0, 1], [2, 3]]),
        (
            "Ann can't pay 3.50\u00a0€ (to Bo).",
            "Ann",
            "Bo",
            ["Ann", "can't", "pay", "3.50", "€", "(", "to", "Bo", ")", "."],
            [[0, 1], [7, 8]],
        ),
    ],
)
def test_names_without_offsets(tmp_path, text, head, tail, tokens, spans):
    (found,) = examples(tmp_path, [record(text, head, tail)])
    assert found["token"] == (tokens or text.split())
    assert [found["h"]["pos"], found["t"]["pos"]] == spans


def test_offsets_count_code_points_of_the_text_as_given_and_win_over_aliases(tmp_path):
    lines = [
        {"text": "南京大学位于南京", "h": {"pos": [0, 4]}, "t": {"pos": [6, 8], "name": "南京"}},
        {"text": "Máel Dúin ruled Ailech", "h": {"pos": [0, 9]}, "t": {"pos": [16, 22], "name": "Grianán"}},
        {"text": "Ma\u0301el 😀 ruled Ailech", "h": {"pos": [0, 6]}, "t": {"pos": [14, 20]}},
    ]
    found = examples(tmp_path, [line | {"relation": "r"} for line in lines])
    assert found[0]["t"]["pos"] == [6, 8]
    assert [(covered(e, "h"), covered(e, "t")) for e in found[1:]] == [("Máel Dúin", "Ailech"), ("Máel", "Ailech")]


def test_python_literals(tmp_path):
    line = {
        "token": ["it's", 'a "b"', "\x85\U000e0001", "(None)"],
        "h": {"pos": (0, 1), "id": None},
        "t": {"pos": (3, 4)},
        "relation": "True",
        "seen": False,
    }
    (found,) = examples(tmp_path, repr(line))
    assert (found["token"], found["relation"]) == (line["token"], "True")


def test_thunlp_keeps_its_tokens_but_cuts_them_at_a_name(tmp_path):
    (found,) = examples(tmp_path, "1\t2\tAnn Lee\tRome\tleft\tAnn Lee left Rome, fast.\t###END###\tnote\n")
    assert found["token"] == ["Ann", "Lee", "left", "Rome", ",", "fast."]


def test_semeval_quirks(tmp_path):
    text = '7\t"A "big" anti<e2>war</e2> <e1>rally</e1>."\r\nOther\r\nComment: <e1> is odd\r\n\r\n'
    found = examples(tmp_path, text + "<e1>a</e1> <e2>b</e2>\tr\n")
    assert found[0]["token"] == ["A", '"', "big", '"', "anti", "war", "rally", "."]
    assert [(e["id"], covered(e, "h"), e["relation"]) for e in found] == [("7", "rally", "Other"), ("2", "a", "r")]


def test_all_pairs_of_listed_mentions(tmp_path):
    entities = [{"type": "X", "start": i, "end": i + 1} for i in (2, 0, 1)]
    relations = [
        {"type": t, "head": h, "tail": e} for t, h, e in [("back", 0, 1), ("p", 1, 2), ("q", 2, 1), ("p", 1, 2)]
    ]
    lines = [
        {"tokens": list("abc"), "entities": entities[:n], "relations": relations if n == 3 else []} for n in (3, 1, 0)
    ]
    found = examples(tmp_path, lines)
    assert [(covered(e, "h"), covered(e, "t"), e["relation"], e.get("inverse_relations")) for e in found] == [
        ("a", "b", "p", ["q"]),
        ("c", "a", "back", None),
        ("b", "c", "NA", None),
    ]
    train = inspect(tmp_path)["splits"]["train"]
    assert [train[key] for key in ("records", "rejected", "examples", "facts")] == [3, 0, 3, 3]
    assert examples(tmp_path, found) == found


def test_triples_of_one_pair_are_one_example(tmp_path):
    triples = [["Ann", "lives_in", "Rome"], ["Ann", "born_in", "Rome"], ["Rome", "hosts", "Ann"]]
    found = examples(tmp_path, [{"text": "Ann of Rome", "triple_list": triples}])
    assert [(e["relation"], e.get("other_relations")) for e in found] == [("born_in", ["lives_in"]), ("hosts", None)]


def test_sentences_of_documents_are_numbered_in_order(tmp_path):
    document = json.loads(EXAMPLES["dygie"])
    del document["doc_key"]
    assert [e["id"] for e in examples(tmp_path, [document, document])] == ["2", "4"]


def test_a_broken_record_is_rejected_by_line_and_reading_goes_on(tmp_path):
    good = json.dumps(record())
    tokens = {"token": list("abcd"), "h": {"pos": [0, 1]}, "t": {"pos": [2, 3]}, "relation": "r"}
    bad = {
        good[:20]: "not valid JSON",
        good[:-1]: "not valid JSON",
        "some words": "not valid JSON",
        '{"text": "a b", "relation": "r"}': "mentions or a tagger are needed",
        json.dumps(record(tail="Paris")): "name is not in the sentence: 'Paris'",
        json.dumps(record("Ann", "Ann", "Ann")): "only once",
        json.dumps(record("Ann Lee \0 Rome")): "NUL",
        json.dumps(tokens | {"t": {"pos": [3, 5]}}): "[3, 5) in 4 tokens",
        json.dumps(tokens | {"t": {"pos": [1.5, 3]}}): "whole number",
        json.dumps(tokens | {"pos": ["NN"]}): "1 POS tags for 4 tokens",
        json.dumps(tokens | {"heads": [2, 1, 0, 3]}): "cycle",
        json.dumps(tokens | {"heads": [0, 5, 1, 1]}): "outside the sentence",
    }
    forest = json.dumps(tokens | {"heads": [0, 1, 0, 3]})
    found = examples(tmp_path, "".join(f"{line}\n{forest}\n" for line in bad), "--max-rejected", 0.5)
    assert [e["heads"] for e in found] == len(bad) * [[0, 1, 0, 3]]
    for i, (words, rejection) in enumerate(zip(bad.values(), rejections(tmp_path), strict=True)):
        assert (rejection["file"], rejection["line"]) == (str(tmp_path / "train"), 2 * i + 1)
        assert words in rejection["reason"]


def test_predict_and_eval_take_every_format(tmp_path):
    run_import(tmp_path, [record(relation=label) for label in ("lives_in", "NA")])
    relix("train", tmp_path / "data", "--out", tmp_path / "run", "--epochs", 1, "--word-size", 4, "--hidden", 4)
    for name, text in EXAMPLES.items():
        path = write(tmp_path / name, text)
        (answer,) = json_lines(relix("predict", tmp_path / "run", path).stdout)
        assert answer["t"]["name"] == "Köln"
        assert json.loads(relix("eval", tmp_path / "run", path, "--json").stdout)["examples"] == 1
    assert json.loads(relix("inspect", tmp_path / "run", "--json").stdout)["labels"] == ["NA", "lives_in"]
    assert "labels: NA, lives_in" in relix("inspect", tmp_path / "run" / "model.safetensors").stdout


def test_a_wikidata_vertex_with_a_bad_position_is_named(tmp_path):
    vertices = [{"kbID": "Q1", "tokenpositions": ["n/a"]}, {"kbID": "Q2", "tokenpositions": [2]}]
    edges = [{"left": [0], "right": [2], "kbID": "P1"}]
    path = tmp_path / "in.json"
    path.write_text(json.dumps([{"tokens": ["Ada", "in", "Köln"], "vertexSet": vertices, "edgeSet": edges}]))
    assert "a vertex's position" in relix("import", "--train", path, "--out", tmp_path / "data", status=2).stderr
