"""`relix embed`: one contextual vector for each token of a file, from a Hugging Face encoder.

docs/vectors.md has the layout of the file that it writes.
"""

import ctypes
import json
import os
import sys
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from relix import _command, _native
from relix.errors import InputError

SENTENCES_AT_ONCE = 1024
PIECES_IN_A_BATCH = 1024
HEADER_BYTES = 504  # reserved, since the sizes are known only at the end
Sentence = list[str]


class Encoder:
    """A token's vector is the mean over its word pieces, and over the model's last few layers."""

    def __init__(self, name: str, layers: int, device: str, bf16: bool) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer

        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
            self.model = AutoModel.from_pretrained(name).to(device, torch.bfloat16 if bf16 else torch.float32).eval()
        except (OSError, ValueError, RuntimeError, AssertionError) as error:
            raise InputError(f"cannot load the encoder {name}: {error}") from error
        self.layers = layers
        self.size: int = self.model.config.hidden_size
        self.window = min(self.tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", 512))

    def __call__(self, sentences: list[Sentence]) -> bytes:
        """The rows of all tokens as F16. A long sentence is read in windows that overlap by a quarter."""
        import torch

        windows = self.tokenizer(
            sentences,
            is_split_into_words=True,
            truncation=True,
            max_length=self.window,
            stride=self.window // 4,
            return_overflowing_tokens=True,
        )
        starts = [0]
        for sentence in sentences:
            starts.append(starts[-1] + len(sentence))
        spare = starts[-1]  # the row that takes the special pieces
        rows = [
            [spare if word is None else starts[sentence] + word for word in windows.word_ids(i)]
            for i, sentence in enumerate(windows["overflow_to_sample_mapping"])
        ]
        sums, counts = torch.zeros(spare + 1, self.size), torch.zeros(spare + 1, 1)
        waiting = sorted(range(len(rows)), key=lambda i: len(rows[i]), reverse=True)
        while waiting:
            count = max(1, PIECES_IN_A_BATCH // len(rows[waiting[0]]))
            batch, waiting = waiting[:count], waiting[count:]
            inputs = self.tokenizer.pad({"input_ids": [windows["input_ids"][i] for i in batch]}, return_tensors="pt")
            with torch.no_grad():
                states = self.model(**inputs.to(self.model.device), output_hidden_states=True).hidden_states
            pieces = torch.stack(states[-self.layers :]).float().mean(0)[inputs["attention_mask"].bool()].cpu()
            targets = torch.tensor([row for i in batch for row in rows[i]])
            sums.index_add_(0, targets, pieces)
            counts.index_add_(0, targets, torch.ones(len(targets), 1))
        return bytes((sums / counts.clamp(min=1))[:spare].half().numpy())


class Writer:
    """Streams the vectors to a file, and writes the rest of it last."""

    def __init__(self, file: BinaryIO, encoder: Encoder) -> None:
        self.file, self.encoder = file, encoder
        self.waiting: list[Sentence] = []
        self.offsets, self.sums = array("q", [0]), array("q")
        file.seek(8 + HEADER_BYTES)

    def add(self, sentence: Sentence) -> None:
        self.offsets.append(self.offsets[-1] + len(sentence))
        self.sums.append(sum("".join(sentence).encode()))
        if sentence:
            self.waiting.append(sentence)
        if len(self.waiting) == SENTENCES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self.waiting:
            self.file.write(self.encoder(self.waiting))
            print(f"{len(self.sums)} sentences", file=sys.stderr)
        self.waiting = []

    def finish(self) -> None:
        self.flush()
        self.file.write(self.offsets.tobytes() + self.sums.tobytes())
        header: dict[str, object] = {"__metadata__": {"kind": "relix-context", "version": "1"}}
        at = 0
        for name, kind, shape, size in [
            ("vectors", "F16", [self.offsets[-1], self.encoder.size], 2 * self.offsets[-1] * self.encoder.size),
            ("offsets", "I64", [len(self.offsets)], 8 * len(self.offsets)),
            ("sums", "I64", [len(self.sums)], 8 * len(self.sums)),
        ]:
            header[name] = {"dtype": kind, "shape": shape, "data_offsets": [at, at + size]}
            at += size
        self.file.seek(0)
        self.file.write(HEADER_BYTES.to_bytes(8, "little") + json.dumps(header).encode().ljust(HEADER_BYTES))


def each_sentence(path: str, form: str | None, take: Callable[[Sentence], None]) -> None:
    """Calls `take` with relix's own tokens for each sentence, and with none for a rejected record."""
    raised: list[BaseException] = []

    @ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.POINTER(ctypes.c_char_p), ctypes.c_size_t)  # type: ignore[untyped-decorator]
    def visit(tokens: list[bytes], count: int) -> bool:
        try:
            take([token.decode() for token in tokens[:count]])
        except BaseException as error:  # it cannot pass through C
            raised.append(error)
        return not raised

    def read(cause: _native.Cause) -> object:
        return _native.library.relix_tokens(os.fsencode(path), form and form.encode(), visit, ctypes.byref(cause))

    _native.call(read)
    if raised:
        raise raised[0]


def main(argv: list[str]) -> int:
    parser = _command.parser(
        "embed",
        "Write a contextual vector for each token of a file.",
        "  relix embed train.json --out train.context\n"
        "  relix import --train train.json --train-context train.context --out data\n"
        "  relix embed new.jsonl --out new.context && relix predict run new.jsonl --context new.context",
    )
    parser.add_argument("file", help="any file that relix reads")
    parser.add_argument("--out", required=True, type=Path, help="the safetensors file to write")
    parser.add_argument("--model", default="google-bert/bert-base-cased", help="a Hugging Face name or folder")
    parser.add_argument("--layers", type=int, default=4, help="average so many of the last layers (default 4)")
    parser.add_argument("--device", default="cpu", help="PyTorch's name for it, such as cuda")
    parser.add_argument("--bf16", action="store_true", help="compute in bfloat16, which is faster where it is native")
    parser.add_argument("--format", help="the file's format, if not recognised")
    parser.add_argument("--force", action="store_true", help="replace --out if it exists")
    args = parser.parse_args(argv)
    if args.layers < 1:
        parser.error("--layers must be at least 1")
    if args.out.exists() and not args.force:
        raise InputError(f"{args.out} exists; choose another --out, or give --force")

    partial = args.out.with_name(args.out.name + ".partial")
    try:
        with partial.open("wb") as file:
            writer = Writer(file, Encoder(args.model, args.layers, args.device, args.bf16))
            each_sentence(args.file, args.format, writer.add)
            writer.finish()
        partial.replace(args.out)
    finally:
        partial.unlink(missing_ok=True)
    return 0
