"""What ``fit``, ``sign`` and ``regress`` share: options and printing."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from .console import note, print_table, say

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Columns = list[str] | None
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document in place of the tables.")]
Threshold = Annotated[float | None, typer.Option(metavar="SCORE", help="Scores of at least this become +1.")]
Positive = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A value that means +1, if not the larger number or yes. May be repeated."),
]
Seed = Annotated[int, typer.Option(min=0, help="Seeds whatever is random.")]
Alpha = Annotated[float, typer.Option(help="The level of tests; intervals have one minus this.")]
FigureFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Save a figure, such as fit.png or fit.pdf.")]


class Plotted(Protocol):
    """A result that draws itself."""

    def plot(self, ax: "Axes", /) -> object:
        """Draw on these axes."""


@contextlib.contextmanager
def estimating(path: Path) -> Iterator[None]:
    """Name the data's file in errors, and leave warnings to be printed from the result's notes."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error


def print_report(lines: list[str], notes: list[str], *tables: "pd.DataFrame") -> None:
    """Print a result's description and DataFrames, and then its warnings."""
    say("\n".join(lines))
    for table in tables:
        if len(table):
            say()
            print_table(list(table.columns), table.astype(object).itertuples(index=False))
    print_warnings(notes)


def print_warnings(notes: list[str]) -> None:
    """Print a result's warnings, apart from the result."""
    for text in notes:
        note(f"Warning: {text}")


def save_figure(path: Path, results: Sequence[Plotted], height: float) -> None:
    """Save these results' plots side by side."""
    from matplotlib.figure import Figure

    from ..viz.style import save

    figure = Figure(figsize=(6.8 * len(results), height), layout="constrained")
    for result, ax in zip(results, figure.subplots(1, len(results), squeeze=False)[0], strict=True):
        result.plot(ax)
    save(figure, path)
    note(f"Wrote {path}.")
