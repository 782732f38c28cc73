"""`relix annotate`: add tags, entity types and dependency heads with spaCy, keeping the tokens and spans."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from relix import _records
from relix._command import new_file, parser
from relix._records import Record
from relix._workers import ordered_map
from relix.errors import InputError

OUTSIDE = "O"  # the tag and the type of what is no named entity
RECORDS_AT_ONCE, MOST_PROCESSES = 128, 8
EXAMPLES = """\
  relix annotate train.csv --out train.jsonl
  relix annotate new.jsonl --model en_core_web_lg | relix predict run
  relix annotate sentences.txt | relix predict run --tagger tagger-run
"""


def _load(model: str) -> Any:
    import spacy

    try:
        return spacy.load(model, exclude=["lemmatizer"])
    except OSError as error:
        raise InputError(
            f"spaCy cannot load '{model}'; to get it, run: {sys.executable} -m spacy download {model}"
        ) from error


def _tokens(record: Record) -> list[str]:
    return record.get("token") or record.get("tokens") or []


def _mentions(record: Record) -> list[tuple[Record, int, int]]:
    if "entities" in record:
        return [(entity, entity["start"], entity["end"]) for entity in record["entities"]]
    return [(record[role], *record[role]["pos"]) for role in "ht"]


def _findings(doc: Any) -> Record:
    """What this pipeline has components for."""
    found: Record = {}
    if doc.has_annotation("TAG") or doc.has_annotation("POS"):
        found["pos"] = [token.tag_ or token.pos_ or "X" for token in doc]
    if doc.has_annotation("ENT_IOB"):
        found["ner"] = [token.ent_type_ or OUTSIDE for token in doc]
    if doc.has_annotation("DEP"):
        found["heads"] = [0 if token.head.i == token.i else token.head.i + 1 for token in doc]
    return found


def _add(record: Record, doc: Any, found: Record, replace: bool) -> None:
    record.update({key: value for key, value in found.items() if replace or key not in record})
    for mention, start, end in _mentions(record) if "ner" in found else []:
        if replace or "type" not in mention:
            span = doc[start:end]
            mention["type"] = next((token.ent_type_ for token in [span.root, *span] if token.ent_type_), OUTSIDE)


def _annotated(records: list[Record], nlp: Any, replace: bool) -> list[Record]:
    from spacy.tokens import Doc

    def doc_of(tokens: list[str]) -> Any:
        """As one sentence, so that a path joins any two entities. spaCy refuses an empty word."""
        words = [token or "_" for token in tokens]
        return Doc(nlp.vocab, words=words, sent_starts=[at == 0 for at in range(len(words))])

    sentences = ((doc_of(tokens), list(pairs)) for tokens, pairs in groupby(records, _tokens))
    for doc, pairs in nlp.pipe(sentences, as_tuples=True, batch_size=RECORDS_AT_ONCE):
        found = _findings(doc) if len(doc) else {}
        for record in pairs if found else []:
            _add(record, doc, found, replace)
    return records


def main(argv: Sequence[str]) -> None:
    options = parser("annotate", "Add tags, entity types and dependency heads with spaCy.", EXAMPLES)
    add = options.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="in any format that relix reads (default: standard input)")
    add("--out", type=Path, metavar="FILE", help="a new file of JSON Lines (default: standard output)")
    add("--model", default="en_core_web_sm", metavar="NAME", help="a spaCy pipeline (default: %(default)s)")
    add("--replace", action="store_true", help="also replace the annotations and types that the file has")
    add("--format", metavar="NAME", help="the input's format, if not recognised")
    add("--force", action="store_true", help="replace --out if it exists")
    add("--threads", type=int, default=0, metavar="N", help=f"0 is one for each core, up to {MOST_PROCESSES}")
    given = options.parse_args(argv)
    if given.threads < 0:
        options.error("--threads must be at least 0")
    processes = given.threads or min(len(os.sched_getaffinity(0)), MOST_PROCESSES)

    rejected = 0
    output = new_file(given.out, given.force) if given.out else nullcontext(sys.stdout.buffer)
    with output as out, _records.read(given.file, given.format) as records:
        work = partial(_annotated, nlp=_load(given.model), replace=given.replace)
        batches = iter(lambda: list(islice(records, RECORDS_AT_ONCE)), [])
        for record in chain.from_iterable(ordered_map(work, batches, processes)):
            if "error" in record:
                rejected += 1
                print(record["error"], file=sys.stderr)
            else:
                out.write(json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n")
    if rejected:
        raise InputError(f"{rejected} of the records could not be used, and keep only their entities and relations")
