"""The forward passes of models from their definitions, in NumPy and double precision, given only the model file."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

Array = np.ndarray
Mention = tuple[int, int, str]


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def softmax(x: Array) -> Array:
    return np.exp(x - np.logaddexp.reduce(x, -1, keepdims=True))


def gelu(x: Array) -> Array:
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def squash(x: Array) -> Array:
    square = (x * x).sum(-1, keepdims=True)
    return x * np.sqrt(square) / (0.5 + square)


class Model:
    def __init__(self, run: Path) -> None:
        path = run / "model.safetensors"
        self.w = {name: values.astype(float) for name, values in load_file(path).items()}
        with safe_open(path, "np") as file:
            about = file.metadata()
        self.words, self.tags, self.labels = (json.loads(about[key]) for key in ("words", "tags", "labels"))
        self.types = json.loads(about.get("types", "[]"))

    def linear(self, name: str, x: Array) -> Array:
        return x @ self.w[f"{name}.weight"].T + self.w.get(f"{name}.bias", np.zeros(1))[0]

    def bilstm(self, name: str, x: Array) -> Array:
        ways = []
        for way, inputs in zip(("forward", "backward"), np.split(self.linear(f"{name}.input", x), 2, 1), strict=True):
            states = np.zeros((len(x), inputs.shape[1] // 4))
            h = cell = states[0].copy()
            for t in range(len(x))[:: 1 if way == "forward" else -1]:
                i, f, g, o = np.split(inputs[t] + self.linear(f"{name}.{way}", h), 4)
                cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
                h = states[t] = sigmoid(o) * np.tanh(cell)
            ways.append(states)
        return np.hstack(ways)

    def embed(self, tokens: list[str]) -> Array:
        rows = [next((self.words.index(w) for w in (t, t.lower()) if w in self.words), 0) for t in tokens]
        return self.w["words.weight"][rows]

    def spelt_states(self, tokens: list[str]) -> Array:
        """Lample et al.'s encoder, over bytes."""
        spellings = []
        for token in tokens:
            forward, backward = np.split(self.bilstm("speller", self.w["bytes.weight"][list(token.encode())]), 2, 1)
            spellings.append(np.concatenate([forward[-1], backward[0]]))
        return self.bilstm("lstm", np.hstack([self.embed(tokens), spellings]))

    def crf(self, tokens: list[str]) -> dict[Mention, float]:
        """Tries every way to tag the sentence. A mention's score is the least marginal of its tags."""
        emissions, moves = self.linear("output", self.spelt_states(tokens)), self.w["crf.transitions"]

        def taggings(start: int) -> list[list[int]]:
            if start == len(tokens):
                return [[]]
            firsts = [[0]]
            for kind, size in itertools.product(range(len(self.types)), range(1, len(tokens) - start + 1)):
                begin, inside, last, unit = range(1 + 4 * kind, 5 + 4 * kind)
                firsts.append([unit] if size == 1 else [begin, *[inside] * (size - 2), last])
            return [first + rest for first in firsts for rest in taggings(start + len(first))]

        paths = np.array(taggings(0))
        closed = np.pad(paths, ((0, 0), (1, 1)))
        chances = softmax(emissions[range(len(tokens)), paths].sum(1) + moves[closed[:, :-1], closed[:, 1:]].sum(1))
        best = paths[chances.argmax()]
        marginals = chances @ (paths == best)
        starts, ends = ([t for t, tag in enumerate(best) if tag and (tag - 1) % 4 in (end, 3)] for end in (0, 2))
        return {
            (start, last + 1, self.types[(best[start] - 1) // 4]): marginals[start : last + 1].min()
            for start, last in zip(starts, ends, strict=True)
        }

    def spans(self, states: Array) -> dict[Mention, float]:
        """All the spans that are more likely a mention than not."""
        first, last, inside = np.split(self.linear("spans.words", states), 3, 1)
        found = {}
        for start, end in itertools.combinations(range(len(states) + 1), 2):
            if end - start > len(self.w["spans.widths"]):
                continue
            hidden = first[start] + last[end - 1] + inside[start:end].max(0) + self.w["spans.widths"][end - start - 1]
            none, *chances = softmax(self.linear("spans.output", gelu(hidden)))
            if none < 0.5:
                found[start, end, self.types[np.argmax(chances)]] = max(chances)
        return found

    def pair(self, states: Array, head: Mention, tail: Mention) -> Array:
        """A score for each class."""

        def projected(mention: Mention) -> list[Array]:
            words, kind = states[mention[0] : mention[1]], self.w["types.weight"][self.tags.index(mention[2])]
            return np.split(self.linear("pairs.mentions", np.concatenate([words[0], words[-1], words.max(0), kind])), 2)

        start, end = min(head[1], tail[1]), max(head[0], tail[0])
        between = states[start:end].max(0) if start < end else 0 * states[0]
        step = sum(end - start >= least for least in (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 30, 45, 70))
        distance = self.w["pairs.distances"][step + 16 * (head[:2] > tail[:2])]
        gate, value = np.split(
            projected(head)[0] + projected(tail)[1] + self.linear("pairs.between", between) + distance, 2
        )
        return sigmoid(self.linear("output", gelu(gate) * value))

    def capsules(self, tokens: list[str], entities: list[int]) -> Array:
        """Zhang et al.'s network, with the places of one pair's one-word entities or of two pairs'."""
        tables = self.w["to_entities.weight"].reshape(4, 202, -1)
        places = np.arange(len(tokens))
        rows = [100 + places - entities[slot] if slot < len(entities) else 0 * places + 201 for slot in range(4)]
        slots = np.stack([table[row] for table, row in zip(tables, rows, strict=True)], 1)
        slots *= 4 * softmax(slots @ self.w["to_entities.a"][0])[..., None]
        h = self.bilstm("lstm", np.hstack([self.embed(tokens), slots.reshape(len(tokens), -1)]))
        h = np.pad(h * len(h) * softmax(h @ self.w["attention.r"][0])[:, None], ((1, 1), (0, 0)))

        classes, size = self.w["routing.bias"].shape
        children = squash(self.linear("primary", np.hstack([h[:-1], h[1:]])).reshape(-1, size))
        votes = np.einsum("jef,if->ije", self.w["routing.weight"].reshape(-1, size, size), children)
        votes += self.w["routing.bias"]
        logits = np.zeros((len(children), classes))
        for _ in range(3):
            shares = softmax(np.pad(logits, ((0, 0), (1, 0))))[:, 1:]  # some leaks to no class
            parents = squash(np.einsum("i,ij,ije->je", np.linalg.norm(children, axis=1), shares, votes))
            logits += np.einsum("ije,je->ij", votes, parents)
        return np.linalg.norm(parents, axis=1)
