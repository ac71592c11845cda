"""What the commands print. Results go to standard output, everything else to standard error, and labels stay text."""

import contextlib
import json
import logging
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TextIO

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def _printable(text: str, stream: TextIO) -> str:
    """Spell out control characters, and whatever the stream cannot encode."""
    escaped = _CONTROL_CHARACTERS.sub(lambda match: repr(match.group())[1:-1], text)
    return escaped.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8")


def say(text: str = "") -> None:
    """Print part of a result."""
    print(_printable(text, sys.stdout))


def note(text: str) -> None:
    """Print a remark or an error, apart from the result."""
    print(_printable(text, sys.stderr), file=sys.stderr)


class NoteHandler(logging.Handler):
    """Shows the package's log messages as notes."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return _printable(f"{value:.4g}" if isinstance(value, float) else str(value), sys.stdout)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with numbers to the right and floats to four digits."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, header in enumerate(headers):
        numeric = any(isinstance(row[column], int | float) for row in body)
        table.add_column(Text(_cell(header)), justify="right" if numeric else "left", overflow="fold")
    for row in body:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def _plain(value: object) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(document: object) -> None:
    """Print one valid JSON document: NumPy values become plain ones, and NaN and ±∞ become null."""
    print(json.dumps(_plain(document), indent=2, default=str))


@contextlib.contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar with the time left if the total is known, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)
