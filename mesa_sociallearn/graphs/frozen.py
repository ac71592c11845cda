"""Read-only lists, dicts and arrays, for everything that a model or a graph both shows and relies on."""

import copy
import copyreg
from collections.abc import Iterable, Mapping
from typing import NoReturn, SupportsIndex, TypeVar, cast

import numpy as np
from scipy import sparse

from ..core.types import Sparse

Key = TypeVar("Key")
Value = TypeVar("Value")


def _refuse(container: object, *arguments: object, **options: object) -> NoReturn:
    kind = "list" if isinstance(container, list) else "dict"
    raise TypeError(
        f"This {kind} is read-only, since an edit in place would not reach the model or graph that it describes. Edit "
        f"a copy, {kind}(...), and assign that if the model should change."
    )


class FrozenList(list[Value]):
    """A list that refuses edits. Its copies, sums and pickles are plain lists."""

    __slots__ = ()
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __imul__ = _refuse

    def __iadd__(self, other: Iterable[Value]) -> list[Value]:  # type: ignore[override,misc]
        return [*self, *other]

    def __reduce__(self) -> tuple[object, ...]:
        return list, (), None, iter(self)


class FrozenDict(dict[Key, Value]):
    """A dict that refuses edits. Its copies, unions and pickles are plain dicts."""

    __slots__ = ()
    __setitem__ = __delitem__ = update = setdefault = pop = popitem = clear = _refuse

    def __ior__(self, other: Mapping[Key, Value]) -> dict[Key, Value]:  # type: ignore[override,misc]
        return {**self, **other}

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (), None, None, iter(self.items())


def _frozen_kind(plain: type) -> type:
    class FrozenMatrix(plain):
        """A sparse array whose parts cannot be replaced. Whatever SciPy makes of it, and its pickle, is a plain one."""

        def __new__(cls, *arguments: object, **options: object) -> Sparse:
            return plain(*arguments, **options)

        def __setattr__(self, name: str, value: object) -> None:
            if name not in ("data", "indices", "indptr", "_shape"):
                super().__setattr__(name, value)
            # SciPy's own checks put the same values back.
            elif not np.array_equal(getattr(self, name), np.asarray(value)):
                raise ValueError("This matrix is read-only. Edit its .copy(), and pass that to set_graph if need be.")

        def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
            return copyreg._reconstructor, (plain, object, None), vars(self)  # type: ignore[attr-defined]

    FrozenMatrix.__name__ = plain.__name__
    return FrozenMatrix


_FROZEN_KINDS = {kind: _frozen_kind(kind) for kind in (sparse.csr_array, sparse.csc_array)}


def freeze(value: Value) -> Value:
    """Make an array, or a compressed sparse one, read-only in place; return a list or a dict as a read-only one."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif type(value) is list:
        return cast(Value, FrozenList(cast(list[object], value)))
    elif type(value) is dict:
        return cast(Value, FrozenDict({key: freeze(each) for key, each in cast(dict[object, object], value).items()}))
    elif type(value) in _FROZEN_KINDS:
        for name in ("data", "indices", "indptr"):
            getattr(value, name).flags.writeable = False
        value.__class__ = _FROZEN_KINDS[type(value)]
    return value


def snapshot(value: Value) -> Value:
    """Return a caller's argument as it is now, safe from later edits on either side. A Series becomes a dict."""
    if isinstance(value, Mapping) or (hasattr(value, "iloc") and np.ndim(value) == 1):  # type: ignore[arg-type]
        items = cast(Mapping[object, object], value).items()
        return cast(Value, FrozenDict({key: snapshot(each) for key, each in items}))
    if isinstance(value, list | set):
        return cast(Value, FrozenList(value) if isinstance(value, list) else frozenset(value))
    return freeze(copy.copy(value)) if hasattr(value, "ndim") else value
