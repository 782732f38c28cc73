"""`relix embed`: one contextual vector for each token of a file, from a Hugging Face encoder."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any

from relix import _command, _context, _records
from relix.errors import InputError

SENTENCES_AT_ONCE = 1024
PIECES_IN_A_BATCH = 1024
Sentence = tuple[str, ...]


def _multiply_with_onednn(model: Any) -> None:
    """PyTorch gives float32 products to MKL, which is half as fast on AMD's processors."""
    import torch

    def product(weight: Any, bias: Any, rows: Any) -> Any:
        return torch.nn.functional.linear(rows.to_mkldnn(), weight, bias).to_dense()

    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.bias is not None:
            layer.forward = partial(product, layer.weight.detach().to_mkldnn(), layer.bias.detach().to_mkldnn())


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
        if self.model.device.type == "cpu" and not bf16 and torch.backends.mkldnn.is_available():
            _multiply_with_onednn(self.model)
        self.layers = layers
        self.size: int = self.model.config.hidden_size
        self.window = min(self.tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", 512))

    def __call__(self, sentences: list[Sentence]) -> list[Any]:
        """Each sentence's rows, as F16. A long sentence is read in windows that overlap by a quarter."""
        import torch

        windows = self.tokenizer(
            [list(sentence) for sentence in sentences],
            is_split_into_words=True,
            truncation=True,
            max_length=self.window,
            stride=self.window // 4,
            return_overflowing_tokens=True,
        )
        starts = [0, *accumulate(map(len, sentences))]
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
        means = (sums / counts.clamp(min=1)).half().numpy()
        return [means[start:end] for start, end in pairwise(starts)]


def _sentences(records: Iterator[_records.Record]) -> Iterator[Sentence]:
    """A record that cannot be used keeps its place, without tokens."""
    for record in records:
        if "error" in record:
            print(record["error"], file=sys.stderr)
        yield tuple(record.get("tokens", ()))


def _write(writer: _context.Writer, sentences: Iterator[Sentence], encoder: Encoder) -> None:
    while batch := list(islice(sentences, SENTENCES_AT_ONCE)):
        # A file of pairs repeats a sentence for each.
        distinct = [sentence for sentence in dict.fromkeys(batch) if sentence]
        rows = dict(zip(distinct, encoder(distinct) if distinct else [], strict=True))
        for sentence in batch:
            writer.add(rows.get(sentence, b""), sentence)
        print(f"{len(writer.offsets) - 1} sentences", file=sys.stderr)
    writer.finish(encoder.size)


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
    with (
        _command.new_file(args.out, args.force) as file,
        _records.read(args.file, args.format, only_tokens=True) as records,
    ):
        encoder = Encoder(args.model, args.layers, args.device, args.bf16)
        _write(_context.Writer(file, "F16"), _sentences(records), encoder)
    return 0
