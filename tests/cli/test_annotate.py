"""relix annotate with a real pipeline."""

import json
import os

from extras import SPACY_PYTHON, needs_spacy
from harness import json_lines, relix, write_lines
from package import needs_plain_build

pytestmark = [needs_plain_build, needs_spacy]

WORDS = ["Barack", "Obama", "visited", "New York", "in", "2009", "."]
PAIR = {"token": WORDS, "h": {"pos": [0, 2]}, "t": {"pos": [3, 4]}}
MENTIONS = [{"type": "Peop", "start": 0, "end": 2}, {"type": "Loc", "start": 3, "end": 4}, {"start": 5, "end": 6}]


def annotate(*arguments, **options):
    return relix("annotate", *arguments, env={**os.environ, "RELIX_PYTHON": SPACY_PYTHON}, **options)


def test_tags_types_and_heads_are_added_and_given_ones_kept():
    given = {**PAIR, "pos": list("abcdefg"), "ner": list("OOOOOOO"), "h": {"pos": [0, 2], "type": "Mine"}}
    typed = {**PAIR, "h": {"pos": [0, 2], "type": "A"}, "t": {"pos": [3, 4], "type": "B"}}
    plain, kept, tagged = json_lines(annotate(stdin="\n".join(map(json.dumps, [PAIR, given, typed]))).stdout)
    assert plain["token"] == WORDS and "relation" not in plain
    assert (plain["pos"][:3], plain["heads"][:3]) == (["NNP", "NNP", "VBD"], [2, 3, 0])
    assert (plain["h"]["type"], plain["ner"][:3], plain["ner"][5]) == ("PERSON", ["PERSON", "PERSON", "O"], "DATE")
    assert (kept["pos"], kept["ner"], kept["h"]["type"], kept["heads"]) == (
        given["pos"],
        given["ner"],
        "Mine",
        plain["heads"],
    )
    assert (tagged["ner"], tagged["t"]["type"]) == (plain["ner"], "B")
    assert json_lines(annotate("--replace", stdin=json.dumps(given)).stdout) == [plain]


def test_the_output_imports_as_the_same_examples(tmp_path):
    records = [
        {**PAIR, "relation": "visited", "other_relations": ["saw"]},
        {
            "text": "南京大学位于南京. Don't (Köln)",
            "h": {"pos": [0, 4], "id": "Q1"},
            "t": {"pos": [6, 8], "id": "Q2"},
            "relation": "in",
        },
        {"tokens": WORDS, "entities": MENTIONS, "relations": [{"type": "hosted", "head": 1, "tail": 0}]},
        {"text": "Ada left Bonn for Rome.", "triple_list": [["Ada", "left", "Bonn"], ["Ada", "saw", "Rome"]]},
        {**PAIR, "t": {"pos": [3, 40]}, "relation": "lost"},
    ]
    before, after = write_lines(tmp_path / "before", records), tmp_path / "after"
    assert f"{before}:5: " in annotate(before, "--out", after, status=2).stderr

    def imported(file):
        data = tmp_path / f"{file.name}-data"
        relix("import", "--train", file, "--dev-fraction", 0, "--max-rejected", 0.5, "--out", data)
        examples = [
            (
                e["token"],
                e["relation"],
                e.get("other_relations"),
                [(e[r]["pos"], e[r]["name"], e[r].get("id")) for r in "ht"],
            )
            for e in json_lines(relix("dump", data).stdout)
        ]
        about = json.loads(relix("inspect", data, "--json").stdout)
        return (examples, [about["splits"]["train"][key] for key in ("rejected", "bags", "facts")]), about[
            "annotations"
        ]

    (wanted, lacking), (found, annotations) = imported(before), imported(after)
    assert found == wanted and len(wanted[0]) == 7 and wanted[1][0] == 1
    assert annotations != lacking and all(
        record.keys() >= {"pos", "ner", "heads"} for record in json_lines(after.read_text())[:-1]
    )


def test_sentences_without_mentions_are_annotated_too():
    (raw,) = json_lines(annotate(stdin="Barack Obama slept.\n").stdout)
    assert (raw["tokens"], raw["heads"], raw["entities"]) == (["Barack", "Obama", "slept", "."], [2, 3, 0, 3], [])
    empty = {"tokens": raw["tokens"], "entities": [], "relations": []}
    assert json_lines(annotate(stdin=json.dumps(empty)).stdout) == [raw | empty]


def test_processes_keep_the_order():
    lines = annotate("--threads", 2, stdin="".join(f"Take {i}\n" for i in range(700))).stdout
    assert [(line["tokens"][1], len(line["pos"])) for line in json_lines(lines)] == [(str(i), 2) for i in range(700)]


def test_mistakes_are_named_and_leave_no_file(tmp_path):
    mine = write_lines(tmp_path / "mine", [PAIR])
    assert "exists" in annotate(mine, "--out", mine, status=2).stderr
    assert "spacy download no_such" in annotate(mine, "--model", "no_such", "--out", tmp_path / "out", status=2).stderr
    assert (
        "standard input:2"
        in annotate("--out", tmp_path / "out", stdin=mine.read_text() + '{"token": ["a', status=2).stderr
    )
    assert list(tmp_path.iterdir()) == [mine] and json_lines(mine.read_text()) == [PAIR]
