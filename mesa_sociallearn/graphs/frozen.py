"""Read-only lists, dicts and arrays, for everything that a model or a graph both shows and relies on."""

import copy
from collections.abc import Iterable, Mapping
from typing import NoReturn, TypeVar, cast

import numpy as np
from scipy import sparse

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


def freeze(value: Value) -> Value:
    """Make an array, or a compressed sparse one, read-only in place; return a list or a dict as a read-only one."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif type(value) is list:
        return cast(Value, FrozenList(cast(list[object], value)))
    elif type(value) is dict:
        return cast(Value, FrozenDict({key: freeze(each) for key, each in cast(dict[object, object], value).items()}))
    elif isinstance(value, sparse.csr_array | sparse.csc_array):
        for part in (value.data, value.indices, value.indptr):
            part.flags.writeable = False
    return value


def snapshot(value: Value) -> Value:
    """Return a caller's argument as it is now, safe from later edits on either side. A Series becomes a dict."""
    if isinstance(value, Mapping) or (hasattr(value, "iloc") and np.ndim(value) == 1):  # type: ignore[arg-type]
        items = cast(Mapping[object, object], value).items()
        return cast(Value, FrozenDict({key: snapshot(each) for key, each in items}))
    if isinstance(value, list | set):
        return cast(Value, FrozenList(value) if isinstance(value, list) else frozenset(value))
    return freeze(copy.copy(value)) if hasattr(value, "ndim") else value
