"""Any file as text: its own, or a sheet or a data set written as CSV, so that one reader serves all."""

import csv
import dataclasses
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from ..core.errors import listing, look_up, option
from .options import TableFormat
from .source import FilePath, check_size, decode, read_bytes

# Signatures, under pyreadstat's names for SPSS, Stata and the two formats of SAS.
_DATA_SETS = {
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "parquet": rb"PAR1\x15",
}


class Document(NamedTuple):
    """A file's text, which ends with a line end, how to read it, and remarks on where it came from."""

    text: str
    format: TableFormat
    notes: tuple[str, ...]
    #: ``None`` for a text file. Else a data set's columns of categories, with each code's label, or of text, with none.
    labels: Mapping[str, Mapping[float | str, str]] | None = None


def open_document(path: FilePath, options: TableFormat, usual_sheets: Collection[str] = ()) -> Document:
    """Return a file as text. Of a workbook's several sheets, the usual one is taken."""
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are about styles.
            return _sheet(data, options, usual_sheets)
    if kind := next((kind for kind, signature in _DATA_SETS.items() if re.match(signature, data)), None):
        return _data_set(data, options, kind)
    text, encoding = decode(data, options.encoding)
    return Document(text + "\n" * (text[-1:] != "\n"), options, (f"encoding {encoding}",) * (encoding != "utf-8"))


def _sheet(data: bytes, options: TableFormat, usual: Collection[str]) -> Document:
    import openpyxl

    def pages(data_only: bool) -> dict[str, "openpyxl.worksheet.worksheet.Worksheet"]:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only)
        # Some programs declare a wrong size, which would cut rows off.
        return {page.title: page.reset_dimensions() or page for page in book.worksheets}

    def with_rows_of(width: int) -> list[str]:
        visible = [page for page in sheets.values() if page.sheet_state == "visible"]
        return [page.title for page in visible if any(len(row) - row.count(None) >= width for row in page.values)]

    sheets, archive = pages(data_only=True), zipfile.ZipFile(io.BytesIO(data))
    # A sheet of notes has one value a row.
    used = [options.sheet] if options.sheet else with_rows_of(2) or with_rows_of(1) or list(sheets)[:1]
    if len(used := [name for name in used if str(name).strip().casefold() in usual] or used) > 1:
        raise ValueError(f"It has the sheets {listing(used)}. Choose one with {option('sheet')}.")
    cells = list(look_up("sheet", used[0], sheets).rows)
    if any(re.search(rb"[<:]f[ >]", archive.read(name)) for name in archive.namelist() if "worksheets/" in name):
        saved = [cells[c.row - 1][c.column - 1] for row in pages(False)[used[0]] for c in row if c.data_type == "f"]
        # Scripts save a formula with no value, or with 0 and a request to work it out.
        is_stale = b"fullCalcOnLoad" in archive.read("xl/workbook.xml") and all(cell.value == 0 for cell in saved)
        if lost := [cell.coordinate for cell in saved if is_stale or (cell.value is None and cell.data_type == "n")]:
            raise ValueError(f"The formula in {lost[0]} has no saved value. Save the file from a spreadsheet.")
    width = max((cell.column for row in cells for cell in row if cell.value is not None), default=0)
    check_size(width * len(cells))
    rows = ([_text(cell.value) for cell in row[:width]] + [""] * (width - len(row)) for row in cells)
    csv.writer(text := io.StringIO()).writerows(rows)
    options = dataclasses.replace(options, separator=",")
    return Document(decode(text.getvalue().encode())[0], options, (f"sheet {used[0]!r}",), {})


def _text(value: object) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
    return "" if value is None else " ".join(str(value).splitlines())


def _data_set(data: bytes, options: TableFormat, kind: str) -> Document:
    """Return a statistics package's file, with empty cells for the codes that it declares missing."""
    import pandas as pd

    if kind == "parquet":
        frame = pd.read_parquet(pa.BufferReader(pa.scalar(data).as_buffer()))
        is_bare = frame.index.names == [None]
        says_nothing = is_bare and (frame.index.has_duplicates or frame.index.equals(pd.RangeIndex(len(frame))))
        frame = frame.reset_index(drop=says_nothing, names="" if is_bare else None)
        scales = {name: column.cat for name, column in frame.select_dtypes("category").items() if column.cat.ordered}
        labels = {str(name): {level: str(level) for level in scale.categories} for name, scale in scales.items()}
    else:
        try:
            import pyreadstat
        except ImportError:
            raise ValueError('SPSS, Stata and SAS files need: pip install "mesa-sociallearn[surveys]"') from None
        more = {"user_missing": True} if kind == "sav" else {}
        frame, about = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(data), encoding=options.encoding, **more)
        labels = dict(about.variable_value_labels)
        for name, span in ((name, span) for name, spans in about.missing_ranges.items() for span in spans):
            frame[name] = frame[name].mask(frame[name].between(span["lo"], span["hi"]))
            labels[name] = {c: label for c, label in labels.get(name, {}).items() if not span["lo"] <= c <= span["hi"]}
        # Stata's missing codes are letters.
        numeric = {name: sorted(filter(pd.api.types.is_number, codes)) for name, codes in labels.items()}
        labels = {name: {code: labels[name][code] for code in codes} for name, codes in numeric.items() if codes}
    words = [name for name, column in frame.items() if column.dtype.kind == "O" and str(name) not in labels]
    table = pa.Table.from_pandas(frame.astype(dict.fromkeys(words, "string")), preserve_index=False)
    pyarrow.csv.write_csv(table, content := io.BytesIO())
    options = dataclasses.replace(options, separator=",", decimal=".", header=True, skip=0, comments=False)
    return Document(decode(content.getvalue())[0], options, (kind,), {str(name): {} for name in words} | labels)
