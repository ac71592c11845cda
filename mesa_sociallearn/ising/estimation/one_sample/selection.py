"""Which nodes' outcomes a regression models, and which of them share an intercept."""

import dataclasses

import numpy as np
import pandas as pd

from ....core.errors import counted
from ....core.types import Array, BoolArray, IntArray, Label
from ..newton import Groups

# The categorical feature with the most levels counts as the groups, if it has this many.
_MANY_LEVELS = 10


@dataclasses.dataclass(frozen=True, eq=False)
class Selection:
    """The nodes that are modelled, and why the others are not.

    Attributes:
        used: Whether each node's outcome is modelled.
        held: The spin at which the fitted model holds each node, or 0 if it is free.
        left_out: The number of other nodes, by reason.
        set_aside: For each categorical, the levels that have one outcome throughout.
    """

    used: BoolArray
    held: Array
    left_out: dict[str, int]
    set_aside: dict[Label, list[Label]]

    def describe(self) -> list[str]:
        """Return lines that count the nodes used and the groups set aside."""
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items() if count)
        usage = f"Nodes used: {self.used.sum():,} of {len(self.used):,}" + f" (left out: {reasons})" * bool(reasons)
        return [usage] + [
            f"Set aside, with one outcome throughout: {counted(len(levels), 'group')} of {name}"
            for name, levels in self.set_aside.items()
        ]


def categoricals(table: pd.DataFrame) -> list[pd.Series]:
    """Return the categorical features, and refuse one that is constant or that names the nodes."""
    columns = [table[name] for name, kind in table.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    for column in columns:
        if not 1 < (levels := column.nunique()) <= max(column.count() // 2, 2):
            raise ValueError(
                f"The feature {column.name!r} has {levels:,} distinct values at {column.count():,} nodes. A "
                "categorical needs at least 2 levels, shared among nodes. Leave it out, or merge levels."
            )
    return columns


def largest_categorical(columns: list[pd.Series]) -> pd.Series | None:
    """Return the categorical that counts as the groups, if any does."""
    largest = max(columns, key=pd.Series.nunique, default=None)
    return largest if largest is not None and largest.nunique() >= _MANY_LEVELS else None


def select(
    spins: Array, outside: BoolArray, others: dict[str, BoolArray], columns: list[pd.Series], fewest: int
) -> Selection:
    """Leave out the nodes outside, those with no outcome, those for other reasons, and levels with one outcome."""
    used, counts = np.ones(len(spins), dtype=bool), {}
    for reason, excluded in {"outside the subset": outside, "with no outcome": spins == 0, **others}.items():
        counts[reason] = int(np.sum(used & excluded))
        used &= ~excluded
    if used.sum() >= fewest and abs(spins[used].sum()) == used.sum():
        raise ValueError(f"The outcome is the same at all {used.sum():,} nodes used, so no finite estimate exists.")
    held, before, last = spins * outside, int(used.sum()), -1
    set_aside: dict[Label, list[Label]] = {}
    # Setting aside the levels of one categorical can leave a level of another with one outcome.
    while columns and last != (last := int(used.sum())):
        for column in columns:
            codes = column.cat.codes.to_numpy()
            sides = constant_sides(Groups(codes[used], len(column.cat.categories)), spins[used])
            if sides.any():
                set_aside.setdefault(column.name, []).extend(column.cat.categories[sides != 0])
                fixed = np.append(sides, 0)[codes]
                held = np.where((held == 0) & (fixed != 0), np.where(spins, spins, fixed), held)
                used &= fixed == 0
    counts["in a group with one outcome"] = before - int(used.sum())
    if used.sum() < fewest:
        lost = "".join(f"; {count:,} are nodes {reason}" for reason, count in counts.items() if count)
        raise ValueError(
            f"Only {used.sum():,} of {len(used):,} nodes can be used, so the terms are not identifiable{lost}."
        )
    return Selection(used, held.astype(np.int8), counts, set_aside)


def constant_sides(groups: Groups, spins: Array) -> IntArray:
    """Return each group's outcome if it has one throughout, and otherwise 0."""
    totals = groups.sums(spins)
    return np.where(abs(totals) == groups.sums(np.ones(len(spins))), np.sign(totals), 0).astype(np.int8)


def group_codes(column: pd.Series | None, used: BoolArray) -> tuple[IntArray, pd.Index]:
    """Return every node's place among the groups that have a used node, or −1, and those groups."""
    if column is None:
        return np.zeros(len(used), np.intp), pd.Index(["all"])
    codes, levels = column.cat.codes.to_numpy(), column.cat.categories
    present = np.bincount(codes[used], minlength=len(levels)) > 0
    return np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[codes], levels[present].rename(column.name)
