"""Python's prediction speed beside the command's, on one model and one file of JSON Lines.

    PYTHONPATH=build/python python3 bench/binding.py RUN FILE

Both times include loading the model. Python starts from a list of dicts and ends with one.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import relix

TARGET = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("file", type=Path)
    parser.add_argument("--command", default=Path(__file__).parents[1] / "build" / "relix")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3, help="the best of these counts")
    options = parser.parse_args()

    records = [json.loads(line) for line in options.file.read_bytes().splitlines()]
    command = [options.command, "predict", options.model, options.file, "--threads", str(options.threads)]
    seconds: dict[str, list[float]] = {"command": [], "python": []}
    equal = True
    for _ in range(options.rounds):
        with tempfile.TemporaryFile() as written:
            began = time.perf_counter()
            subprocess.run(command, stdout=written, check=True)
            seconds["command"].append(time.perf_counter() - began)

            began = time.perf_counter()
            answers = relix.load(options.model, threads=options.threads).predict(records)
            seconds["python"].append(time.perf_counter() - began)

            written.seek(0)
            equal &= answers == [json.loads(line) for line in written]
            del answers

    speeds = {f"{name}_per_second": round(len(records) / min(times)) for name, times in seconds.items()}
    ratio = min(seconds["command"]) / min(seconds["python"])
    verdict = {"ratio": round(ratio, 3), "target": TARGET, "equal": equal, "met": equal and ratio >= TARGET}
    print(json.dumps({"records": len(records), **speeds, **verdict}))


if __name__ == "__main__":
    main()
