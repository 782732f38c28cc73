"""The Python side of `relix fetch` and `--encoder`: download an encoder, or convert its weights.

The relix program decides what is missing and where it belongs (model/encoders/hub.h).
"""

import os
import pickle
import sys
import tempfile
from pathlib import Path

from relix import _command
from relix.errors import Error, InputError

SMALL_FILES = [
    "config.json",
    "tokenizer_config.json",
    "added_tokens.json",
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
]
WEIGHTS = ["model.safetensors", "pytorch_model.bin"]


def download(name: str, cache: str) -> None:
    """The weights come last, so an encoder that has them is whole."""
    try:
        from huggingface_hub import errors, hf_hub_download
    except ModuleNotFoundError as error:
        raise Error(
            f"downloading {name} needs huggingface_hub; run: {sys.executable} -m pip install huggingface_hub"
        ) from error

    def got(file: str) -> bool:
        try:
            hf_hub_download(name, file, cache_dir=cache)
        except errors.LocalEntryNotFoundError as error:
            if isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404:
                return False  # a mirror's answer, which lacks the hub's own code for it
            raise InputError(
                f"the encoder {name} is not in {cache}, and the Hugging Face hub cannot be reached from here; "
                f"on a login node, run: relix fetch {name}"
            ) from error
        except (errors.EntryNotFoundError, errors.RepositoryNotFoundError, errors.HFValidationError):
            return False
        except Exception as error:  # the HTTP library's own, which differs between versions
            raise Error(f"cannot download {file} of {name}: {error}") from error
        return True

    if not got("config.json"):
        raise InputError(
            f"there is no folder {name}, and the Hugging Face hub offers no such encoder; "
            "a private or gated one needs HF_TOKEN"
        )
    found = {file for file in SMALL_FILES[1:] if got(file)}
    if not found & {"tokenizer.json", "vocab.txt", "merges.txt"}:
        raise InputError(f"{name} has no tokenizer.json, vocab.txt or merges.txt")
    if not any(map(got, WEIGHTS)):
        raise InputError(f"{name} has neither {' nor '.join(WEIGHTS)}")


def convert(folder: Path, target: Path) -> None:
    """Makes `target`, with the weights as safetensors and links to the other files. It appears once it is whole."""
    source = folder / "pytorch_model.bin"
    try:
        import torch
        from safetensors.torch import save_file
    except ModuleNotFoundError as error:
        raise Error(
            f"converting {source} needs {error.name}; run: {sys.executable} -m pip install numpy safetensors torch"
        ) from error
    try:
        state = torch.load(source, map_location="cpu", weights_only=True)  # runs none of the file's code
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
        raise InputError(f"{source} is damaged, or holds more than tensors") from error
    named = state.items() if isinstance(state, dict) else []
    # Tied weights share memory, which safetensors refuses.
    tensors = {key: value.contiguous().clone() for key, value in named if isinstance(value, torch.Tensor)}
    if not tensors:
        raise InputError(f"{source} holds no named tensors")

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        made = Path(scratch, "encoder")
        made.mkdir()
        save_file(tensors, made / "model.safetensors")
        (made / "model.safetensors").chmod(made.stat().st_mode & 0o666)  # as the umask has it, for a shared cache
        for file in SMALL_FILES:
            (made / file).symlink_to(folder.resolve() / file)
        try:
            os.rename(made, target)
        except OSError:
            if not (target / "model.safetensors").is_file():  # else another job was first
                raise


def main(arguments: list[str]) -> None:
    parser = _command.parser("fetch", "Download an encoder into a cache, or convert its weights", "  relix fetch NAME")
    parser.add_argument("action", choices=["download", "convert"])
    parser.add_argument("source", help="the encoder's name, or its folder")
    parser.add_argument("target", help="the cache, or the folder to make")
    args = parser.parse_args(arguments)
    if args.action == "download":
        download(args.source, args.target)
    else:
        convert(Path(args.source), Path(args.target))
