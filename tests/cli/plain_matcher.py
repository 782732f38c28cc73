"""The rules of docs/distant.md for matching names, written plainly and slowly, to check `relix label` against."""

import functools
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness import ROOT

UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
Words = tuple[str, ...]
Fact = tuple[str, str, str]


def word_list(name: str) -> set[str]:
    source = (ROOT / "shards/kg/common_words.c").read_text()
    return set(re.findall("[a-z]+", source.split(f"{name}[] =")[1].split(";")[0]))


FUNCTION_WORDS, EVERYDAY_WORDS = word_list("function_words"), word_list("everyday_words")


class Mention(NamedTuple):
    start: int
    end: int
    entity: str


@functools.cache
def kind_of(c: str) -> str:
    """A space, or w for a part of a word, i for an ideograph, and s for a sign."""
    category = unicodedata.category(c)
    if c.isspace() or c == "_":
        return " "
    return "i" if UNSPACED.match(c) else "w" if category[0] in "LM" or category == "Nd" else "s"


def cut(text: str) -> tuple[Words, list[tuple[int, int]]]:
    kinds = "".join(map(kind_of, text))
    spans = [found.span() for found in re.finditer("w+|[is]", kinds)]
    return tuple(unicodedata.normalize("NFC", text[a:b]).replace("\u2019", "'") for a, b in spans), spans


def standing(name: Words) -> int:
    """2 if the name counts anywhere, 1 if not as a sentence's first word, and 0 if nowhere."""

    def is_common(word: str) -> bool:
        lone = len(word) == 1 and (len(name) == 1 or not UNSPACED.match(word))
        return lone or bool(re.fullmatch("[0-9]{2}", word)) or word.lower() in FUNCTION_WORDS | EVERYDAY_WORDS

    capitals = sum(c.isupper() for c in "".join(name))
    if capitals > 1 or not all(map(is_common, name)):
        return 2
    return int(capitals == 1 and any(word.lower() in EVERYDAY_WORDS for word in name))


class Matcher:
    def __init__(self, names: Iterable[tuple[str, str]], facts: set[Fact]) -> None:
        self.owners: dict[Words, set[str]] = defaultdict(set)
        for entity, name in names:
            self.owners[cut(name)[0]].add(entity)
        self.degree = Counter(entity for head, _, tail in facts for entity in (head, tail))
        self.longest = {name[0].lower(): len(name) for name in sorted(self.owners, key=len)}

    def owner(self, name: Words) -> str | None:
        weights = {entity: self.degree[entity] + 1 for entity in self.owners[name]}
        return next((e for e, weight in weights.items() if 10 * weight >= 9 * sum(weights.values())), None)

    def find(self, text: str) -> list[Mention]:
        words, spans = cut(text)
        lower = tuple(word.lower() for word in words)
        opener = next((i for i, word in enumerate(words) if kind_of(word[0]) != "s"), 0)
        runs = [(n + 1, i) for i, word in enumerate(lower) for n in range(self.longest.get(word, 0))]
        taken: set[int] = set()
        mentions = []
        for length, i in sorted(runs, key=lambda run: -run[0]):
            name = words[i : i + length] if words[i : i + length] in self.owners else lower[i : i + length]
            if len(name) < length or name not in self.owners or taken & set(range(i, i + length)):
                continue
            if standing(name) < (2 if i <= opener else 1):
                continue
            taken.update(range(i, i + length))
            if entity := self.owner(name):
                mentions.append(Mention(spans[i][0], spans[i + length - 1][1], entity))
        return sorted(mentions)

    def pairs(self, text: str) -> set[tuple[Mention, Mention]]:
        """For each two entities, their closest mentions, in the order of the text."""
        by_entities = defaultdict(list)
        for a, b in itertools.combinations(self.find(text), 2):
            if a.entity != b.entity:
                by_entities[frozenset((a.entity, b.entity))].append((a, b))

        def distance(pair: tuple[Mention, Mention]) -> tuple[int, int]:
            return len(cut(text[pair[0].end : pair[1].start])[0]), pair[1].start

        return {min(found, key=distance) for found in by_entities.values()}
