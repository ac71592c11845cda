"""Checks and phrases for errors that name the cause and the remedy."""

import contextlib
import difflib
import itertools
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, SupportsInt, TypeVar

Value = TypeVar("Value")


def _as_keyword(name: str, value: object) -> str:
    return f"{name}={'' if value is None else repr(value)}"


_SPELL: ContextVar[Callable[[str, object], str]] = ContextVar("spell", default=_as_keyword)


def option(name: str, value: object = None) -> str:
    """Return an option that a message advises, with any value, as the user types it: by default, as a keyword."""
    return _SPELL.get()(name, value)


@contextlib.contextmanager
def spelling(spell: Callable[[str, object], str] | None = None) -> Iterator[list[tuple[str, object]]]:
    """Spell options with ``spell(name, value)`` inside the block, or as before, and yield those that are advised."""
    advised: list[tuple[str, object]] = []
    chosen = spell or _SPELL.get()

    def record(name: str, value: object) -> str:
        advised.append((name, value))
        return chosen(name, value)

    token = _SPELL.set(record)
    try:
        yield advised
    finally:
        _SPELL.reset(token)


def listing(items: Collection[object], most: int = 8) -> str:
    """Return the first few items as text, with a count of the rest."""
    shown = ", ".join(repr(item.item() if hasattr(item, "item") else item) for item in itertools.islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: SupportsInt, noun: str) -> str:
    """Return a count with its noun, in the singular or the plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(kind: str, name: object, known: Collection[object]) -> ValueError:
    """Return the error for a name that is not among the known ones, with the nearest of them."""
    # Comparing with every label of a large graph would delay the message by minutes.
    by_text = {str(option).casefold(): option for option in itertools.islice(known, 5000)}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    hint = f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from {listing(known, 12)}." if known else ""
    return ValueError(f"Unknown {kind} {name!r}.{hint}{choices}")


def look_up(kind: str, name: object, table: Mapping[Any, Value]) -> Value:
    """Return ``table[name]``, or raise an error that suggests the nearest name."""
    try:
        return table[name]
    except (KeyError, TypeError):
        raise unknown(kind, name, table) from None


def check_choice(kind: str, name: object, choices: Iterable[object]) -> None:
    """Raise an error that suggests the nearest choice, unless ``name`` is one of them."""
    look_up(kind, name, dict.fromkeys(choices))


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return ``value`` as an int if it is a whole number of at least ``least``; 1e6 counts as one."""
    if isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer()):  # noqa: SIM102
        if int(value) >= least and not isinstance(value, bool):
            return int(value)
    raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return ``value`` as a float if it is finite and between the bounds, which ``strict`` excludes."""
    if isinstance(value, numbers.Real) and math.isfinite(number := float(value)):  # noqa: SIM102
        if low < number < high or (not strict and number in (low, high)):
            return number
    above, below = ("above", "below") if strict else ("at least", "at most")
    bounds = [f" {word} {bound:g}" for word, bound in ((above, low), (below, high)) if math.isfinite(bound)]
    raise ValueError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}.")
