"""The Pythons that have the package's extras. RELIX_SPACY_PYTHON and RELIX_PEER_PYTHON name others than this one."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

SPACY_PYTHON = os.environ.get("RELIX_SPACY_PYTHON", sys.executable)
TORCH_PYTHON = os.environ.get("RELIX_PEER_PYTHON", sys.executable)


def _has(python, *modules):
    probe = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    return subprocess.run([python, "-c", probe, *modules]).returncode == 0


HAS_SPACY = _has(SPACY_PYTHON, "spacy", "en_core_web_sm")
needs_spacy = pytest.mark.skipif(not HAS_SPACY, reason="RELIX_SPACY_PYTHON names no Python with en_core_web_sm")
needs_transformers = pytest.mark.skipif(
    not _has(TORCH_PYTHON, "torch", "transformers"), reason="RELIX_PEER_PYTHON names no Python with transformers"
)
_scratch = tempfile.TemporaryDirectory(prefix="relix-encoder-")

# Saves the encoder, and its states for "a bc ." worked out piece by piece.
_MAKE = """
import sys, numpy, torch, transformers as t
folder, words = sys.argv[1], "[PAD] [UNK] [CLS] [SEP] [MASK] a b ##c .".split()
open(f"{folder}/vocab.txt", "w").write("\\n".join(words))
torch.manual_seed(0)
sizes = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=1, intermediate_size=8, max_position_embeddings=16)
model = t.BertModel(t.BertConfig(vocab_size=len(words), **sizes)).eval()
model.save_pretrained(folder)
states = model(torch.tensor([[2, 5, 6, 7, 8, 3]]), output_hidden_states=True).hidden_states
h = ((states[-1] + states[-2]) / 2)[0].detach().numpy()
numpy.save(f"{folder}/expected.npy", [h[1], (h[2] + h[3]) / 2, h[4]])
"""


@cache
def tiny_encoder():
    subprocess.run([TORCH_PYTHON, "-c", _MAKE, _scratch.name], check=True, capture_output=True)
    return Path(_scratch.name)
