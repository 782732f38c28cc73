"""Compute with the PyTorch peer what relix computed, from the same weights.

    peer_oracle.py MODEL RECORDS OUT.npz

RECORDS is TACRED JSON or OpenNRE lines, and forms one batch. OUT gets `scores`, by record and by
the model's labels, and the gradient of each of the model's tensors. It needs only torch and NumPy.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench" / "pytorch"))
import data
import models


def read_model(path):
    raw = Path(path).read_bytes()
    length = int.from_bytes(raw[:8], "little")
    header, body = json.loads(raw[8 : 8 + length]), raw[8 + length :]
    metadata = {key: json.loads(header["__metadata__"][key]) for key in ("options", "words", "tags", "labels")}
    tensors = {
        name: np.frombuffer(body[slice(*entry["data_offsets"])], np.float32).reshape(entry["shape"])
        for name, entry in header.items()
        if name != "__metadata__"
    }
    return metadata, tensors


def lstm_parts(name, ways):
    """`ways` has the module and the suffix of its parameters for each direction."""
    parts = {}
    for kind in ("weight", "bias"):
        parts[f"{name}.input.{kind}"] = [getattr(lstm, f"{kind}_ih_{suffix}") for lstm, suffix in ways]
        for way, (lstm, suffix) in zip(("forward", "backward"), ways):
            parts[f"{name}.{way}.{kind}"] = [getattr(lstm, f"{kind}_hh_{suffix}")]
    return parts


def build(options, words, tags, labels):
    """The peer's network, and for each of relix's tensors the parameters that make it up."""
    if options["architecture"] == "capsule":
        net = models.Capsule(words, options["word_size"], labels, scaled=True, tuned=False, sparse=False)
        parts = lstm_parts("lstm", [(net.forwards, "l0"), (net.backwards, "l0")])
        parts |= {"attention.r": [net.r], "routing.weight": [net.w], "routing.bias": [net.bias]}
        return net, parts | {name: [p] for name, p in net.named_parameters()}
    both = options["bidirectional"]
    net = models.Enriched(words, tags, labels, options["attention"], both, tuned=False, sparse=False)
    if options["between_states"]:
        net.output = torch.nn.Linear(net.output.in_features + 200, labels)
    parts = lstm_parts("path", [(net.path_lstm, "l0")])
    for layer in range(2):
        parts |= lstm_parts(f"lstm{layer}", [(net.lstm, f"l{layer}{way}") for way in ("", "_reverse")[: 1 + both]])
    names = {"offset.": "offsets.", "per_token": "attention.token", "per_sentence": "attention.sentence"}
    for name, p in net.named_parameters():
        for theirs, ours in names.items():
            name = name.replace(theirs, ours)
        parts["attention." + name if name in ("v", "value.weight") else name] = [p]
    return net, parts


def see_between(net: torch.nn.Module, batch: data.Batch) -> None:
    """Adds --between-states to the peer, which lacks it."""
    gaps = []

    def read(_lstm: torch.nn.Module, _input: object, output: tuple) -> None:
        for i, states in enumerate(torch.nn.utils.rnn.unpack_sequence(output[0])):
            inside = [(batch[key][i, : len(states)] == data.MAX_OFFSET).nonzero() for key in ("to_head", "to_tail")]
            between = states[min(span[-1] for span in inside) + 1 : max(span[0] for span in inside)]
            gaps.append(between.amax(0).tanh() if len(between) else torch.zeros_like(states[0]))

    net.lstm.register_forward_hook(read)
    net.output.register_forward_pre_hook(lambda _, given: torch.cat([given[0], torch.stack(gaps)], 1))


def main():
    model_path, records, out = sys.argv[1:]
    about, tensors = read_model(model_path)
    sentences = data.read(records)
    encoder = data.Encoder([], about["options"]["mask"], 1, set())
    # The peer keeps row 0 for padding, so each of its string tables is relix's with a row put first.
    encoder.words = {word: i + 1 for i, word in enumerate(about["words"])}
    encoder.tags = {tag: i + 1 for i, tag in enumerate(about["tags"])}
    padded = {"words.weight", "pos.weight", "ner.weight", "types.weight"}

    net, parts = build(about["options"], len(encoder.words) + 1, len(encoder.tags) + 1, len(about["labels"]))
    net.double().eval()
    for name, values in tensors.items():
        for p, chunk in zip(parts[name], np.split(values.ravel(), len(parts[name]))):
            target = p.data[1:] if name in padded else p.data
            target.copy_(torch.tensor(chunk).reshape(target.shape))

    batch = data.collate([encoder(s) for s in sentences], 1, "cpu")
    if about["options"]["between_states"]:
        see_between(net, batch)
    output = net(batch)
    gold = torch.tensor([about["labels"].index(s.relation) for s in sentences])
    capsule = about["options"]["architecture"] == "capsule"
    net.loss(output, torch.eye(output.shape[1])[gold] if capsule else gold).backward()

    result = {"scores": (output if capsule else output.softmax(1)).detach().numpy()}
    for name, values in tensors.items():
        grads = [(p.grad[1:] if name in padded else p.grad).ravel() for p in parts[name]]
        result[name] = torch.cat(grads).numpy().reshape(values.shape)
    np.savez(out, **result)


main()
