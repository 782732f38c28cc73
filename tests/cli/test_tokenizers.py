"""Word pieces against `tokenizers`, with tiny tokenizers of each family that are trained here."""

import base64
import copy
import json
import random

import pytest
import sentencepiece
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from harness import ROOT
from pieces import cut_words, differences, random_words

TEXT = (ROOT / "LICENSE").read_text().splitlines() + random_words(600, seed=0)
WORDS = ["", *random_words(1500, seed=1), *" ".join(TEXT[:40]).split(), "a" * 100, "a" * 101, "é" * 100, " " * 9]
BERT = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
ADDED = [
    AddedToken("[unused0]", normalized=True),
    AddedToken("<e1>", normalized=False, lstrip=True, rstrip=True),
    AddedToken("Gene", single_word=True),
]


def nfkc_map():
    """XLM-R's character map, which is field 2 of the one message in SentencePiece's model."""
    proto = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_model_proto()
    start = proto.index(b"nmt_nfkc\x12") + 9
    size = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(proto[start : start + 3]))
    return proto[start + 3 : start + 3 + size]


def trained(model, normalizer, pre_tokenizer, trainer, first, last, added=()):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.train_from_iterator(TEXT, trainer)
    tokenizer.add_tokens(list(added))
    ends = [(name, tokenizer.token_to_id(name)) for name in (first, last)]
    tokenizer.post_processor = processors.TemplateProcessing(single=f"{first} $A {last}", special_tokens=ends)
    return json.loads(tokenizer.to_str())


def wordpiece(lower, added=()):
    trainer = trainers.WordPieceTrainer(vocab_size=4000, special_tokens=BERT, show_progress=False)
    model, normalizer = models.WordPiece(unk_token="[UNK]"), normalizers.BertNormalizer(lowercase=lower)
    return trained(model, normalizer, pre_tokenizers.BertPreTokenizer(), trainer, "[CLS]", "[SEP]", added)


def bpe(normalizer, specials, first, last, added=()):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=1500, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    return trained(models.BPE(), normalizer, pre_tokenizers.ByteLevel(False), trainer, first, last, added)


def unigram():
    trainer = trainers.UnigramTrainer(vocab_size=3000, special_tokens=ROBERTA, unk_token="<unk>", show_progress=False)
    split = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    spec = trained(models.Unigram(), normalizers.Precompiled(nfkc_map()), split, trainer, "<s>", "</s>")
    # The trainer's scores vary from run to run, and a last bit can decide between the same pieces in two orders.
    # These scores are read and added exactly, so such a choice is a true tie.
    spec["model"]["vocab"] = [[piece, round(score * 256) / 256] for piece, score in spec["model"]["vocab"]]
    return spec


@pytest.fixture(scope="module")
def specs():
    return {
        "uncased": wordpiece(lower=True, added=ADDED),
        "cased": wordpiece(lower=False),
        "roberta": bpe(None, ROBERTA, "<s>", "</s>"),
        "modernbert": bpe(normalizers.NFC(), BERT, "[CLS]", "[SEP]", [*ADDED, AddedToken("  "), AddedToken("    ")]),
        "xlm-roberta": unigram(),
    }


FAMILIES = ["uncased", "cased", "roberta", "modernbert", "xlm-roberta"]


def saved(folder, spec):
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return folder


@pytest.mark.parametrize("family", FAMILIES)
def test_ids_equal_those_of_tokenizers(specs, family, tmp_path):
    spec = specs[family]
    assert differences(saved(tmp_path, spec), spec, WORDS) == []

    tokenizer = Tokenizer.from_str(json.dumps(spec))
    words = ["Ada", "co-founded", "Zentra's", "labs,", "in", "1998."]
    (first, last, _, count), got = cut_words(tmp_path, words)
    assert [first, *(i for _, spaced in got for i in spaced), last] == tokenizer.encode(" " + " ".join(words)).ids
    assert count == tokenizer.get_vocab_size()


@pytest.mark.parametrize("family", FAMILIES)
def test_special_pieces_stay_text_and_any_word_fits(specs, family, tmp_path):
    spelt = [token["content"] for token in specs[family]["added_tokens"] if token["special"]]
    (first, last, unknown, _), got = cut_words(saved(tmp_path, specs[family]), [*spelt, "", "\ufdfa中a " * 500_000])
    assert not {first, last} & {i for word in got for ids in word for i in ids}
    assert got[len(spelt)][0] == [unknown]
    _, whole = cut_words(tmp_path, WORDS)
    assert cut_words(tmp_path, WORDS, room=2)[1] == [[ids[:2] for ids in word] for word in whole]


def test_other_normalizers(specs, tmp_path):
    steps = [{"type": name} for name in ("NFKD", "StripAccents", "Lowercase", "NFKC")]
    spec = specs["cased"] | {"normalizer": {"type": "Sequence", "normalizers": steps}}
    assert differences(saved(tmp_path, spec), spec, WORDS) == []


@pytest.mark.parametrize("family", ["cased", "roberta", "xlm-roberta"])
def test_older_files_name_no_type(specs, family, tmp_path):
    spec = copy.deepcopy(specs[family])
    del spec["model"]["type"]
    if family == "roberta":
        spec["model"]["merges"] = [" ".join(pair) for pair in spec["model"]["merges"]]
        spec["post_processor"] = {"type": "RobertaProcessing", "sep": ["</s>", 2], "cls": ["<s>", 0]}
    assert cut_words(saved(tmp_path, spec), WORDS) == cut_words(saved(tmp_path, specs[family]), WORDS)


@pytest.mark.parametrize(("family", "line_end"), [("cased", "\n"), ("uncased", "\r\n"), ("roberta", "\n")])
def test_folders_without_tokenizer_json(specs, family, line_end, tmp_path):
    spec, old = specs[family], tmp_path / "old"
    old.mkdir()
    vocabulary = spec["model"]["vocab"]
    if family == "roberta":
        (old / "vocab.json").write_text(json.dumps(vocabulary))
        lines, name = ["#version: 0.2", *map(" ".join, spec["model"]["merges"])], "merges.txt"
    else:
        lines, name = sorted(vocabulary, key=vocabulary.get), "vocab.txt"
    (old / name).write_bytes("".join(line + line_end for line in lines).encode())
    config = {"added_tokens_decoder": {token["id"]: token for token in spec["added_tokens"]}}
    (old / "tokenizer_config.json").write_text(
        json.dumps(config | ({"do_lower_case": False} if family == "cased" else {}))
    )
    assert cut_words(old, WORDS) == cut_words(saved(tmp_path, spec), WORDS)


@pytest.mark.parametrize(
    ("family", "part", "change", "cause"),
    [
        ("cased", "model", {"type": "WordLevel"}, r"model \(WordLevel\) is not supported"),
        ("cased", "model", {"vocab": {}}, "vocabulary is missing or empty"),
        ("cased", "model", {"vocab": {"a": -1}}, "the id of 'a'"),
        ("cased", "model", {"unk_token": "?!?"}, r"lacks \?!\?"),
        ("cased", "normalizer", {"type": "Nmt"}, r"normalizer \(Nmt\)"),
        ("cased", "pre_tokenizer", {"type": "Whitespace"}, r"pre_tokenizer \(Whitespace\)"),
        ("cased", "post_processor", {"single": []}, "post_processor"),
        ("roberta", "model", {"merges": ["a 中"]}, "merge 1, 'a 中'"),
        ("roberta", "model", {"ignore_merges": True}, "ignore_merges"),
        ("roberta", "pre_tokenizer", {"use_regex": False}, "pre_tokenizer"),
        ("xlm-roberta", "model", {"byte_fallback": True}, "byte_fallback"),
        ("xlm-roberta", "normalizer", {"precompiled_charsmap": base64.b64encode(b"\xfc" * 9).decode()}, "damaged"),
    ],
)
def test_what_is_unsupported_or_damaged_is_refused_by_name(specs, family, part, change, cause, tmp_path):
    with pytest.raises(ValueError, match=f"{tmp_path}/tokenizer.json: .*{cause}"):
        cut_words(saved(tmp_path, specs[family] | {part: specs[family][part] | change}), [])


def test_missing_and_cut_files_are_refused(specs, tmp_path):
    with pytest.raises(ValueError, match="has no tokenizer"):
        cut_words(tmp_path, [])
    (tmp_path / "vocab.txt").write_text("\n".join([*BERT, "a"]))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "BertJapaneseTokenizer"}')
    with pytest.raises(ValueError, match="BertJapaneseTokenizer is not supported"):
        cut_words(tmp_path, [])
    (tmp_path / "tokenizer.json").write_text(json.dumps(specs["cased"])[:5000])
    with pytest.raises(ValueError, match=r"tokenizer\.json: "):
        cut_words(tmp_path, [])


STORED = ROOT / "tests" / "fixtures" / "tokenizers-1"


@pytest.mark.parametrize("family", ["wordpiece", "bpe", "unigram"])
def test_stored_tokenizers_keep_their_ids_and_damage_is_safe(family, tmp_path):
    spec, words = json.loads((STORED / f"{family}.json").read_text()), WORDS[:200]
    assert differences(STORED / f"{family}.bin", spec, words) == []

    stored, draw, refused = (STORED / f"{family}.bin").read_bytes(), random.Random(0), 0
    for _ in range(20):
        damaged = bytearray(stored)
        for _ in range(2):
            damaged[draw.randrange(len(stored))] = draw.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            (*_, count), got = cut_words(tmp_path / "damaged", words)
            assert all(0 <= i < count for word in got for ids in word for i in ids)
        except ValueError:
            refused += 1
    assert refused
