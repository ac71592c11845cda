"""``load_model``."""

import os
import pickle
from pathlib import Path

import mesa

from . import first_release
from .unpickler import ModelUnpickler


def load_model(path: str | os.PathLike[str]) -> mesa.Model:
    """Open a model that this or any earlier version pickled. It carries on as it would have.

    A pickle can run any code, so open only files that you trust. Your own classes and functions must be importable
    under the names that they had. If the pickle holds a list or a dict of models, that is returned.

    Example:
        >>> Path("village.pickle").write_bytes(pickle.dumps(model))
        >>> sl.load_model("village.pickle").run(100)
    """
    data = Path(path).read_bytes()
    if not data.endswith(pickle.STOP):
        raise ValueError(f"{path} is not a whole pickle. It is cut short, compressed, or another kind of file.")
    unpickler = first_release.Migration(data) if first_release.MARK in data else ModelUnpickler(data)
    try:
        loaded = unpickler.load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{path} is not a whole pickle: {error}.") from error
    if not unpickler.models():
        raise ValueError(f"{path} holds a {type(loaded).__name__}, and no model. Open it with pickle.load.")
    return loaded
