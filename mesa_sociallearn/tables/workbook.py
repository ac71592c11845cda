"""A sheet of an .xlsx workbook as text, so that one reader serves both."""

import csv
import io
import unicodedata
import warnings
from collections.abc import Collection
from typing import TYPE_CHECKING

from ..core.errors import listing, look_up, option
from .source import check_size

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet


def sheet_as_csv(data: bytes, sheet: str | None, usual_sheets: Collection[str]) -> tuple[str, str]:
    """Return the named sheet, or the only one with a table, as comma-separated text, and the sheet's name."""
    import openpyxl

    with warnings.catch_warnings():
        # They are about styles and extensions, which are not read.
        warnings.simplefilter("ignore", UserWarning)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {page.title: page for page in book.worksheets}
        for page in sheets.values():
            # Some programs declare a wrong size, which would cut rows off.
            page.reset_dimensions()
        if sheet is None:
            visible = [name for name, page in sheets.items() if page.sheet_state == "visible"]
            used = [name for name in visible if _has_rows(sheets[name], 2)]
            used = used or [name for name in visible if _has_rows(sheets[name], 1)]
            used = [name for name in used if name.strip().casefold() in usual_sheets] or used
            if len(used) > 1:
                raise ValueError(f"It has the sheets {listing(used)}. Choose one with {option('sheet')}.")
            sheet = (used or list(sheets))[0]
        rows = [list(row) for row in look_up("sheet", sheet, sheets).values]
    for row in rows:
        while row and row[-1] is None:
            row.pop()
    width = max(map(len, rows), default=0)
    check_size(width * len(rows))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*map(_cell, row), *[""] * (width - len(row))] for row in rows)
    return unicodedata.normalize("NFC", text.getvalue()), sheet


def _has_rows(page: "Worksheet", width: int) -> bool:
    """Return whether a sheet has a row of so many values. A sheet of notes has one value a row."""
    return any(len(row) - row.count(None) >= width for row in page.values)


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else " ".join(str(value).splitlines())
