#!/usr/bin/env python3
"""Measure `relix label` and `relix extract`. Prints one JSON object for the parts that are named.

speed     label beside spaCy's PhraseMatcher, on DATA/distant with DATA/fb15k237; needs spaCy (--python)
scale     a generated graph of Wikidata5M's size, and corpora of two sizes; needs 3 GB of disk
recovery  how many of the first 100 new facts are ones that were hidden from the graph, on DATA/nyt24
extract   extract beside predict on the same sentences, and on ten times the documents; needs --model
"""

import argparse
import importlib
import json
import lzma
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

BENCH = Path(__file__).resolve().parent
measure: Callable[..., tuple[float, float]] = importlib.import_module("import").measure

# The same job in Python, from its start to its matches. It writes nothing, and its imports are not timed.
PEER = r"""
import itertools, lzma, sys, time
import spacy
from spacy.matcher import PhraseMatcher
articles, names, graph = sys.argv[1:]
def rows(path, skip=0):
    return itertools.islice(lzma.open(path, "rt", encoding="utf-8", newline="\n"), skip, None)
start = time.perf_counter()
ids = {number: name for name, number in map(str.split, rows(graph + "/entity2id.txt.xz", 1))}
splits = (rows(f"{graph}/{split}2id.txt.xz", 1) for split in ("train", "valid", "test"))
facts = {(ids[head], ids[tail]) for head, tail, _ in map(str.split, itertools.chain(*splits))}
loaded = time.perf_counter()
nlp = spacy.blank("en")
nlp.add_pipe("sentencizer")
matcher = PhraseMatcher(nlp.vocab)
for line in rows(names):
    entity, name = line.rstrip("\n").split("\t")
    matcher.add(entity, [nlp.make_doc(name)])
for doc in nlp.pipe(line.split("\t")[1].replace("\\n", " ") for line in rows(articles)):
    spacy.util.filter_spans(matcher(doc, as_spans=True))
end = time.perf_counter()
print(end - start, end - loaded)
"""


def speed(args: argparse.Namespace, folder: Path) -> dict[str, object]:
    articles, names = (args.data / "distant" / name for name in ("articles-1000.tsv.xz", "fb15k237_names.tsv.xz"))
    graph = args.data / "fb15k237"
    label = (args.relix, "label", articles, "--triples", graph, "--names", names)
    relix = min(measure(*label)[0] for _ in range(3 * args.rounds))
    one_thread = min(measure(*label, "--threads", "1")[0] for _ in range(3 * args.rounds))
    peer = [args.python, "-c", PEER, articles, names, graph]
    whole, matching = min([*map(float, subprocess.check_output(peer).split())] for _ in range(args.rounds))
    return {
        "relix_seconds": round(relix, 3),
        "spacy_seconds": round(whole, 3),
        "ratio": round(whole / relix, 1),
        "ratio_on_one_thread": round(whole / one_thread, 1),
        "ratio_if_spacy_loads_no_graph": round(matching / relix, 1),
    }


SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = [(first + second).title() + "n" for first in SYLLABLES for second in SYLLABLES]


def name_of(entity: int) -> str:
    return f"{WORDS[entity % len(WORDS)]} {WORDS[entity // len(WORDS)]}"


def tail_of(head: int, fact: int, entities: int) -> int:
    return (head * 2654435761 + fact * 40503 + 1) % entities


def write_graph(folder: Path, entities: int) -> None:
    """Wikidata5M's layout, with three names and four facts for each entity, in no order."""
    with (folder / "names.txt").open("w") as out:
        for entity in range(entities):
            name = name_of(entity)
            out.write(f"Q{entity}\t{name}\t{name} (band)\tthe {name.lower()} group\n")
    with (folder / "triples.txt").open("w") as out:
        for fact in range(4):
            heads = ((i * 1000003 + fact) % entities for i in range(entities))
            out.writelines(f"Q{h}\tP{(h + fact) % 822}\tQ{tail_of(h, fact, entities)}\n" for h in heads)


def write_corpus(path: Path, sentences: int, entities: int) -> None:
    """Each sentence names three entities, and in one of ten two of them have a fact."""
    with path.open("w") as out:
        for i in range(sentences):
            a, b, c = (i * 7919 % entities, i * 104729 % entities, (i * 15485863 + 7) % entities)
            b = b if i % 10 else tail_of(a, i % 4, entities)
            out.write(f"In that year {name_of(a)} was said to have worked with {name_of(b)}, not {name_of(c)}.")
            out.write(" " if (i + 1) % 8 else "\n\n")


def scale(args: argparse.Namespace, folder: Path) -> dict[str, object]:
    """The corpora are labelled with a small graph, whose loading hides neither their time nor their memory."""

    def label(sentences: int, entities: int) -> tuple[float, float]:
        write_corpus(folder / "text.txt", sentences, entities)
        graph = ("--triples", folder / "triples.txt", "--names", folder / "names.txt")
        return measure(args.relix, "label", folder / "text.txt", *graph)

    write_graph(folder, args.entities)
    seconds, memory = label(1000, args.entities)
    sizes, small = [args.sentences // 10, args.sentences], args.entities // 50
    write_graph(folder, small)
    runs = [label(size, small) for size in sizes]
    return {
        "graph": {"entities": args.entities, "seconds": round(seconds, 1), "peak_mib": round(memory)},
        "sentences": sizes,
        "seconds": [round(seconds, 2) for seconds, _ in runs],
        "peak_mib": [round(memory) for _, memory in runs],
    }


def hide_facts(data: Path, folder: Path, seed: int) -> set[tuple[str, ...]]:
    """Writes the text, all names, and the facts of 70% of the entity pairs. Returns the other facts."""
    records = [
        record
        for path in sorted((data / "nyt24").iterdir())
        for record in json.loads(lzma.decompress(path.read_bytes()))
    ]
    facts = {tuple(triple) for record in records for triple in record["triple_list"]}
    pairs = sorted({tuple(sorted((head, tail))) for head, _, tail in facts})
    known = set(random.Random(seed).sample(pairs, round(0.7 * len(pairs))))
    hidden = {fact for fact in facts if tuple(sorted(fact[::2])) not in known}
    (folder / "text.jsonl").write_text("".join(json.dumps({"text": record["text"]}) + "\n" for record in records))
    (folder / "names.tsv").write_text("".join(f"{n}\t{n}\n" for n in sorted({n for pair in pairs for n in pair})))
    (folder / "triples.tsv").write_text("".join("\t".join(fact) + "\n" for fact in sorted(facts - hidden)))
    return hidden


def recovery(args: argparse.Namespace, folder: Path) -> dict[str, object]:
    hidden = hide_facts(args.data, folder, args.seed)
    for command in (
        "label text.jsonl --triples triples.tsv --names names.tsv --out corpus.jsonl",
        "import --train corpus.jsonl --out data",
        f"train data --out run {args.train}",
        "extract run text.jsonl --names names.tsv --known triples.tsv --out facts.jsonl",
    ):
        subprocess.run([args.relix, *command.split()], cwd=folder, check=True, stdout=sys.stderr)
    facts = [json.loads(line) for line in (folder / "facts.jsonl").read_text().splitlines()]
    right = [(fact["head_id"], fact["relation"], fact["tail_id"]) in hidden for fact in facts]
    return {"hidden": len(hidden), "new": len(facts), "found": sum(right), "hidden_of_first_100": sum(right[:100])}


def extract(args: argparse.Namespace, folder: Path) -> dict[str, object]:
    """Both commands get the articles, with real line breaks, and both cut them into sentences."""
    rows = lzma.decompress((args.data / "distant" / "articles-1000.tsv.xz").read_bytes()).decode().strip()
    texts = [row.split("\t")[1].replace("\\n", "\n") for row in rows.split("\n")]
    once, tenfold = folder / "once.jsonl", folder / "tenfold.jsonl"
    for path, copies in ((once, 1), (tenfold, 10)):
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts * copies))
    model = args.model.split()
    rounds = [[measure(args.relix, c, *model, once) for c in ("predict", "extract")] for _ in range(args.rounds)]
    (predict_seconds, _), (seconds, memory) = map(min, zip(*rounds, strict=True))
    return {
        "predict_seconds": round(predict_seconds, 2),
        "extract_seconds": round(seconds, 2),
        "time_ratio": round(seconds / predict_seconds, 2),
        "peak_mib": [round(memory), round(measure(args.relix, "extract", *model, tenfold)[1])],
    }


PARTS = {"speed": speed, "extract": extract, "scale": scale, "recovery": recovery}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--relix", type=Path, default=BENCH.parent / "build" / "relix")
    parser.add_argument("--data", type=Path, default=BENCH.parent.parent / "shared" / "data")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs spaCy")
    parser.add_argument("--rounds", type=int, default=3, help="the best counts")
    parser.add_argument("--entities", type=int, default=5_000_000)
    parser.add_argument("--sentences", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1, help="decides which facts are hidden")
    parser.add_argument("--train", default="", help="more options for relix train")
    parser.add_argument("--model", default="run", help="a joint model, or a model and --tagger with its tagger")
    args = parser.parse_args()
    args.relix, args.data = args.relix.resolve(), args.data.resolve()
    result = {}
    for part in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            result[part] = PARTS[part](args, Path(folder))
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
