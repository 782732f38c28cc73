"""The notebook and the HTTP service of examples/."""

import http.client
import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from harness import BUILD, ROOT
from package import held_out, needs_plain_build, trained

pytestmark = needs_plain_build


@pytest.fixture(autouse=True)
def this_build(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))


def test_the_notebook_goes_from_a_spreadsheet_to_facts(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "facts.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(*((f['head'], f['relation'], f['count']) for f in facts))"))
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    _, training, answers, facts, table, listed = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert "epoch" in "".join(output.get("text", "") for output in training)
    assert "<mark" in answers[-1].data["text/html"] and "is a native of <mark" in facts[-1].data["text/html"]
    assert "<td>Osby</td>" in table[-1].data["text/html"]
    assert "('Ada Holt', 'born_in', 2)" in listed[0].text and "Yuki" not in listed[0].text


def test_the_service_answers_each_record_and_refuses_the_rest(api):
    words = [sys.executable, ROOT / "examples" / "service.py", trained("short"), "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = urlsplit(service.stdout.readline().strip())
            assert address.hostname == "127.0.0.1"

            def post(body, path=address.path, **headers):
                connection = http.client.HTTPConnection(address.netloc, timeout=60)
                connection.request("POST", path, body, headers)
                reply = connection.getresponse()
                return reply.status, json.load(reply)

            records = [*held_out()[:5], {"id": 4, "text": "\ud800"}, 7]
            wanted = api.load(trained("short")).predict(records, per_record=True, errors="keep")
            assert post(json.dumps(records)) == (200, wanted)
            assert ["error" in answer for answer in wanted] == [False] * 5 + [True] * 2
            assert [post(body)[0] for body in ("[", "{}", b"\xff")] == [400] * 3
            assert post("", "/other")[0] == 404 and post("", **{"Content-Length": "99999999999"})[0] == 413
        finally:
            service.terminate()
