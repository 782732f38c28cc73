"""Make small corpora, import them, and read back what relix understood."""

import json
import random
import re

from harness import ROOT, json_lines, relix

DOCS = (ROOT / "docs" / "formats.md").read_text()
DOCUMENTED = dict(re.findall(r"^### (\w+)\n.*?```\w+\n(.*?)```", DOCS, re.S | re.M))
# Those that are one file and give one labelled pair.
EXAMPLES = {name: text for name, text in DOCUMENTED.items() if name not in ("brat", "bio", "pubtator", "docred")}


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def record(text="Ann Lee left Rome", head="Ann Lee", tail="Rome", relation="left", ids=None, **more):
    entities = [
        {"name": name} | ({"id": entity} if entity else {}) for name, entity in zip((head, tail), ids or (None, None))
    ]
    return {"text": text, "h": entities[0], "t": entities[1], "relation": relation} | more


def write(path, content):
    """Content is bytes, text, or a list of records for JSON Lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def run_import(folder, train, *flags, status=0, **others):
    """Imports into folder/data, holding nothing out. `others` give the content of dev, test or vectors."""
    files = [
        word
        for name, content in {"train": train, **others}.items()
        for word in (f"--{name}", write(folder / name, content))
    ]
    return relix("import", *files, "--out", folder / "data", "--force", "--dev-fraction", 0, *flags, status=status)


def dump(folder, *flags):
    return json_lines(relix("dump", folder / "data", *flags).stdout)


def examples(folder, train, *flags):
    run_import(folder, train, *flags)
    return dump(folder)


def inspect(folder):
    return json.loads(relix("inspect", folder / "data", "--json").stdout)


def rejections(folder):
    return json_lines((folder / "data" / "rejected.jsonl").read_text())


def covered(example, role):
    return " ".join(example["token"][slice(*example[role]["pos"])])


FORMS = {
    "P went to L": "visits",
    "L was seen by P": "visits",
    "P met P near L": None,
    "P slept": None,
    "it rained": None,
}


def mention_records(count, seed, noise=0.0):
    """Names are all but unique, so that only their spelling and their place show what they are."""
    rng = random.Random(seed)
    for _ in range(count):
        form, relation = rng.choice(list(FORMS.items()))
        tokens, entities = [], []
        for word in form.split():
            stem = "".join(rng.choices("abcdefg", k=4))
            words = {"P": ["Mr", stem + "son"][rng.randrange(2) :], "L": [stem + "köln"]}.get(word, [word])
            if word in "PL" and rng.random() >= noise:
                entities.append({"type": word, "start": len(tokens), "end": len(tokens) + len(words)})
            tokens += words
        head = int(form.startswith("L"))
        relations = [{"type": relation, "head": head, "tail": 1 - head}] if relation and len(entities) == 2 else []
        yield {"tokens": tokens, "entities": entities, "relations": relations}
