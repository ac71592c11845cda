"""A run's final state in a few numbers, by which a study tells whether today's code still gives that run.

A hash would not do: the last digits of a result can differ between processors, and between versions of a library.
"""

import collections
import functools
import numbers
import zlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import TypeAlias

import numpy as np

from ...core.types import FloatArray

#: For each part of the state, a weighted sum of its values, and the same sum of their sizes.
Signature: TypeAlias = dict[str, list[float]]

_TOLERANCE = 1e-10
_DEEPEST = 3
_PLAIN = {bool, int, float, np.bool_, np.int64, np.float64}
# What these keep inside their objects changes between their versions, and is no result.
_LIBRARIES = ("mesa", "mesa_sociallearn", "networkx", "numpy", "random", "scipy")


def signature(state: Mapping[str, object]) -> Signature:
    """Return the signature of a state, given as its parts by name."""
    sums = {}
    for name, part in state.items():
        try:
            values = np.concatenate([[], *_numbers(part, _DEEPEST)])
        except Exception:
            # An attribute can be any object, and one that cannot be read must not fail its run.
            continue
        # No finite float's arcsinh passes 711, so that one huge value cannot hide the others.
        values = np.arcsinh(values)
        if not np.isfinite(values).all():
            values = np.nan_to_num(values, nan=720, posinf=730, neginf=-730)
        values *= _weights(len(values))
        sums[name] = [float(values.sum()), float(np.abs(values).sum())]
    return sums


def differing_parts(one: Signature, other: Signature) -> list[str]:
    """Return the parts that both states have, and that differ by more than rounding."""
    return [
        name
        for name, (total, size) in one.items()
        if name in other and abs(total - other[name][0]) > _TOLERANCE * max(size, other[name][1])
    ]


def attributes(model: object, agents: Iterable[object]) -> dict[str, object]:
    """Return the model's public attributes and all of its agents', as parts of a state."""
    of_agents = collections.defaultdict(list)
    for agent in agents:
        for name, value in getattr(agent, "__dict__", {}).items():
            if name not in ("model", "unique_id"):
                of_agents[f"agent.{name}"].append(value)
    public = {f"model.{name}": value for name, value in getattr(model, "__dict__", {}).items() if name[0] != "_"}
    return public | of_agents


@functools.lru_cache(maxsize=4)
def _weights(count: int) -> FloatArray:
    """No whole multiples of these cancel, so that two values cannot change places unseen."""
    return 2 + np.sin(np.arange(1, count + 1))


def _numbers(value: object, depth: int) -> Iterator[FloatArray | list[float]]:
    """Yield the numbers in a value, and a checksum for each text."""
    if isinstance(value, str):
        yield [zlib.crc32(value.encode(errors="replace")) / 2**32]
    elif isinstance(value, numbers.Real | np.bool_):
        yield [float(value >> max(value.bit_length() - 1000, 0) if isinstance(value, int) else value)]
    elif hasattr(value, "__array__"):
        array = np.asarray(value).ravel()
        yield from [array.astype(float)] if array.dtype.kind in "biuf" else _numbers(array.tolist(), depth)
    elif depth:
        items = _contents(value)
        if set(map(type, items)) <= _PLAIN and (array := np.array(items)).dtype != object:
            yield array.astype(float)
        else:
            for item in items:
                yield from _numbers(item, depth - 1)


def _contents(value: object) -> list[object]:
    if isinstance(value, list | tuple | collections.deque):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, Set):
        # The order of a set differs between processes.
        return [len(value)]
    # An agent that another refers to, or the cell of a Mesa grid that it stands on.
    if names := [name for name in ("unique_id", "coordinate") if hasattr(value, name)]:
        return [getattr(value, names[0])]
    if callable(value) or type(value).__module__.partition(".")[0] in _LIBRARIES:
        return []
    return [inner for name, inner in getattr(value, "__dict__", {}).items() if name[0] != "_" or name == "_value_"]
