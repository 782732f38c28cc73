"""Run the papers' experiment tables on any DATA, and print them as Markdown.

    python3 bench/tables.py DATA --out RUNS --tables features attention --seeds 1-5 -- --epochs 10

Each row is an ensemble in RUNS. The same command resumes, and rows that are alike are trained once.
The features are (i) tree distance, (ii) shortest path, (iii) entity types and, if DATA has them, (iv) entity vectors.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

OFF = {"i": "--hops-size 0", "ii": "--path-size 0", "iii": "--type-size 0", "iv": "--no-wikipedia"}


def features(*kept: str) -> tuple[str, str]:
    name = " + ".join(f"({feature})" for feature in kept) or "none"
    return name, " ".join(flags for feature, flags in OFF.items() if feature not in kept)


# Each table's preset, and its rows' flags.
TABLES = {
    "features": (
        "enriched-dot",
        [features(*kept.split()) for kept in ("", "i", "ii", "i ii", "iii", "i ii iii", "iv", "iii iv", "i ii iii iv")],
    ),
    "attention": (
        "enriched-dot",
        [("additive", "--attention additive"), ("dot", ""), ("dot-literal", "--attention dot-literal")],
    ),
    "ablations": (
        "capsule",
        [("whole", ""), ("no word attention", "--no-word-attention"), ("no capsules", "--capsules 0")],
    ),
    "capsule-size": ("capsule", [(f"d = {d}", f"--capsule-size {d}" * (d != 8)) for d in (1, 8, 16, 32)]),
    "iterations": ("capsule", [(f"{n}", f"--iterations {n}" * (n != 3)) for n in range(1, 6)]),
}


def figure(values: list[float]) -> str:
    spread = f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.3f}{spread}"


def row(run: Path, score: str | None) -> list[str]:
    """The score's name, its mean on dev and on test, and the ensemble's on test."""
    result = json.loads((run / "result.json").read_text())
    members = result["members"]
    key = score or ("auc" if "auc" in (members[0]["dev"] or members[0]["test"] or {}) else "f1")
    cells = [figure([m[split][key] or 0 for m in members]) if members[0][split] else "" for split in ("dev", "test")]
    together = result["ensemble"]["test"]
    return [key, *cells, figure([together[key] or 0]) if together else ""]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--out", required=True, type=Path, help="the folder for all the runs")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", default="1-5")
    parser.add_argument("--preset", help="in place of each table's own, such as fast")
    parser.add_argument("--score", help="a key of the scores, such as macro_f1; the default is f1, or auc for bags")
    parser.add_argument("--relix", default="build/relix", help="the command, such as 'mpirun -np 10 relix'")
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    args, more = parser.parse_args(words[:cut]), words[cut + 1 :]

    relix = shlex.split(args.relix)
    about = json.loads(subprocess.check_output([*relix, "inspect", args.data, "--json"]))
    for table in args.tables:
        preset, rows = TABLES[table]
        lines = [f"| {table} | Score | Dev | Test | Ensemble on test |", "|---|---|---|---|---|"]
        for name, flags in rows:
            if "(iv)" in name and not about.get("wikipedia_size"):
                continue
            options = [args.preset or preset, *flags.split()]
            run = args.out / re.sub(r"\W+", "-", " ".join(options))
            command = [*relix, "train", args.data, "--out", str(run), "--seeds", args.seeds]
            if status := subprocess.run([*command, *more, "--preset", *options], stdout=sys.stderr).returncode:
                return status
            lines.append(f"| {' | '.join([name, *row(run, args.score)])} |")
        print(*lines, "", sep="\n", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
