"""What the results share in showing themselves."""

from statistics import NormalDist

import pandas as pd

from ...core.display import as_html
from ...core.errors import check_number


class Summary(str):
    """Text that shows as itself at a prompt, and with real tables in a notebook."""

    _lines: list[str]
    _tables: list[pd.DataFrame]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html("\n".join(self._lines), *(table.set_index(table.columns[0]) for table in self._tables))


class Summarised:
    """A result that a notebook shows as its summary."""

    def summary(self) -> Summary:
        """Return the result as text."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def summary(lines: list[str], notes: list[str], *tables: pd.DataFrame, footer: str = "") -> Summary:
    """Return a heading's lines, any warnings, and DataFrames, as one text."""
    lines, kept = [*lines, *(f"Warning: {note}" for note in notes)], [table for table in tables if len(table)]
    shown = [table.to_string(index=False, float_format="{:.4g}".format, na_rep="-") for table in kept]
    text = Summary("\n\n".join(["\n".join(lines), *shown]) + f"\n{footer}" * bool(footer))
    text._lines, text._tables = lines + [footer] * bool(footer), kept
    return text


def normal_quantile(alpha: float) -> float:
    """Return the number of standard errors on each side of an interval that misses with probability ``alpha``."""
    return -NormalDist().inv_cdf(check_number("alpha", alpha, 0, 1, strict=True) / 2)
