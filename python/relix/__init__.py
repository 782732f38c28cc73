"""Train relation extractors, and run them on new text.

>>> model = relix.train("train.csv")
>>> model.predict([{"text": "Ada lives in Bonn.", "h": "Ada", "t": "Bonn"}])
"""

from relix._native import library as _library
from relix.answers import Answers
from relix.errors import Error, InputError, RecordError, Stopped
from relix.model import Model, load
from relix.training import label, train

__all__ = ["Answers", "Error", "InputError", "Model", "RecordError", "Stopped", "label", "load", "train"]
__version__: str = _library.relix_version().decode()
