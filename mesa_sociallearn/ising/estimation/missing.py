"""Which rows a fit uses when some answers are missing, and whether dropping the others would distort it."""

import math

import numpy as np

from ...core.errors import check_choice, listing, option
from ...core.types import Array, BoolArray, Label

# Dropping distorts if it keeps less than this share of one of a column's values, relative to the other.
_EVEN_ENOUGH = 0.9
# A bound on the chance of refusing data whose gaps fall completely at random.
_FALSE_ALARM = 1e-3


def check_policy(missing: str | None) -> None:
    """Refuse an unknown way to treat missing values."""
    if missing is not None:
        check_choice("policy for missing values", missing, ("drop", "impute", "error"))


def usable_rows(spins: Array, names: list[Label], missing: str | None) -> tuple[BoolArray, list[str]]:
    """Return which rows to use, and any warnings, given spins (columns, rows) in which 0 is missing."""
    complete = np.asarray(spins.all(axis=0))
    if complete.all():
        return complete, []
    if missing == "impute":
        return np.asarray(spins.any(axis=0)), _unseen_pairs(spins, names)
    impute, drop = option("missing", "impute"), option("missing", "drop")
    if missing == "error" or complete.sum() < 2:
        gaps = (spins == 0).sum(axis=1)
        worst = [names[column] for column in np.argsort(-gaps, kind="stable") if gaps[column]]
        raise ValueError(
            f"{np.sum(~complete):,} of {complete.size:,} rows have missing values, most of all in {listing(worst, 4)}. "
            f"Fill them in, leave those columns out, or pass {impute}" + (f" or {drop}." if missing == "error" else ".")
        )
    notes = []
    if uneven := _uneven_loss(spins, names, complete):
        cause, culprit = uneven
        if missing is None:
            raise ValueError(
                f"{cause} Leave {culprit!r} out, pass {impute} to keep every row, fill in skipped answers if you know "
                f"what they would be, or pass {drop} to describe the complete rows only."
            )
        notes.append(f"{cause} The fit describes the complete rows only.")
    if 2 * complete.sum() < complete.size:
        notes.append(
            f"Only {complete.sum():,} of {complete.size:,} rows are complete. Leave out the emptiest columns, or pass "
            f"{impute}."
        )
    return complete, notes


def _uneven_loss(spins: Array, names: list[Label], complete: BoolArray) -> tuple[str, Label] | None:
    """Return how the incomplete rows clearly differ from the others, if they do, and the column most to blame."""
    # counts[column, value, kept], with half a row added so that no share is 0.
    counts = 0.5 + np.array(
        [[np.count_nonzero(spins[:, rows] == value, axis=1) for rows in (~complete, complete)] for value in (-1, 1)]
    ).transpose(2, 0, 1)
    totals = counts.sum(axis=2, keepdims=True)
    expected = totals * counts.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True)
    # Half the G statistic, which chance takes past t with probability below exp(−t).
    evidence = np.sum(counts * np.log(counts / expected), axis=(1, 2))
    kept = counts[:, :, 1] / totals[:, :, 0]
    evidence[kept.min(axis=1) > _EVEN_ENOUGH * kept.max(axis=1)] = 0.0
    if evidence.max() < math.log(len(names) / _FALSE_ALARM):
        return None
    gate = int(evidence.argmax())
    value = 2 * int(kept[gate].argmin()) - 1
    hit, spared = spins[gate] == value, spins[gate] == -value
    culprit = names[int(np.argmax(np.mean(spins[:, hit] == 0, axis=1) - np.mean(spins[:, spared] == 0, axis=1)))]
    return (
        f"The {np.sum(~complete):,} incomplete rows differ from the {complete.sum():,} complete ones, so dropping them "
        f"distorts the network: {np.mean(~complete[hit]):.0%} of the rows where {names[gate]!r} is {value:+} would go, "
        f"against {np.mean(~complete[spared]):.0%} where it is {-value:+}, chiefly for want of {culprit!r}."
    ), culprit


def _unseen_pairs(spins: Array, names: list[Label]) -> list[str]:
    """Return a note on the pairs of which one was answered at only one value of the other, or at none."""
    answered = (spins != 0).astype(np.float32)
    both, lean = answered @ answered.T, spins.astype(np.float32) @ answered.T
    varies = np.abs(np.diag(lean)) < np.diag(both) - 2
    pairs = np.argwhere((np.abs(lean) == both) & varies[:, None] & varies).tolist()
    if not pairs:
        return []
    gate, asked = (names[column] for column in pairs[0])
    more = f" The same goes for {count - 1:,} more pairs." if (count := len(set(map(frozenset, pairs)))) > 1 else ""
    return [
        f"{gate!r} never varies in the rows that answer {asked!r}, so the data say nothing of their coupling. The "
        f"imputation takes it to be 0.{more}"
    ]
