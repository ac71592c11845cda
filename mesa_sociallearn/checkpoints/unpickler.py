"""Finding the classes that a pickle names."""

import importlib
import io
import pickle
import re
import sys
from pathlib import Path

from ..abm.mesa_internals import present_module
from ..abm.model import NetworkModel

PACKAGE = __name__.partition(".")[0]
_FOLDER = Path(__file__).parents[1]


class ModelUnpickler(pickle.Unpickler):
    """Also finds a class that has moved to another file, as that of a result kept in an attribute may have."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))

    def objects(self) -> list[object]:
        """Return everything that has been loaded."""
        return list(self.memo.copy().values())

    def models(self) -> list[NetworkModel]:
        """Return the models that have been loaded, wherever they are held."""
        return [each for each in self.objects() if isinstance(each, NetworkModel)]

    def find_class(self, module: str, name: str) -> object:
        try:
            return super().find_class(present_module(module), name)
        except (ImportError, AttributeError) as error:
            if module.startswith(f"{PACKAGE}.") and (found := _moved(module, name)):
                return found
            raise ValueError(
                f"The pickle needs {name} from the module {module}, which cannot be found ({error}). Define or "
                "install it under that name, and load the model again."
            ) from error


def _moved(module: str, name: str) -> object:
    if name in sys.modules[PACKAGE].__all__:
        return getattr(sys.modules[PACKAGE], name)
    # A class's name means one thing in the package, and a class stays in its layer.
    for path in (_FOLDER / module.split(".")[1]).rglob("*.py"):
        if re.search(rf"^class {re.escape(name)}\b", path.read_text("utf-8"), re.MULTILINE):
            parts = path.relative_to(_FOLDER).with_suffix("").parts
            return getattr(importlib.import_module(".".join((PACKAGE, *parts))), name)
    return None
