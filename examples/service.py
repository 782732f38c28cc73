"""Serve a model over HTTP, to this machine only.

    python examples/service.py run --port 8000
    curl localhost:8000/predict -d '[{"text": "Ada lives in Bonn.", "h": "Ada", "t": "Bonn"}]'

The reply is a list with one answer for each record. To serve other machines, put a proxy with authentication in front.
"""

import argparse
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import relix

MOST_BYTES = 10_000_000


class Handler(BaseHTTPRequestHandler):
    model: relix.Model  # all threads share it
    timeout = 30

    def do_POST(self) -> None:
        status, reply = self.answer()
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self) -> tuple[HTTPStatus, Any]:
        length = self.headers.get("Content-Length", "")
        if self.path != "/predict":
            return HTTPStatus.NOT_FOUND, {"error": "post to /predict"}
        if not length.isdecimal():
            return HTTPStatus.LENGTH_REQUIRED, {"error": "the request has no Content-Length"}
        if int(length) > MOST_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {"error": f"the most is {MOST_BYTES} bytes"}
        try:
            records = json.loads(self.rfile.read(int(length)))
            if not isinstance(records, list):
                raise ValueError("the body must be a list of records")
            return HTTPStatus.OK, self.model.predict(records, level="sentence", per_record=True, errors="keep")
        except (ValueError, RecursionError) as error:  # relix.InputError is a ValueError
            return HTTPStatus.BAD_REQUEST, {"error": str(error)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a run or a model file")
    parser.add_argument("--tagger", help="a model that finds the entities, so that records may be plain texts")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    given = parser.parse_args()
    Handler.model = relix.load(given.model, tagger=given.tagger, threads=1)
    with ThreadingHTTPServer(("127.0.0.1", given.port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/predict", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
