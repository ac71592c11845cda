"""Telling whether a user's function is still the one that a folder of results was made with."""

import dis
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable


def name_of(function: object) -> str:
    """Return the name of a function, a class, a partial or a callable object."""
    if isinstance(function, functools.partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


def fingerprint(function: Callable[..., object]) -> dict[str, str]:
    """Return a function's name, and a checksum of its code and of the numbers and text that it refers to.

    Comments and layout do not count. Changes to other functions that it calls, or to arrays, are not seen.
    """
    return {"name": name_of(function), "checksum": hashlib.sha256(repr(_essence(function)).encode()).hexdigest()}


def _essence(function: object) -> object:
    if isinstance(function, functools.partial):
        import joblib

        return _essence(function.func), joblib.hash((function.args, function.keywords))
    if inspect.ismethod(function):
        return _essence(function.__func__), _plain(vars(function.__self__).values())
    if inspect.isclass(function):
        members = [
            value for name, value in vars(function).items() if not name.endswith(("lineno__", "doc__", "module__"))
        ]
        return [_essence(member) for member in members if inspect.isfunction(member)], _plain(members)
    if not inspect.isfunction(function):
        return _essence(type(function)), _plain(getattr(function, "__dict__", {}).values())
    # A variable that the function itself assigns, such as a counter, is no part of what it is.
    assigned = {step.argval for step in dis.get_instructions(function) if step.opname.startswith("STORE_")}
    variables = inspect.getclosurevars(function)
    outside = [
        value for name, value in sorted({**variables.globals, **variables.nonlocals}.items()) if name not in assigned
    ]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return _constant(function.__code__), _plain([*outside, *defaults])


def _plain(values: Iterable[object]) -> list[object]:
    return [value for value in values if isinstance(value, int | float | str)]


def _constant(value: object) -> object:
    if inspect.iscode(value):
        return value.co_code, value.co_names, [_constant(inner) for inner in value.co_consts]
    # The order of a set of strings differs between processes.
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
