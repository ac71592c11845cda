"""Finding the codes for no answer that surveys put beside a scale, such as 7 and 9 beside 0 to 3."""

import re
from collections.abc import Collection

import numpy as np

from ...core.types import Array

_USUAL_CODE = re.compile(r"([5-9])\1+|9*[6-9]|9+[0-5]")
_WORDS = re.compile(
    r"refus(ed?|al)|declined?|missing( value| data)?|unknown|skip(ped)?|inapplicable|dk|no (answer|response)"
    r"|not (applicable|answered|asked|stated|ascertained)|(i )?(don['’]?t|do not) know|(can['’]?t|cannot) say"
    r"|((prefer|rather) not|(refused?|declined?))( to)? (say|answer)"
)
# These may be the middle of a scale, so they are codes only at its end.
_DOUBTS = frozenset(("not sure", "unsure", "no opinion", "undecided"))
_MOST_CODES = 5
# A value that takes up more than this share of a two-valued column is an answer.
_MOST_UNANSWERED = 0.2
# A scale whose last step has this many answers, and the next none, has ended. A thin tail may just have a hole.
_FIRM_END = 10


def _is_suspect(levels: list[float], counts: list[int], at: int) -> bool:
    level = levels[at]
    leaps = level >= max(10, 3 * levels[at - 1]) and counts[at - 1] >= _FIRM_END and at >= 3
    return level.is_integer() and (leaps or _USUAL_CODE.fullmatch(str(int(level))) is not None)


def numeric_codes(values: Array) -> list[float]:
    """Return the values that look like codes, and that a gap sets apart from the others."""
    found, tally = np.unique(values, return_counts=True)
    known = ~np.isnan(found)
    levels: list[float] = found[known].astype(float).tolist()
    counts = tally[known].tolist()
    first, last = 0, len(levels) - 1
    while first < min(_MOST_CODES, last - 1) and levels[first] < 0 and levels[first].is_integer():
        first += 1
    while last > max(len(levels) - 1 - _MOST_CODES, first + 1) and _is_suspect(levels, counts, last):
        last -= 1
    if last <= first:
        return []
    step = np.diff(levels[first : last + 1]).max()

    def has_ended(end: int, beyond: int) -> bool:
        gap = abs(levels[beyond] - levels[end]) / step
        # A scale such as −2, −1, 1, 2 has no middle.
        mirrored = levels[beyond] == -levels[end] and levels[0] == -levels[-1]
        return bool(gap >= 4 or (gap >= 2 and counts[end] >= _FIRM_END)) and not mirrored

    low = next((end for end in range(first, 0, -1) if has_ended(end, end - 1)), 0)
    high = next((end for end in range(last, len(levels) - 1) if has_ended(end, end + 1)), len(levels))
    return levels[:low] + levels[high + 1 :]


def lone_code(values: Array, low: float, high: float) -> list[float]:
    """Return the code, if it is all that varies in a column: a symptom that nobody has, and a few would not say."""
    # 1 beside a negative code is how some forms store a box that was ticked or left empty.
    code = high if low in (0, 1) else low if high == 0 else 0.0
    if abs(code) < 8 or not _USUAL_CODE.fullmatch(f"{abs(code):.15g}") or ((values > low) & (values < high)).any():
        return []
    return [code] if np.sum(values == code) < _MOST_UNANSWERED * np.sum(~np.isnan(values)) else []


def worded_codes(levels: Collection[float | str], ends: Collection[float | str] = ()) -> list[str]:
    """Return the tidied words, such as "refused", that say that there was no answer, given the scale's two ends."""
    words = (level for level in levels if isinstance(level, str))
    return [
        word
        for word in words
        if any(map(_WORDS.fullmatch, re.split(" ?[/,] ?| or ", word))) or (word in _DOUBTS and word in ends)
    ]
