"""Type aliases used across the package."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.integer]
BoolArray: TypeAlias = NDArray[np.bool_]

#: Any hashable name of a node, a group or a hypothesis.
Label: TypeAlias = Any
#: A SciPy sparse array, which has no type of its own to check against.
Sparse: TypeAlias = Any
Seed: TypeAlias = "int | np.integer | Sequence[int] | np.random.SeedSequence | np.random.Generator | None"
#: Part of a checkpoint, by name. What it holds is known only to whoever saved it.
Saved: TypeAlias = dict[str, Any]
#: Called with the amount of work just finished.
Progress: TypeAlias = Callable[[int], object]
