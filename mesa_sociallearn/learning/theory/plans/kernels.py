"""The two loops over agents that every trial of an action runs."""

import numpy as np

from ....core.compiled import kernel
from ....core.types import FloatArray

#: A lead of this many widths is worth half of what any lead can be, in the sharp and the gentle measure.
SHARP, GENTLE = 0.1, 1.0
_LANES = 64


@kernel
def to_least_leads(leads: FloatArray, sizes: FloatArray, columns: FloatArray) -> None:
    """Replace each column by the least, over the rivals, of leads + size · column."""
    least = np.empty(columns.shape[1])
    for option in range(len(columns)):
        column = columns[option]
        least[:] = np.inf
        for rival in range(len(leads)):
            lead, size = leads[rival], sizes[rival, option]
            for agent in range(len(column)):
                moved = lead[agent] + size * column[agent]
                least[agent] = moved if moved < least[agent] else least[agent]
        for agent in range(len(column)):
            column[agent] = least[agent]


@kernel
def measure(leads: FloatArray, floor: FloatArray, width: float) -> FloatArray:
    """Return for each row of leads the number above the floor, a sharp and a gentle stand-in for that, and their sum.

    Agents whose floor is ∞ do not count.
    """
    merits = np.zeros((len(leads), 4))
    # Separate running sums let the loop be vectorised without reordering any.
    count, sharp, gentle, total = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    for option in range(len(leads)):
        for lane in range(_LANES):
            count[lane] = sharp[lane] = gentle[lane] = total[lane] = 0.0
        for first in range(0, len(floor), _LANES):
            part, bar = leads[option, first : first + _LANES], floor[first : first + _LANES]
            for lane in range(len(part)):
                lead = part[lane] * (1 / width) if bar[lane] < np.inf else 0.0
                near, far = abs(lead) + SHARP, abs(lead) + GENTLE
                shared = lead / (near * far)
                count[lane] += 1.0 if part[lane] > bar[lane] else 0.0
                sharp[lane] += shared * far
                gentle[lane] += shared * near
                total[lane] += lead
        for lane in range(_LANES):
            merits[option, 0] += count[lane]
            merits[option, 1] += sharp[lane]
            merits[option, 2] += gentle[lane]
            merits[option, 3] += total[lane]
    return merits
