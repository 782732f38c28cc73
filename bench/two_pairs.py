"""Score a capsule-pairs model on the sentences of a CasRel file that have exactly two pairs.

python3 bench/two_pairs.py RUN KG test_triples.json.xz
"""

import argparse
import json
import lzma
import subprocess
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("kg")
    parser.add_argument("file", type=Path, help="CasRel's JSON, as it is or as .xz")
    parser.add_argument("--relix", default="build/relix")
    args = parser.parse_args()

    content = args.file.read_bytes()
    records = json.loads(lzma.decompress(content) if args.file.suffix == ".xz" else content)
    chosen = [record for record in records if len({(h, t) for h, _, t in record["triple_list"]}) == 2]
    ways = {
        "TransE": ["--kg", args.kg],
        "Random": ["--kg", args.kg, "--assign", "random"],
        "One pair at a time": [],
    }
    print(f"{len(chosen)} sentences\n\n| Assignment | F1 | Pairs in the graph | Other pairs |\n|---|---|---|---|")
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(chosen, file)
        file.flush()
        for name, flags in ways.items():
            command = [args.relix, "eval", args.run, file.name, "--level", "sentence", "--json", *flags]
            scores = json.loads(subprocess.check_output(command))
            parts = [scores, scores.get("in_graph"), scores.get("not_in_graph")]
            cells = [f"{part['f1'] or 0:.3f} ({part['examples']})" if part else "" for part in parts]
            print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
