"""Word pieces as relix cuts them, and as Hugging Face's `tokenizers` does."""

import copy
import json
import random
import subprocess

from tokenizers import Tokenizer

from harness import BUILD

# Ranges of code points that have not changed since Unicode 8, which some of `tokenizers`' tables stop at.
SCRIPTS = [
    (0x01, 0x7F), (0x20, 0x7E), (0x61, 0x7A), (0x80, 0x24F), (0x2B0, 0x36F), (0x370, 0x52F), (0x591, 0x5EA),
    (0x620, 0x6FF), (0x900, 0x97F), (0xE01, 0xE5B), (0x1100, 0x11FF), (0x1E00, 0x1FFF), (0x2000, 0x20BE),
    (0x2100, 0x218B), (0x2460, 0x25FF), (0x3000, 0x30FF), (0x3300, 0x33FF), (0x4E00, 0x4E20), (0xAC00, 0xAC40),
    (0xE000, 0xE002), (0xF900, 0xF910), (0xFB00, 0xFB4F), (0xFDF0, 0xFDFD), (0xFE00, 0xFFFD),
    (0x1D400, 0x1D420), (0x1F1E6, 0x1F1FF), (0x1F3FB, 0x1F3FF), (0x1F600, 0x1F64F), (0x20000, 0x20002),
]  # fmt: skip
FRAGMENTS = [
    "the", "Founded", "ing", "'s", "'ll", "'RE", "n't", " ", "  ", "\t", "\r\n", "##", "1998", "3.5", "İ", "ΟΔΟΣ", "ß",
    "e\u0301", "\u200d", "\u00a0", "\u2581", "[SEP]", "[UNK]", "<s>", "</s>", "<mask>", "[unused0]", "<e1>", "Gene",
]  # fmt: skip


def random_words(count, seed):
    """Strings that mix scripts, marks, controls, white space and the spellings of special pieces."""
    draw = random.Random(seed)

    def part():
        if draw.random() < 0.4:
            return draw.choice(FRAGMENTS)
        low, high = draw.choice(SCRIPTS)
        return "".join(chr(draw.randint(low, high)) for _ in range(draw.randint(1, 3)))

    return ["".join(part() for _ in range(draw.randint(1, 5))) for _ in range(count)]


def cut_words(folder, words, room=4096):
    """[first, last, unknown, count], and each word's ids: [attached, after a space]."""
    given = "".join(f"{word}\0" for word in words).encode()
    done = subprocess.run([BUILD / "tests/cut_words", folder, str(room)], input=given, capture_output=True)
    if done.returncode:
        assert done.returncode == 2, done.stderr
        raise ValueError(done.stderr.decode())
    specials, *lines = [list(map(int, line.split())) for line in done.stdout.splitlines()]
    return specials, [lines[i : i + 2] for i in range(0, len(lines), 2)]


def _encode(spec, texts):
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    return [encoding.ids for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]


def expected_ids(spec, words, unknown):
    """The same from `tokenizers`, for the contents of a tokenizer.json."""
    spec = copy.deepcopy(spec) | {"truncation": None, "padding": None, "post_processor": None}
    unigram = "unk_id" in spec["model"]
    # Special pieces get names that no word spells.
    for token in spec["added_tokens"]:
        if token["special"]:
            hidden = f"\U0010fffd{token['id']}"
            if unigram and token["id"] < len(spec["model"]["vocab"]):
                spec["model"]["vocab"][token["id"]][0] = hidden
            elif not unigram and token["content"] in spec["model"]["vocab"]:
                token["content"] = None
                continue
            token.update(content=hidden, normalized=False)
    spec["added_tokens"] = [token for token in spec["added_tokens"] if token["content"]]
    spaced = _encode(spec, [f" {word}" for word in words])
    if unigram:  # it marks every word, unless told to mark only the spaces
        steps = [{"type": "Replace", "pattern": {"Regex": r"\s+\z"}, "content": ""}]

        steps += [{"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}]
        spec["normalizer"] = {"type": "Sequence", "normalizers": [spec["normalizer"], *steps]}
        spec["pre_tokenizer"] = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "never", "split": True}
    return [[ids or [unknown] for ids in pair] for pair in zip(_encode(spec, words), spaced, strict=True)]


def differences(folder, spec, words):
    """(word, relix's ids, the expected ids) wherever they differ."""
    (_, _, unknown, _), got = cut_words(folder, words)
    return [row for row in zip(words, got, expected_ids(spec, words, unknown), strict=True) if row[1] != row[2]]
