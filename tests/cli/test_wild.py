"""Other people's files, against their stated counts and a reading of their own in a few lines."""

import ast
import csv
import io
import json
import lzma
import os
import re
import sys
import tarfile

import pytest

from corpora import inspect
from harness import REAL_DATA, SANITIZED, json_lines, needs_real_data, relix

pytestmark = [needs_real_data, pytest.mark.skipif(SANITIZED, reason="slow, and test_shapes.py runs the same code")]


def text_of(name):
    return lzma.decompress((REAL_DATA / name).read_bytes()).decode()


def rows(name, **dialect):
    return csv.DictReader(io.StringIO(text_of(name)), **dialect)


def utf16(text, start, end):
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le", "ignore")


# Each reading yields the text of a relation's head, its label, and the text of its tail.


def deepke(name):
    return ((r["head"], r["relation"], r["tail"]) for r in rows(name))


def klue(name):
    for r in rows(name):
        head, tail = (ast.literal_eval(r[key].replace("‘", "'")) for key in ("subject_entity", "object_entity"))
        yield head["word"], r["label"], tail["word"]


def pgr(name):
    return ((r["GENE"], r["RELATION"].upper(), r["PHENOTYPE"]) for r in rows(name, delimiter="\t"))


def finre(name):
    return ((f[0], f[2], f[1]) for line in text_of(name).split("\n") if len(f := line.split("\t")) == 4)


def rbert(name):
    for line in text_of(name).splitlines():
        yield re.findall("<e1>(.*)</e1>", line)[0], line.split("\t")[0], re.findall("<e2>(.*)</e2>", line)[0]


def placeholders(name):
    for line in text_of(name).splitlines():
        found = re.findall(r"@[A-Z-]+\$", line)
        yield found[0], line.split("\t")[-1], found[-1]


def scibert(name):
    for r in json_lines(text_of(name)):
        yield re.findall("<< (.*?) >>", r["text"])[0], r["label"], re.findall(r"\[\[ (.*?) \]\]", r["text"])[0]


def duie(name):
    triples = (t for r in json_lines(text_of(name)) for t in r["spo_list"])
    return ((t["subject"], t["predicate"], t["object"]["@value"]) for t in triples)


def cotype(name):
    return ((t["em1Text"], t["label"], t["em2Text"]) for r in json_lines(text_of(name)) for t in r["relationMentions"])


def casrel(name):
    return (tuple(t) for r in json.loads(text_of(name)) for t in r["triple_list"])


def dfki(name):
    for r in json_lines(text_of(name)):
        head, tail = ("".join(r["tokens"][slice(*span)]) for span in r["entities"])
        yield head, r["label"], tail


def rebel(name):
    triples = (t for r in json_lines(text_of(name)) for t in r["triples"])
    return (tuple(t[key]["surfaceform"] for key in ("subject", "predicate", "object")) for t in triples)


def crossre(name):
    for r in json_lines(text_of(name)):
        for a, b, c, d, label, *_ in r["relations"]:
            yield "".join(r["sentence"][a : b + 1]), label, "".join(r["sentence"][c : d + 1])


def glirel(name):
    triples = (t for r in json_lines(text_of(name)) for t in r["relations"])
    return ((t["head"]["mention"], t["relation_text"], t["tail"]["mention"]) for t in triples)


def prodigy(name):
    for r in json_lines(text_of(name)):
        for t in r["relations"]:
            head, tail = (r["text"][t[key]["start"] : t[key]["end"]] for key in ("head_span", "child_span"))
            yield head, t["label"], tail


def doccano(name):
    for r in json_lines(text_of(name)):
        names = {e["id"]: utf16(r["text"], e["start_offset"], e["end_offset"]) for e in r["entities"]}
        yield from ((names[t["from_id"]], t["type"], names[t["to_id"]]) for t in r["relations"])


def label_studio(name):
    for task in json.loads(text_of(name)):
        results = task["annotations"][0]["result"]
        names = {r["id"]: r["value"]["text"] for r in results if "value" in r}
        yield from ((names[r["from_id"]], label, names[r["to_id"]]) for r in results for label in r.get("labels", []))


def brat(name):
    with tarfile.open(REAL_DATA / name) as archive:
        files = {member.name: archive.extractfile(member).read().decode() for member in archive if member.isfile()}
    for path in (path for path in files if path.endswith(".ann")):
        text = files[path[:-3] + "txt"]
        found = re.findall(r"^(T\d+)\t\S+ (\d+) (?:\S+ )*?(\d+)\t", files[path], re.M)
        names = {key: text[int(start) : int(end)] for key, start, end in found}
        names |= {event: names[trigger] for event, trigger in re.findall(r"^(E\d+)\t\S+?:(T\d+)", files[path], re.M)}
        for label, head, tail in re.findall(r"^R\d+\t(\S+) Arg1:(\S+) Arg2:(\S+)", files[path], re.M):
            yield names[head], label, names[tail]


def webanno(name):
    table = [line.split("\t") for line in text_of(name).split("\n") if re.match(r"\d+-\d+\t", line)]

    def span(address, number):
        inside = [r for r in table if (f"[{number}]" in r[4] if number not in ("", "0") else r[0] == address)]
        return "".join(r[2] for r in inside).replace("\\", "")

    for r in (r for r in table if r[7] != "_"):
        for label, source in zip(r[6].split("|"), r[7].split("|"), strict=True):
            ((address, head, tail),) = re.findall(r"([\d-]+)(?:\[(\d+)_(\d+)\])?", source)
            yield span(address, head), label.replace("\\", ""), span(r[0], tail)


def pubtator(name):
    for document in text_of(name).split("\n\n"):
        lines = [line.split("\t") for line in document.split("\n")]
        mentions = [(f[3], f[5].split("|")) for f in lines if len(f) > 5]
        for _, label, head, tail in (f for f in lines if len(f) == 4):
            yield from ((h, label, t) for h, hs in mentions for t, ts in mentions if head in hs and tail in ts)


def docred(name):
    for r in json.loads(text_of(name)):
        names = [["".join(r["sents"][m["sent_id"]][slice(*m["pos"])]) for m in entity] for entity in r["vertexSet"]]
        yield from ((h, fact["r"], t) for fact in r["labels"] for h in names[fact["h"]] for t in names[fact["t"]])


FILES = {
    "wild/deepke_train.csv.xz": (deepke, {"records": 1025, "rejected": 1}),
    "wild/deepke_tutorial.csv.xz": (deepke, {"records": 6}),
    "wild/deepke_example.xlsx": (None, {"records": 2}),
    "wild/duie_dev.jsonl.xz": (duie, {"records": 400, "facts": 733}),
    "wild/finre_valid.txt.xz --field head=1 tail=2 label=3 text=4": (finre, {"records": 1066}),
    "wild/klue_style_train.csv.xz": (klue, {"records": 585}),
    "wild/gad_train.tsv.xz --negative 0": (placeholders, {"records": 1149, "facts": 586}),
    "wild/chemprot_blue_dev.tsv.xz --negative false": (placeholders, {"records": 745, "facts": 745 - 570}),
    "wild/pgr_test.tsv.xz --field head=GENE tail=PHENOTYPE": (pgr, {"records": 219}),
    "wild/chemprot_scibert_dev.jsonl.xz": (scibert, {"records": 711}),
    "wild/sciie_bio_dev.txt.xz": (None, {"records": 275}),
    "wild/rbert_test.tsv.xz": (rbert, {"records": 1369}),
    "wild/hf_semeval_test.parquet": (None, {"records": 2717}),
    "wild/multitacred_en.jsonl.xz": (dfki, {"records": 5, "facts": 1}),
    "wild/cotype_bioinfer_test.jsonl.xz": (cotype, {"records": 90}),
    "wild/rebel_sample.jsonl.xz": (rebel, {"records": 63, "facts": 141}),
    "wild/crossre_ai_dev.jsonl.xz": (crossre, {"records": 347, "facts": 1069}),
    "wild/glirel_sample.jsonl.xz": (glirel, {"records": 5, "facts": 5}),
    "exports/brat-materials.tar.xz": (brat, {"facts": 14259}),
    "exports/prodigy.jsonl.xz": (prodigy, {"records": 149, "facts": 263}),
    "exports/label-studio.json.xz": (label_studio, {"facts": 1998}),
    "exports/doccano.jsonl.xz": (doccano, {"facts": 9031}),
    "exports/webanno.tsv.xz": (webanno, {"facts": 45}),
    "bc5cdr/test.pubtator.xz": (pubtator, {"facts": 1066}),
    "redocred/dev_revised.json.xz": (docred, {"facts": 17284}),
    "webnlg-star/test_triples.json.xz": (casrel, {"records": 703}),
}


def plain(head, label, tail):
    return "".join(head.split()).lower(), label, "".join(tail.split()).lower()


def imported(folder):
    lines = relix("dump", folder / "data", "--text").stdout.split("\n")
    for e in (json.loads(line) for line in lines if line and not re.search('"relation": ?"NA"', line)):
        head, tail = ("".join(e.get("text", e.get("token"))[slice(*e[role]["pos"])]) for role in "ht")
        yield from (plain(head, label, tail) for label in [e["relation"], *e.get("other_relations", [])])
        yield from (plain(tail, label, head) for label in e.get("inverse_relations", []))


@pytest.mark.parametrize("arguments", FILES)
def test_file(tmp_path, arguments):
    (name, *flags), (reading, counts) = arguments.split(), FILES[arguments]
    flags += ["--out", tmp_path / "data", "--dev-fraction", 0, "--threads", 1]
    relix("import", "--train", REAL_DATA / name, *flags, env=os.environ | {"RELIX_PYTHON": sys.executable})
    train = inspect(tmp_path)["splits"]["train"]
    assert train == train | {"rejected": 0} | counts
    if not reading:
        return
    right = {plain(*triple) for triple in reading(name)}
    found = set(imported(tmp_path))
    assert not found - right
    if reading not in (pubtator, docred):  # where any two mentions of a fact's entities would do
        assert len(right - found) <= train["unplaced"] + train["rejected"]
