"""Compiled ways of deciding how far to trust a source."""

import dataclasses

import numpy as np

from ..core.errors import check_number
from ..core.public import Public
from ..core.types import BoolArray, FloatArray


@dataclasses.dataclass(frozen=True)
class BoundedConfidence(Public):
    """Agents ignore, for a step, every source whose belief is too far from their own (Hegselmann and Krause 2002).

    The distance is the total variation, half the sum of the absolute differences, between the beliefs from before the
    step. The weights that remain, an agent's own included, are normalised again.

    Attributes:
        radius: The largest distance that is still trusted, from 0 to 1.

    Example:
        ``SocialLearningModel(graph, likelihood, truth, trust=BoundedConfidence(0.3))``: an agent that believes
        (0.9, 0.1) hears a source at (0.7, 0.3), and not one at (0.5, 0.5).
    """

    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "radius", check_number("radius", self.radius, 0, 1))

    @property
    def reach(self) -> float:
        """The largest sum of absolute differences. Beliefs just the radius apart must not be parted by rounding."""
        return self.radius * (2 + 1e-12)

    def between(self, belief: FloatArray, other: FloatArray) -> BoolArray:
        """Return whether agents with these beliefs, whose last axis is the hypotheses, trust each other."""
        return np.asarray(np.abs(belief - other).sum(axis=-1) <= self.reach)
