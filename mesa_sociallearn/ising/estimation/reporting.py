"""What the results share in showing themselves."""

from statistics import NormalDist

import pandas as pd

from ...core.errors import check_number


class Summary(str):
    """Text that shows as itself at a prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summary(lines: list[str], notes: list[str], *tables: pd.DataFrame) -> Summary:
    """Return a heading's lines, any warnings, and DataFrames, as one text."""
    shown = [table.to_string(index=False, float_format="{:.4g}".format, na_rep="-") for table in tables if len(table)]
    return Summary("\n\n".join(["\n".join([*lines, *(f"Warning: {note}" for note in notes)]), *shown]))


def normal_quantile(alpha: float) -> float:
    """Return the number of standard errors on each side of an interval that misses with probability ``alpha``."""
    return -NormalDist().inv_cdf(check_number("alpha", alpha, 0, 1, strict=True) / 2)
