"""The families of models, as scenario files, studies, commands and the app see them."""

from typing import Any

from .family import Family
from .learning import LearningFamily
from .spins import SpinFamily

#: By the value of ``model`` in a scenario file.
MODEL_FAMILIES: dict[str, Family[Any, Any]] = {family.name: family for family in (LearningFamily(), SpinFamily())}


def family_of(model: object) -> Family[Any, Any] | None:
    """Return the family of a model, or ``None`` for any other Mesa model."""
    return next((family for family in MODEL_FAMILIES.values() if isinstance(model, family.model_class())), None)
