"""Relation extraction with models trained by relix.

>>> model = relix.load("run")
>>> model.predict([{"text": "Ada lives in Bonn.", "h": "Ada", "t": "Bonn"}])
"""

from relix._native import library as _library
from relix.errors import Error, InputError, RecordError
from relix.model import Model, load

__all__ = ["Error", "InputError", "Model", "RecordError", "load"]
__version__: str = _library.relix_version().decode()
