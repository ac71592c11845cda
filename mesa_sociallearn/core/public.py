"""The base of the classes that users' pickles may name."""

import functools
import sys

_PACKAGE = __name__.partition(".")[0]


class Public:
    """A subclass that ``__init__.pyi`` lists is pickled as ``mesa_sociallearn.Name``, so its file is free to move."""

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{_PACKAGE}.") and cls.__name__ in sys.modules[_PACKAGE].__all__:
            cls.__module__ = _PACKAGE


def without_caches(instance: object) -> dict[str, object]:
    """A ``__getstate__`` that leaves out the values of this package's cached properties."""

    def is_cache(member: object) -> bool:
        return isinstance(member, functools.cached_property) and member.func.__module__.startswith(f"{_PACKAGE}.")

    return {name: value for name, value in vars(instance).items() if not is_cache(getattr(type(instance), name, None))}
