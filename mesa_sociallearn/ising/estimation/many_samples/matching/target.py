"""The moments to be matched."""

from typing import NamedTuple

from .....core.types import BoolArray, FloatArray


class Target(NamedTuple):
    """Moments that a model is to have, and so which of its parameters are free.

    Attributes:
        means: E x_i, or None to leave the fields as they are.
        products: E x_i x_j, of which only the ``pairs`` are read.
        pairs: The symmetric mask of the couplings to estimate.
        ridge: The weight of ½ Σ J² against the mean log-likelihood.
    """

    means: FloatArray | None
    products: FloatArray
    pairs: BoolArray
    ridge: float = 0.0
