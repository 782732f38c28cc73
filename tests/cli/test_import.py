"""What import promises about splits, labels, vectors, limits and the DATA folder."""

import gzip
import json
import random
import re
import resource
import struct
import subprocess
import time
from collections import Counter

import pytest

from corpora import code_blocks, covered, dump, examples, inspect, record, rejections, run_import, write
from harness import REAL_DATA, ROOT, SANITIZED, command, json_lines, needs_real_data, relix

WORDS = ["a", "B", "Köln", "南京", "😀", 'q"uo\\te', "two words", "", "\t", "1.5", "[", "}", "it's", "\u2028"]


def random_example(rng, index):
    tokens = [f"w{index}", *rng.choices(WORDS, k=rng.choice([1, 5, 30, 299]))]
    n, bag, typed = len(tokens), rng.randrange(300), rng.random() < 0.5
    line = {"id": f"s{index}", "token": tokens, "relation": rng.choice(["NA", "r1", "r 2", "ré"])}
    for role in "ht":
        begin = rng.randrange(n)
        line[role] = {"name": f"n{begin}", "pos": [begin, rng.randint(begin + 1, n)]}
        line[role] |= ({"id": f"{role}{bag}"} if bag < 200 else {}) | ({"type": rng.choice("XY")} if typed else {})
    if typed:
        line |= {"pos": rng.choices("NV", k=n), "ner": rng.choices("OX", k=n)}
        line["heads"] = [rng.randint(0, i) for i in range(n)]
    return line


def random_corpus(seed, size=1200):
    rng = random.Random(seed)
    return [random_example(rng, index) for index in range(size)]


def bag_of(line):
    return (line["h"]["id"], line["t"]["id"]) if "id" in line["h"] else line["id"]


@pytest.mark.parametrize("seed", range(3))
def test_import_then_dump_returns_each_example(tmp_path, seed):
    lines = random_corpus(seed)
    assert examples(tmp_path, lines) == lines
    train = inspect(tmp_path)["splits"]["train"]
    bags, lengths = Counter(map(bag_of, lines)), sorted(len(line["token"]) for line in lines)
    assert (train["examples"], train["bags"], train["bag_sizes"]["max"]) == (len(lines), len(bags), max(bags.values()))
    assert train["facts"] == len({(bag_of(line), line["relation"]) for line in lines if line["relation"] != "NA"})
    assert train["label_counts"] == Counter(line["relation"] for line in lines)
    assert train["negative_share"] == pytest.approx(train["label_counts"]["NA"] / len(lines))
    assert (train["lengths"]["median"], train["lengths"]["max"]) == (lengths[len(lines) // 2 - 1], lengths[-1])


def test_random_text_keeps_its_characters_and_spans(tmp_path):
    rng, lines = random.Random(1), []
    for index in range(300):
        text = "x" + "".join(rng.choices("ab  é南😀.,'-1\u00a0", k=rng.randint(1, 40))) + "y"
        solid = [i for i, c in enumerate(text) if not c.isspace()]
        spans = [sorted(rng.choices(solid, k=2)) for _ in "ht"]
        entities = {role: {"name": text[a : b + 1], "pos": [a, b + 1]} for role, (a, b) in zip("ht", spans)}
        lines.append({"id": str(index), "text": text, "relation": "r"} | entities)
    for line, found in zip(lines, examples(tmp_path, lines), strict=True):
        assert "".join(found["token"]) == "".join(line["text"].split())
        assert all(covered(found, role).replace(" ", "") == "".join(line[role]["name"].split()) for role in "ht")
    assert dump(tmp_path, "--text") == lines


def test_threads_change_nothing_and_standard_tools_read_a_shard(tmp_path):
    lines, results = random_corpus(4), []
    for threads in (1, 2, 5):
        run_import(tmp_path, lines, "--threads", threads)
        results.append({path.name: path.read_bytes() for path in (tmp_path / "data").iterdir()})
    assert results[0] == results[1] == results[2]
    content = subprocess.check_output(["zstd", "-dc", tmp_path / "data" / "train.pb.zst"])
    decode = ["protoc", "-I", ROOT / "shards", "--decode", "relix.Frame", "instance.proto"]
    counts = re.findall(rb"^token_counts: (\d+)", subprocess.check_output(decode, input=content), re.M)
    assert sorted(map(int, counts)) == sorted(len(line["token"]) for line in lines)


def test_shards_of_format_1_still_open():
    folder = ROOT / "tests" / "fixtures" / "shards-1"
    assert dump(folder) == json_lines((folder / "train.jsonl").read_text())
    found = inspect(folder)
    assert (found["vector_size"], found["splits"]["test"]["rejected"]) == (2, 1)


def test_dev_is_held_out_in_whole_bags_and_sentences(tmp_path):
    lines = random_corpus(5, 700)
    lines += [line | {"id": line["id"] + "again", "relation": "r1"} for line in lines if "id" not in line["h"]]
    run_import(tmp_path, lines, "--dev-fraction", 0.1)
    train, dev = dump(tmp_path), dump(tmp_path, "--split", "dev")
    assert len(dev) == len(lines) // 10
    assert sorted(line["id"] for line in train + dev) == sorted(line["id"] for line in lines)
    assert not {bag_of(line) for line in train} & {bag_of(line) for line in dev}
    assert not {line["token"][0] for line in train} & {line["token"][0] for line in dev}


def test_at_most_10000_are_held_out(tmp_path):
    run_import(tmp_path, "".join(f"{i} 0 a b r a b {i} ###END###\n" for i in range(21000)), "--dev-fraction", 0.5)
    assert inspect(tmp_path)["splits"]["dev"]["examples"] == 10000


def test_overlap_is_counted_and_can_be_dropped(tmp_path):
    train = [record(ids="ab"), record(ids="ab"), record(ids="ba", relation="met"), record("Ann Lee in Rome")]
    test = [record("Ann Lee quit Rome", ids="ab"), record("Rome had Ann Lee", ids="cd")]
    assert "1 entity pair shared" in run_import(tmp_path, train, test=test).stderr
    splits = inspect(tmp_path)["splits"]
    assert (splits["test"]["shared_pairs"], splits["test"]["shared_examples"]) == (1, 0)
    assert (splits["train"]["duplicates"], splits["train"]["conflicts"]) == (1, 1)
    run_import(tmp_path, train, "--drop-overlap", test=test)
    assert [line["id"] for line in dump(tmp_path)] == ["3", "4"]
    splits = inspect(tmp_path)["splits"]
    assert (splits["train"]["dropped"], splits["test"]["shared_pairs"]) == (2, 0)


def test_the_negative_label(tmp_path):
    def negative(labels, *flags):
        run_import(tmp_path, [record(relation=label) for label in labels], *flags)
        return inspect(tmp_path)["negative"]

    for name in ("NA", "no_relation", "Other", "None", "P0"):
        assert negative(["a", f" {name} "]) == name
    assert negative(["a", "b"]) is None
    assert negative(["a", "Other"], "--all-positive") is None
    assert negative(["NA", "Other", "nil"], "--negative", "nil") == "nil"
    both = [record(relation="NA"), record(relation="Other")]
    assert "--negative" in run_import(tmp_path, both, status=2).stderr
    assert "'nill'" in run_import(tmp_path, both, "--negative", "nill", status=2).stderr


def test_unseen_labels_and_rejected_gold_stay(tmp_path):
    test = [record(relation="new"), record(tail="Paris", ids="ab"), record(ids="ab"), record(tail="Oslo")]
    done = run_import(tmp_path, [record(), record(relation="NA")], "--max-rejected", 0.5, test=test)
    assert "training lacks the label 'new'" in done.stderr
    found = inspect(tmp_path)
    assert (found["labels"], found["unseen_labels"]) == (["NA", "left", "new"], ["new"])
    assert [found["splits"]["test"][key] for key in ("records", "rejected", "examples", "facts")] == [4, 2, 2, 3]
    scores = json.loads(relix("score", tmp_path / "data", "-", "--json", stdin="1\tNA\n3\tleft\n").stdout)
    assert (scores["examples"], scores["recall"]) == (4, 0.25)
    shown = relix("inspect", tmp_path / "data").stdout
    assert "<h>Ann Lee</h> left <t>Rome</t>" in shown
    assert "new  (not in train" in shown


def test_several_files_make_one_split(tmp_path):
    first, second = write(tmp_path / "a", [record()] * 2), write(tmp_path / "b", "1 2 a b r a b ###END###\n")
    relix("import", "--train", first, second, "--out", tmp_path / "data")
    assert [(line["id"], line["relation"]) for line in dump(tmp_path)] == [("1", "left"), ("2", "left"), ("3", "r")]


def test_too_many_rejections_fail_with_the_commonest_cause(tmp_path):
    run_import(tmp_path, 19 * [record()] + [record(tail="Oslo")])
    before = dump(tmp_path)
    lines = 17 * [record()] + [record(text=""), record(tail="Oslo"), record(tail="Paris")]
    message = run_import(tmp_path, lines, status=2).stderr.splitlines()[-1]
    assert "3 of 20" in message
    assert "(2): an entity's name is not in the sentence" in message
    assert dump(tmp_path) == before
    fresh = tmp_path / "fresh"
    relix("import", "--train", tmp_path / "train", "--out", fresh / "data", status=2)
    assert [line["line"] for line in rejections(fresh)] == [18, 19, 20]
    relix("import", "--train", tmp_path / "train", "--out", fresh / "data", "--max-rejected", 0.2)


def test_nothing_is_overwritten(tmp_path):
    train, data = write(tmp_path / "train", [record()]), tmp_path / "data"
    assert "absent: No such file" in relix("import", "--train", tmp_path / "absent", "--out", data, status=2).stderr
    relix("import", "--train", write(tmp_path / "empty", ""), "--out", data, status=2)
    assert not data.exists()
    data.mkdir()
    mine = write(data / "notes.txt", "mine")
    assert "--force" in relix("import", "--train", train, "--out", data, status=2).stderr
    relix(
        "import",
        "--train",
        train,
        "--test",
        write(tmp_path / "test", [record("Rome, Ann Lee")]),
        "--out",
        data,
        "--force",
    )
    assert "already holds" in relix("import", "--train", train, "--out", data, status=2).stderr
    relix("import", "--train", train, "--out", data, "--force")
    assert mine.read_text() == "mine"
    assert not list(data.glob("test*"))


def test_a_killed_import_is_refused_and_can_be_repeated(tmp_path):
    train, data = write(tmp_path / "train", [record()]), tmp_path / "data"
    with subprocess.Popen(command("import", "--train", "-", "--out", data), stdin=subprocess.PIPE) as first:
        while first.poll() is None and not (data / "import.unfinished").exists():
            time.sleep(0.01)
        assert "another import" in relix("import", "--train", train, "--out", data, status=2).stderr
        first.kill()
    assert "unfinished" in relix("inspect", data, status=2).stderr
    relix("import", "--train", train, "--out", data)
    assert len(dump(tmp_path)) == 1


def test_damage_to_any_file_is_named(tmp_path):
    run_import(tmp_path, [record()], "--max-rejected", 1, test=[record(), record(tail="x")], vectors="left 1 2\n")
    for path in [*(tmp_path / "data").glob("*.zst"), tmp_path / "data" / "manifest.json"]:
        sound = path.read_bytes()
        at = sound.index(b'"examples": ') + 12 if path.suffix == ".json" else len(sound) // 2
        for damaged in (sound[:-10], sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :]):
            path.write_bytes(damaged)
            assert path.name in relix("inspect", tmp_path / "data", status=2).stderr
        path.write_bytes(sound)


def vectors_of(folder):
    """The vector that each word of the vocabulary takes, decoded by protoc."""

    def decode(name):
        content = subprocess.check_output(["zstd", "-dc", folder / "data" / f"{name.lower()}.pb.zst"])
        decoder = ["protoc", "-I", ROOT / "shards", "--decode", f"relix.{name}", "instance.proto"]
        return subprocess.check_output(decoder, input=content).decode().split("\n}")[0]

    strings, vectors, found = decode("Strings"), decode("Vectors"), inspect(folder)
    texts = [
        text.encode().decode("unicode_escape").encode("latin-1").decode() for text in re.findall('"(.*)"', strings)
    ]
    values = iter(map(float, re.findall(r"values: (.*)", vectors)))
    rows = {
        int(code) + 1: [next(values) for _ in range(found["vector_size"])]
        for code in re.findall(r"codes: (.*)", vectors)
    }
    sources = map(int, re.findall(r"vectors: (.*)", strings))
    return {text: rows.get(source) for text, source in zip(texts[: found["vocabulary"]], sources)}


GLOVE = code_blocks("docs/data.md", "text")[0]


def binary(end):
    return (
        b"2 2\n" + "köln ".encode() + struct.pack("<2f", 0.25, -0.5) + end + b"x " + struct.pack("<2f", 0.1, 0.2) + end
    )


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "".join(GLOVE.splitlines(True)[::-1]),
        "\ufeff2 2\r\n" + GLOVE.replace("\n", " \r\n"),
        "9 2\n" + GLOVE.strip(),
        GLOVE.replace("ö", "o\u0308").replace("0.25", "2.5E-1") + "\nköln 7 7\n",
        GLOVE.replace("\n", "\r"),
        gzip.compress(GLOVE.encode(), mtime=0),
        binary(b"\n"),
        binary(b""),
    ],
    ids=range(9),
)
def test_vector_formats(tmp_path, content):
    run_import(tmp_path, 2 * [record("Köln Bo", "Köln", "Bo")], vectors=content)
    other = "x" if isinstance(content, bytes) and content.startswith(b"2 2") else ". . ."
    assert vectors_of(tmp_path) == {"Köln": [0.25, -0.5], "köln": [0.25, -0.5], other: [0.1, 0.2], "Bo": None}
    assert inspect(tmp_path)["splits"]["train"]["vector_coverage"] == 0.5


def test_the_vocabulary(tmp_path):
    rows = [f"v{i} 1\n".encode() for i in range(99999)] + [b"caf\xe9 1\n", b"late 1\ntested 1\nlower 1\n"]
    done = run_import(
        tmp_path,
        [record("twice twice once LOWER", "once", "LOWER")],
        test=[record("tested new new", "tested", "new")],
        vectors=b"".join(rows),
    )
    assert "skipped 1 of its words" in done.stderr
    found = inspect(tmp_path)
    assert found["vocabulary"] == 99999 + len(["twice", "tested", "lower"])
    assert found["splits"]["train"]["vocabulary_coverage"] == 3 / 4
    assert found["splits"]["test"]["vocabulary_coverage"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "content, words",
    [
        ("a 1 2\nb 1\n", "vectors:2: a vector has 1 numbers"),
        ("a 1 2\nb 1 2 3\n", "vectors:2: a vector has 3 numbers"),
        ("a 1 2\nb 1 nan\n", "not a finite number"),
        ("a 0,1 0,2\n", "not a file of word vectors"),
        (binary(b"")[:-1], "cut short"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, content, words):
    assert words in run_import(tmp_path, [record()], vectors=content, status=2).stderr


def bomb(start, filler):
    """4 GiB once unpacked."""
    return gzip.compress(start) + 1024 * gzip.compress(filler * ((4 << 20) // len(filler)))


def crowd(n):
    return [{"tokens": n * ["a"], "entities": [{"start": i, "end": i + 1} for i in range(n)], "relations": []}]


GOOD = json.dumps(record()).encode() + b"\n"
LIMITS = {
    "record": (lambda: [record("a" * (16 << 20))], "16 MiB"),
    "depth": (lambda: '{"text": ' + 64 * "[" + 64 * "]" + "}\n", "64 levels"),
    "unclosed depth": (lambda: 100000 * "[", "64 levels"),
    "tokens": (lambda: [record("Ann Lee Rome" + 4094 * " a")], "4096 tokens"),
    "tokens without spaces": (lambda: [record("Ann Lee Rome" + (15 << 20) * "!")], "4096 tokens"),
    "given tokens": (lambda: '{"h": "0", "t": "0", "token": [' + (7 << 20) * "0," + "0]}\n", "4096 tokens"),
    "mentions": (lambda: crowd(257), "256 mentions"),
    "bomb in a string": (lambda: bomb(b'{"text": "', b"a"), "16 MiB"),
    "bomb of zeros": (lambda: bomb(b"", b"\0"), "16 MiB"),
    "bomb of newlines": (lambda: bomb(GOOD, b"\n"), "16 MiB"),
    "bomb of empty arrays": (lambda: bomb(b"", b"[]"), "16 MiB"),
    "bomb of empty records": (lambda: bomb(GOOD, b"{}\n"), "--max-rejected"),
    "bomb of empty rows": (lambda: bomb(b"text,head,tail\n", b",,\n"), "16 MiB"),
    "bomb in a cell": (lambda: bomb(b'text,head,tail\n"', b"a\n"), "16 MiB"),
}


def cap_memory():
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize("name", LIMITS)
def test_limits_are_refused_by_name(tmp_path, name):
    make, words = LIMITS[name]
    train = write(tmp_path / "train", make())
    assert (
        words in relix("import", "--train", train, "--out", tmp_path / "data", status=2, preexec_fn=cap_memory).stderr
    )


def test_what_is_at_the_limits_is_kept_whole(tmp_path):
    nested = json.loads(63 * "[" + 63 * "]")
    run_import(tmp_path, [record("Ann Lee" + 4093 * " a" + " Rome", extra=nested), *crowd(256)])
    train = inspect(tmp_path)["splits"]["train"]
    assert (train["examples"], train["lengths"]["max"]) == (1 + 256 * 255 // 2, 4096)


def test_the_demo_corpus(tmp_path):
    def make(*flags):
        relix("demo", "--out", tmp_path, "--sentences", 400, *flags)
        return {path.stem: json_lines(path.read_text()) for path in tmp_path.glob("*.jsonl")}

    files = make("--seed", 2)
    assert make() != files == make("--seed", 2)
    assert [len(files[name]) for name in ("train", "dev", "test", "test-plain", "new")] == [400, 40, 60, 60, 5]
    names = {split: {line[role]["name"] for line in files[split] for role in "ht"} for split in ("train", "test")}
    assert not names["train"] & names["test"]
    assert examples(tmp_path, files["train"]) == files["train"]
    assert inspect(tmp_path)["annotations"] == ["pos", "ner", "heads", "types"]
    for plain, line in zip(examples(tmp_path, files["train-plain"]), files["train"], strict=True):
        assert (plain["token"], plain["t"]["pos"]) == (line["token"], line["t"]["pos"])
    write(tmp_path / "dev.jsonl", [record()])
    assert "dev.jsonl" in relix("demo", "--out", tmp_path, status=2).stderr


@needs_real_data
@pytest.mark.parametrize(
    "path, counts",
    {
        "semeval/TRAIN_FILE.TXT.xz": {"examples": 8000},
        "semeval/TEST_FILE_FULL.TXT.xz": {"examples": 2717},
        "semeval/train.json.xz": {"examples": 7200},
        "semeval/dev.json.xz": {"examples": 800},
        "semeval/test.json.xz": {"examples": 2717},
        "gids/test.tsv.xz": {"examples": 5663, "bags": 3247},
        "gids/dev.tsv.xz": {"examples": 1864, "bags": 1082, "facts": 816},
        "nyt10/test_positive.txt.xz": {"records": 6944, "rejected": 3, "bags": 2250 - 3, "facts": 1950},
        "wikigender/train.jsonl.xz": {"examples": 25578},
        "wikigender/dev.jsonl.xz": {"examples": 3303},
        "wikigender/test.jsonl.xz": {"examples": 3237},
        "nyt24/dev_triples.json.xz": {"records": 4999},
        "nyt24/test_triples.json.xz": {"records": 5000},
        "wikidata/sample_train.json.xz": {"records": 100, "examples": 373},
        "wikidata/sample_val.json.xz": {"records": 50, "examples": 206},
        "conll04/train.json.xz": {"records": 922, "examples": 5999, "facts": 1283},
        "conll04/dev.json.xz": {"records": 231, "examples": 1630, "facts": 343},
        "conll04/test.json.xz": {"records": 288, "examples": 1911, "facts": 422},
        "scierc/dygie_dev.jsonl.xz": {"records": 275, "facts": 455},
        **{f"tacred/{split}.json": {"examples": 20} for split in ("train", "dev", "test")},
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_published_corpora(tmp_path, path, counts):
    run_import(tmp_path, (REAL_DATA / path).read_bytes())
    train = inspect(tmp_path)["splits"]["train"]
    assert train == train | {"rejected": 0} | counts


@needs_real_data
def test_a_published_corpus_whose_names_are_absent_fails(tmp_path):
    message = run_import(tmp_path, (REAL_DATA / "wikigender" / "old-opennre.json.xz").read_bytes(), status=2).stderr
    assert re.search(r"\(90\.\d%\).*name is not in the sentence", message)


@needs_real_data
@pytest.mark.parametrize(
    "name, size",
    [
        ("sentences-300.txt.xz", 300),
        ("bags-50.txt.xz", 50),
        ("GoogleNews_sample.txt.xz", 300),
        ("crime-and-punishment.vec", 5),
        ("euclidean_vectors.bin", 10),
    ],
)
def test_published_vectors(tmp_path, name, size):
    run_import(tmp_path, [record("the of", "the", "of")], "--vectors", REAL_DATA / "vectors" / name)
    found = inspect(tmp_path)
    assert (found["vector_size"], found["splits"]["train"]["vector_coverage"] >= 0.5) == (size, True)
