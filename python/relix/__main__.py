"""`python -m relix COMMAND`: the commands that the relix program hands over to this package."""

import importlib
import os
import signal
import sys

from relix.errors import Error, InputError

NEEDS = {
    "rows": "openpyxl pyarrow",
    "report": "matplotlib jinja2",
    "annotate": "spacy",
    "embed": "numpy torch transformers",
    "fetch": "huggingface_hub torch safetensors",
}


def run(command: str, arguments: list[str]) -> int:
    try:
        return importlib.import_module(f"relix.{command}").main(arguments) or 0
    except ModuleNotFoundError as error:
        if error.name not in NEEDS[command].split():
            raise
        raise Error(f"{command} needs {error.name}; run: {sys.executable} -m pip install {NEEDS[command]}") from error


def main(argv: list[str]) -> int:
    if not argv or argv[0] not in NEEDS:
        asked = argv[:1] in (["-h"], ["--help"])
        print(f"Usage: python -m relix {'|'.join(NEEDS)} [OPTIONS]", file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    # As in the rest of relix, these end the process at once, also during a long call into C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        return run(argv[0], argv[1:])
    except (Error, OSError, MemoryError) as error:
        if parent := os.environ.get("RELIX_CAUSE_FD"):  # the relix program waits, and will print the cause
            os.write(int(parent), os.fsencode(str(error)))
        else:
            print(f"relix: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
