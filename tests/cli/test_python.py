"""The Python binding, held against the command."""

import copy
import datetime
import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from html.parser import HTMLParser

import numpy as np
import pytest

from harness import BUILD, json_lines, relix
from package import corpus, held_out, needs_plain_build, trained

pytestmark = needs_plain_build
GOOD = {"text": "Ada lebt in Köln.", "h": {"pos": [0, 3]}, "t": {"pos": [12, 16]}}
BAD = {"id": "far", "text": "Too short.", "h": {"pos": [0, 3]}, "t": {"pos": [50, 60]}}


@pytest.fixture(scope="module")
def model(api):
    return api.load(trained("sentence"), threads=2)


@pytest.mark.parametrize("run", ["sentence", "bag", "ensemble"])
def test_answers_are_the_commands(api, run):
    model = api.load(trained(run))
    for options, flags in [
        ({}, []),
        ({"scores": True, "attention": True}, ["--scores", "--attention"]),
        ({"level": "bag", "scores": True}, ["--level", "bag", "--scores"]),
        ({"level": "sentence"}, ["--level", "sentence"]),
    ]:
        wanted = json_lines(relix("predict", trained(run), corpus() / "test-plain.jsonl", *flags).stdout)
        assert wanted and model.predict(held_out(), **options) == wanted
    assert model.info["members"] == (3 if run == "ensemble" else 1)


def test_a_record_scores_the_same_alone_and_from_any_container(model):
    records = held_out()
    assert model.predict(iter(records[7:8]), scores=True) == model.predict(records, scores=True)[7:8]
    assert model.predict([]) == [] and gc.isenabled()
    from_numpy = {**GOOD, "h": {"pos": np.array([0, 3])}, "t": {"pos": (np.int64(12), 16)}}
    assert model.predict([from_numpy]) == model.predict([GOOD])
    assert model.predict([GOOD])[0]["t"]["name"] == "Köln"


def test_a_bad_record_is_named_and_the_rest_are_not_lost(api, model):
    with pytest.raises(api.RecordError, match=r"records:2: .*50") as caught:
        model.predict([GOOD, BAD, GOOD])
    kept = model.predict([GOOD, BAD, GOOD], errors="keep")
    assert caught.value.answers == kept == pickle.loads(pickle.dumps(caught.value)).answers
    assert [(a["id"], "error" in a) for a in kept] == [(1, False), ("far", True), (3, False)]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("bad", [{**GOOD, "text": "Ada \udc00"}, {**GOOD, "tags": {1}}, {**GOOD, "n": 2**70}, None])
def test_a_record_without_a_json_form_fails_alone(model, bad, place):
    records = [GOOD, GOOD]
    records.insert(place, bad)
    kept, wanted = model.predict(records, errors="keep"), model.predict([GOOD] * 3)
    failed = kept.pop(place)
    assert failed.keys() == {"id", "error"} and failed["id"] == wanted.pop(place)["id"]
    assert failed["error"].startswith(f"records:{place + 1}: ") and kept == wanted
    assert [a.keys() for a in model.predict([bad], errors="keep")] == [{"id", "error"}]


def test_ids_come_back_as_they_were_given(model):
    ids = [4, "4", np.int64(7), 2.5, Decimal(9), uuid.UUID(int=1), ("a", 1), 2**70, 0, "\x011"]
    unused = {"price": Decimal("1.5"), "day": datetime.date(2020, 1, 1), 3: "a numbered column"}
    answers = model.predict([{**GOOD, **unused, "id": given} for given in ids])
    assert [(a["id"], type(a["id"])) for a in answers] == [(given, type(given)) for given in ids]
    assert model.predict([{**BAD, "id": 4}], errors="keep")[0]["id"] == 4
    (bag,) = model.predict([{**GOOD, "id": 5}], level="bag")
    assert bag["id"] == bag["evidence"] == 5


def test_tables_give_their_rows_and_answers_make_a_table(model):
    import pandas
    import pyarrow

    records = held_out()[:9]
    wanted = model.predict(records)
    assert model.predict(pandas.DataFrame(records)) == model.predict(pyarrow.Table.from_pylist(records)) == wanted
    frame = wanted.to_pandas()
    assert list(frame["head"]) == [a["h"]["name"] for a in wanted] and frame["tail_end"][3] == wanted[3]["t"]["pos"][1]
    assert list(frame["score"]) == [a["score"] for a in wanted]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.marked = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data
        self.last = data

    def handle_endtag(self, tag):
        if tag == "mark":
            self.marked.append(self.last)


def test_an_answer_shows_as_its_sentence_and_text_stays_text(model):
    text = "<script>alert(1)</script> 😀 <img src=x> met Köln &amp; $x$"
    records = [GOOD, {"id": 4, "text": text, "h": "<img src=x>", "t": "Köln"}, {**BAD, "id": "<svg>"}]
    answers = model.predict(records, errors="keep")
    one, whole = Page(answers[1]._repr_html_()), Page(answers._repr_html_())
    assert one.text.startswith(text) and answers[1]["relation"] in one.text and one.text in whole.text
    assert one.marked[:2] == ["<img src=x>", "Köln"]
    assert whole.tags == {"div", "mark", "b", "small", "i"}
    twins = model.predict([{**GOOD, "id": "x"}, {**records[1], "id": "x"}])
    assert GOOD["text"] not in Page(twins[1]._repr_html_()).text


def test_mistakes_name_their_cause(api, model, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((trained("sentence") / "model.safetensors").read_bytes()[:-10])
    for call, kind, words in [
        (lambda: api.load(tmp_path / "nowhere"), api.InputError, "nowhere"),
        (lambda: api.load(tmp_path), api.InputError, "not finished"),
        (lambda: api.load(tmp_path / "cut.safetensors"), ValueError, "cut.safetensors"),
        (lambda: api.load(trained("sentence"), threads=-1), api.InputError, "threads"),
        (lambda: model.predict(GOOD), TypeError, "list of dicts"),
        (lambda: model.predict([GOOD, "Ada"]), TypeError, "record 2"),
        (lambda: model.predict([{**GOOD, "id": "\ud800", "text": "\ud800"}]), api.InputError, "records:1"),
        (lambda: model.predict([{**GOOD, "tags": {1}}]), api.InputError, "records:1.*set"),
        (lambda: model.predict([GOOD], level="bags"), api.InputError, "'bags'"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_threads_share_a_model(model):
    records = held_out()
    jobs = [(records[i::7], {"level": ["sentence", "bag"][i % 2], "attention": i % 3 == 0}) for i in range(7)] * 6
    wanted = [model.predict(part, **options) for part, options in jobs]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda job: model.predict(job[0], **job[1]), jobs)) == wanted


def test_the_gil_is_released(model):
    """With switching all but off, this thread can only run again if the other lets go inside predict."""
    records, order, interval = held_out() * 10, [], sys.getswitchinterval()
    worker = threading.Thread(target=lambda: order.append(len(model.predict(records))))
    sys.setswitchinterval(1000)
    try:
        worker.start()
        order.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["main", len(records)]


def test_a_model_survives_forks_and_copies(model):
    wanted = model.predict(held_out())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.predict, (held_out(),)).get(timeout=60) == wanted
    assert copy.deepcopy(model).predict(held_out()) == wanted


@pytest.mark.parametrize("library", ["librelix.so", "python/relix/libbinding.so"])
def test_libraries_export_only_the_api_and_need_no_mpi(library):
    def output(*words):
        return subprocess.run([*words, BUILD / library], capture_output=True, text=True, check=True).stdout

    exported = [line.split()[-1] for line in output("nm", "-D", "--defined-only").splitlines()]
    assert "relix_predict" in exported and all(name.startswith("relix_") for name in exported)
    assert "libmpi" not in output("ldd")
    assert not {"exit", "_exit"} & {line.split()[-1].split("@")[0] for line in output("nm", "-Du").splitlines()}
