"""Make small corpora, import them, and read back what relix understood."""

import json
import re

from harness import ROOT, json_lines, relix

DOCS = (ROOT / "docs" / "data.md").read_text()
EXAMPLES = dict(re.findall(r"^### (\w+)\n.*?```\w+\n(.*?)```", DOCS, re.S | re.M))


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
