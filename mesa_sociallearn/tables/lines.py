"""Lines and columns of text as Arrow arrays, so that no Python code runs once a line."""

import csv
import re
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..core.errors import option
from ..core.limits import require_memory
from ..core.types import Array, BoolArray, IntArray

#: An Arrow array of strings.
Column: TypeAlias = pa.Array

MAX_LINE_BYTES = 4_000_000
#: Rows worked on at a time, which keeps temporary arrays small.
BLOCK = 2**17
_MEMORY_PER_LINE = 40
_SPREADSHEET_ERROR = r"^#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!)"
# Bare separators are a spreadsheet's empty row, and backticks the fence around a table copied from Markdown.
_EMPTY_LINE = r'^(```\w*)?([\pZ\pC,;|]|"")*$'
_PADDING = " \t\u00a0\u200b\ufeff"


def mask(condition: pa.BooleanArray) -> BoolArray:
    """Return an Arrow array of booleans as a NumPy one."""
    return np.asarray(condition.to_numpy(zero_copy_only=False), dtype=bool)


def matches(column: Column, pattern: str) -> BoolArray:
    """Return which cells hold a match of a regular expression."""
    return mask(pc.match_substring_regex(column, pattern))


def encode(column: pa.Array) -> tuple[pa.Array, IntArray]:
    """Return an Arrow array's distinct values in order of appearance, and each cell's position among them."""
    encoded = column.dictionary_encode()
    return encoded.dictionary, np.asarray(encoded.indices)


def split_lines(text: str) -> Column:
    """Return the lines of a text, each with its line end, so that a run of them is a text again without a copy."""
    data = (text if text.endswith("\n") else f"{text}\n").encode()
    is_end = np.frombuffer(data, np.uint8) == ord("\n")
    count = int(np.count_nonzero(is_end))
    require_memory(count * _MEMORY_PER_LINE, f"Its {count:,} lines", "Read a part of it.")
    offsets = np.zeros(count + 1, np.int32)
    np.add(np.flatnonzero(is_end), 1, out=offsets[1:], casting="unsafe")
    if (lengths := np.diff(offsets)).max() > MAX_LINE_BYTES:
        raise ValueError(f"Line {lengths.argmax() + 1} is longer than the limit of {MAX_LINE_BYTES / 1e6:g} MB.")
    del is_end, lengths
    # Arrow's reading thread must hold no Python object, since releasing one while Python exits aborts the process.
    content = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(content).write(data)
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), content)


def _raw(lines: Column) -> tuple[IntArray, Array]:
    """Return where each line starts in the array's storage, and the bytes of its lines."""
    _, starts, content = lines.buffers()
    offsets = np.frombuffer(starts, np.int32, len(lines) + 1, 4 * lines.offset)
    return offsets[:-1], np.frombuffer(content, np.uint8)[offsets[0] : offsets[-1]]


def classify(lines: Column, comments: bool) -> tuple[BoolArray, BoolArray]:
    """Return which of a text's lines hold cells, and which are comments."""
    starts, content = _raw(lines)
    first = content[starts]
    # Most lines start with a letter or a digit, and need no closer look.
    doubtful = (first < ord("0")) | (first == ord(";")) | (first == ord("`")) | (first > ord("z"))
    few = lines.filter(doubtful)
    kept, marked = np.ones(len(lines), dtype=bool), np.zeros(len(lines), dtype=bool)
    if comments:
        marked[doubtful] = matches(few, r"^\s*[#%]") & ~matches(few, _SPREADSHEET_ERROR)
    kept[doubtful] = ~marked[doubtful] & ~matches(few, _EMPTY_LINE)
    return kept, marked


def _tidy(lines: Column, separator: str) -> Column:
    """Return lines without the padding that Arrow's parser would take for cells, or that would hide a quotation."""
    _, content = _raw(lines)
    if separator == " ":
        is_space = content <= ord(" ")
        if is_space[0] or (is_space[1:] & is_space[:-1]).any() or (content == ord("\t")).any():
            words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            return pc.binary_join_element_wise(pc.binary_join(words, " "), "", "\n")
        return lines
    if (content == 0xA0).any():
        lines = pc.replace_substring(lines, "\u00a0", " ")
    if ((content[1:] == ord('"')) & (content[:-1] == ord(" "))).any():
        lines = pc.replace_substring_regex(lines, f'(^|{re.escape(separator)}) +"', r'\1"')
    return lines


def cut(lines: Column, numbers: IntArray, separator: str, width: int) -> tuple[list[Column], IntArray]:
    """Cut lines into trimmed columns, and return them with the number of the line on which each row starts."""
    blocks = [lines[start : start + BLOCK] for start in range(0, len(lines), BLOCK)]
    tidied = [_tidy(block, separator) for block in blocks]
    if any(after is not before for before, after in zip(blocks, tidied, strict=True)):
        lines = pa.concat_arrays(tidied)
    del blocks, tidied
    names = [str(position) for position in range(width)]
    parts: list[list[Column]] = [[] for _ in names]
    starts, content = _raw(lines)
    block_size = MAX_LINE_BYTES * (1 if width < 1000 else 16)
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(lines.buffers()[2].slice(starts[0], len(content))),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ):
            for part, column in zip(parts, batch.columns, strict=True):
                part.append(pc.utf8_trim(column, _PADDING))
    except pa.ArrowInvalid:
        _row_starts(lines, numbers, separator, width)
        raise
    columns = [pa.concat_arrays(parts.pop(0)) for _ in names]
    if len(columns[-1]) != len(numbers) or columns[-1][-1].as_py().endswith("\n"):
        numbers = _row_starts(lines, numbers, separator, width)
    return columns, numbers


def _row_starts(lines: Column, numbers: IntArray, separator: str, width: int) -> IntArray:
    """Go through the rows one by one, to find where each starts and to name a faulty one."""
    blocks = (lines[start : start + BLOCK].to_pylist() for start in range(0, len(lines), BLOCK))
    reader = csv.reader((line for block in blocks for line in block), delimiter=separator, strict=True)
    starts = [0]
    try:
        for row in reader:
            if len(row) != width:
                raise ValueError(
                    f"Line {numbers[starts[-1]]} has {len(row)} values where other lines have {width}: "
                    f"{lines[starts[-1]].as_py().rstrip()[:60]!r}. Mend it, or start it with # to leave it out. "
                    f"If {separator!r} is not the separator, pass {option('separator')}."
                )
            starts.append(reader.line_num)
    except csv.Error:
        raise ValueError(f"Line {numbers[starts[-1]]} opens a quotation mark that is not closed.") from None
    return numbers[starts[:-1]]
