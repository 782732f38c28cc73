"""Finding, downloading and converting encoders, against a hub that is served from here."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from extras import TORCH_PYTHON, needs_transformers
from harness import relix
from package import needs_plain_build

pytestmark = needs_plain_build

COMMIT = "5" * 40
FILES = {"config.json": b"{}", "vocab.txt": b"a\n", "model.safetensors": b"weights", "pytorch_model.bin": b"more"}


class Hub(BaseHTTPRequestHandler):
    """Has one encoder, google-bert/bert-tiny."""

    def do_HEAD(self):
        known, file = self.path.startswith("/google-bert/bert-tiny/"), self.path.split("/")[-1]
        body = FILES.get(file, b"") if known else b""
        self.send_response(200 if body else 404)
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
        if not body and not self.server.is_mirror:
            headers["X-Error-Code"] = "EntryNotFound" if known else "RepoNotFound"
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.server.sent += [body] if body else []
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.sent, server.is_mirror = [], False
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def fetch(name, home, status=0, ranks=None, **settings):
    clean = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "HUGGING", "XDG_CACHE"))}
    env = clean | {"HF_HOME": home, "HF_HUB_OFFLINE": "1", "RELIX_PYTHON": "no-python"} | settings
    done = relix("fetch", name, status=status, ranks=ranks, env=env, cwd=home)
    return done.stderr if status else Path(done.stdout.strip())


def online(hub):
    endpoint = f"http://127.0.0.1:{hub.server_port}"
    return {"HF_ENDPOINT": endpoint, "no_proxy": "*", "HF_HUB_OFFLINE": "0", "RELIX_PYTHON": sys.executable}


def test_a_job_downloads_once_and_then_needs_no_python(hub, tmp_path):
    folder = fetch("bert-tiny", tmp_path, ranks=2, **online(hub))
    assert hub.sent == [b"{}", b"a\n", b"weights"]
    assert (folder / "model.safetensors").read_bytes() == b"weights"
    assert fetch("bert-tiny", tmp_path) == fetch("google-bert/bert-tiny", tmp_path) == fetch(folder, tmp_path) == folder

    # Another cache, in which `transformers` has put it under its short name.
    (tmp_path / "other").mkdir()
    folder.parents[1].rename(tmp_path / "other" / "models--bert-tiny")
    moved = fetch("google-bert/bert-tiny", tmp_path, HF_HUB_CACHE=tmp_path / "other")
    assert moved == tmp_path / "other" / "models--bert-tiny" / "snapshots" / COMMIT

    (moved / "model.safetensors").unlink()  # as after a download that was cut short
    cause = fetch("bert-tiny", tmp_path, 2, HF_HUB_CACHE=tmp_path / "other", RELIX_PYTHON=sys.executable)
    assert "on a login node, run: relix fetch google-bert/bert-tiny" in cause


def test_a_mirror_that_answers_a_plain_404_serves_too(hub, tmp_path):
    hub.is_mirror = True
    assert (fetch("bert-tiny", tmp_path, **online(hub)) / "vocab.txt").read_bytes() == b"a\n"


def test_what_is_no_encoder_is_refused_by_name(hub, tmp_path):
    assert "there is no folder nobody/nothing" in fetch("nobody/nothing", tmp_path, 2, **online(hub))
    for name in ("./absent", "/absent", "a/b/c", "a b", "a/.."):
        assert f"'{name}' is neither a folder nor a name" in fetch(name, tmp_path, 2)
    (tmp_path / "folder").mkdir()
    assert "folder is not an encoder's folder: it has no config.json" in fetch("folder", tmp_path, 2)
    (tmp_path / "folder" / "config.json").write_text("{}")
    assert "folder has neither model.safetensors nor pytorch_model.bin" in fetch("folder", tmp_path, 2)


@needs_transformers
def test_pytorch_weights_are_converted_once_and_outside_their_folder(tmp_path):
    given = tmp_path / "given"
    given.mkdir()
    (given / "config.json").write_text("{}")
    save = "import torch; w = torch.arange(6.).view(2, 3); torch.save({'w': w, 'tied': w.T}, 'pytorch_model.bin')"
    subprocess.run([TORCH_PYTHON, "-c", save], cwd=given, check=True)

    folder = fetch("given", tmp_path, RELIX_PYTHON=TORCH_PYTHON)
    tensors = load_file(folder / "model.safetensors")
    assert tensors["w"].tolist() == tensors["tied"].T.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (folder / "config.json").read_text() == "{}"
    assert sorted(os.listdir(given)) == ["config.json", "pytorch_model.bin"]
    assert fetch(given, tmp_path) == folder

    (given / "pytorch_model.bin").write_bytes(b"other weights")
    assert "needs Python" in fetch(given, tmp_path, 1)
