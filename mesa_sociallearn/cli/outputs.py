"""Checking the files that a command is asked to write, before it does any work."""

from collections.abc import Iterable
from pathlib import Path

from ..core.errors import check_choice
from ..core.output import check_output


def check_outputs(
    inputs: Iterable[Path | None],
    *tables: Path | None,
    figure: Path | None = None,
    figures: tuple[Path | None, ...] = (),
) -> None:
    """Refuse an output that cannot be written, or that is an input or another output, and a figure of no format."""
    sources, taken = list(inputs), set()
    for output in filter(None, (*tables, figure, *figures)):
        check_output(output, *sources)
        if output.resolve() in taken:
            raise ValueError(f"{output} is named for two outputs, which each need a file of their own.")
        taken.add(output.resolve())
    for suffix in (each.suffix for each in (figure, *figures) if each and each.suffix):
        from matplotlib.backend_bases import FigureCanvasBase

        check_choice("figure format", suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes())
