"""Checks and phrases for errors that name the cause and the remedy."""

import difflib
import itertools
import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

Value = TypeVar("Value")


def listing(items: Collection[Any], most: int = 8) -> str:
    """Return the first few items as text, with a count of the rest."""
    shown = ", ".join(repr(item.item() if hasattr(item, "item") else item) for item in itertools.islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: Any, noun: str) -> str:
    """Return a count with its noun, in the singular or the plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(kind: str, name: Any, known: Collection[Any]) -> ValueError:
    """Return the error for a name that is not among the known ones, with the nearest of them."""
    # Comparing with every label of a large graph would delay the message by minutes.
    by_text = {str(option).casefold(): option for option in itertools.islice(known, 5000)}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    hint = f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from {listing(known, 12)}." if known else ""
    return ValueError(f"Unknown {kind} {name!r}.{hint}{choices}")


def look_up(kind: str, name: Any, table: Mapping[Any, Value]) -> Value:
    """Return ``table[name]``, or raise an error that suggests the nearest name."""
    try:
        return table[name]
    except (KeyError, TypeError):
        raise unknown(kind, name, table) from None


def check_choice(kind: str, name: Any, choices: Iterable[Any]) -> None:
    """Raise an error that suggests the nearest choice, unless ``name`` is one of them."""
    look_up(kind, name, dict.fromkeys(choices))


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return ``value`` as an int if it is a whole number of at least ``least``; 1e6 counts as one."""
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return ``value`` as a float if it is finite and between the bounds, which ``strict`` excludes."""
    if isinstance(value, numbers.Real) and math.isfinite(number := float(value)):  # noqa: SIM102
        if low < number < high or (not strict and number in (low, high)):
            return number
    above, below = ("above", "below") if strict else ("at least", "at most")
    bounds = [f" {word} {bound:g}" for word, bound in ((above, low), (below, high)) if math.isfinite(bound)]
    raise ValueError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}.")
