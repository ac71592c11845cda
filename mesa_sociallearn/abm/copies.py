"""Copies of a model, or of a part of one, that go their own random way."""

import copy
import random
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from ..core.seeds import as_key
from .model import NetworkModel

Original = TypeVar("Original")


def independent_copy(original: Original, seed: list[int], substitutes: dict[int, object]) -> Original:
    """Return a deep copy in which every generator, and every model's compiled noise, is drawn afresh from the seed.

    ``substitutes`` gives, by ``id``, what to put in the copy in place of some parts.
    """
    memo = dict(substitutes)
    twin = copy.deepcopy(original, memo)
    own = (twin, twin.rng.bit_generator, twin.random) if isinstance(twin, NetworkModel) else ()
    skipped = {*map(id, own), *map(id, substitutes.values())}
    _reseed((part for part in memo.values() if id(part) not in skipped), seed)
    if isinstance(twin, NetworkModel):
        # Agent sets hold these two generators, so they are reseeded in place.
        generator, python_seed = run_generator(seed, type(twin.rng.bit_generator))
        twin.rng.bit_generator.state = generator.bit_generator.state
        twin.random.seed(python_seed)
    return twin


def run_generator(
    seed: list[int], kind: type[np.random.BitGenerator] = np.random.PCG64
) -> tuple[np.random.Generator, int]:
    """Return ``model.rng``, and the seed of ``model.random``, for the copy with this seed."""
    generator = np.random.Generator(kind(seed))
    return generator, int(generator.integers(2**63))


def random_sources(parts: Iterable[object]) -> list[np.random.BitGenerator | random.Random | NetworkModel]:
    """Return those of a copy's parts that draw random numbers."""
    return [part for part in parts if isinstance(part, np.random.BitGenerator | random.Random | NetworkModel)]


def _reseed(parts: Iterable[object], seed: list[int]) -> None:
    for position, source in enumerate(random_sources(parts)):
        own_seed = [*seed, 0, 1 + position]
        if isinstance(source, NetworkModel):
            source._use_key(as_key(own_seed))
        elif isinstance(source, random.Random):
            source.seed(int(as_key(own_seed)))
        else:
            generator: np.random.BitGenerator = source
            generator.state = type(generator)(own_seed).state
