"""Pajek's networks and projects.

NetworkX's reader is not used: without a word, it merges vertices that share a label, takes a weight that it cannot
parse for 1, and misreads lists of neighbours and files that have both arcs and edges.
"""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...tables.layout import is_number
from ...tables.source import check_size
from ...tables.values import is_integer
from .records import Data, Records, attribute_columns, check_declared_nodes, own_labels

_MEMORY_PER_BYTE = 20
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_UNDIRECTED = ("*edges", "*edgeslist")
_LINKS = ("*arcs", "*arcslist", "*matrix", *_UNDIRECTED)
# A project's other parts, each with a "*Vertices" line of its own. The first two hold a value for each vertex.
_OTHER_PARTS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")
_SHAPES = {"ellipse", "box", "diamond", "triangle", "cross", "empty", "circle", "square", "house", "man", "woman"}


class _Section(NamedTuple):
    """A line that starts with a star, and the numbered lines of words below it."""

    number: int
    name: str
    words: list[str]
    lines: list[tuple[int, list[str]]]


def _sections(text: str) -> list[_Section]:
    sections = [_Section(0, "*network", [], [])]
    for number, line in enumerate(text.split("\n"), start=1):
        words = [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line else line.split()
        if not words or words[0].startswith(("%", "#")):
            continue
        if not words[0].startswith("*"):
            sections[-1].lines.append((number, words))
        elif words[0].lower() != "*vertices" or sections[-1].name not in _OTHER_PARTS:
            sections.append(_Section(number, words[0].lower(), words[1:], []))
    return sections


def read_pajek(text: str) -> Records:
    """Return the records of a Pajek network. A project's partitions and vectors become node attributes."""
    check_size(len(text), _MEMORY_PER_BYTE)
    sections = _sections(text)
    if len(declared := [section.words for section in sections if section.name == "*vertices"]) != 1:
        raise ValueError(f"It holds {len(declared)} networks. Save the one to read as a .net file.")
    # A second number counts the vertices of the first mode.
    size, first_mode, *_ = (*(int(word) if word.isdecimal() else 0 for word in declared[0]), 0, 0)
    check_declared_nodes(size)
    vertices: dict[int, Data] = {}
    attributes: dict[str, list[object]] = {}
    records: dict[bool, list[tuple[int, int, float]]] = {True: [], False: []}
    for start, name, title, lines in sections:
        if name not in ("*network", "*vertices", *_LINKS, *_OTHER_PARTS):
            raise ValueError(f"Line {start} starts {name}, which is not read. Save the network as a .net file.")
        if name in _OTHER_PARTS[:2] and len(lines) == size:
            attributes[" ".join(title) or name[1:]] = [_value(words[0]) for _, words in lines]
        for row, (number, words) in enumerate(() if name in _OTHER_PARTS else lines):
            try:
                if name == "*matrix":
                    records[False] += _matrix_row(words, row, size, first_mode)
                elif name in _LINKS:
                    records[name in _UNDIRECTED] += _line_records(name, words, size)
                elif vertices.setdefault(_vertex(words[0], size), found := _attributes(words)) is not found:
                    raise ValueError("the vertex is listed twice")
            except ValueError as error:
                raise ValueError(
                    f"Line {number} ({' '.join(words)[:60]!r}) does not fit under {name}: {error}."
                ) from None
        if name == "*matrix" and len(lines) != (first_mode or size):
            raise ValueError(f"The matrix at line {start} has {len(lines):,} rows, not {first_mode or size:,}.")
    edges, arcs = records[True], records[False]
    undirected = not arcs and any(section.name in _UNDIRECTED for section in sections)
    if arcs:
        arcs += [(target, source, weight) for source, target, weight in edges if source != target]
    table = np.array(arcs + edges, dtype=np.float64).reshape(-1, 3)
    attributes = attribute_columns([vertices.get(row, {}) for row in range(size if vertices else 0)]) | attributes
    if labels := own_labels(attributes.get("label", [])):
        del attributes["label"]
    sources, targets = table[:, :2].T.astype(np.int32)
    found_records = Records(
        range(1, size + 1), sources, targets, table[:, 2], ("Pajek",), undirected, False, attributes
    )
    return dataclasses.replace(found_records, labels=labels, named_by="label" if labels else None)


def _value(word: str) -> object:
    return int(word) if is_integer(word) else float(word.replace(",", ".")) if is_number(word) else word


def _vertex(word: str, size: int) -> int:
    if not word.isdecimal() or not 1 <= int(word) <= size:
        raise ValueError(f"{word!r} is not a vertex from 1 to {size:,}")
    return int(word) - 1


def _attributes(words: list[str]) -> Data:
    """Return a vertex's label, its coordinates, its shape and its named values."""
    found: Data = dict(zip(["label"], words[1:], strict=False))
    # Square brackets hold the times at which it exists.
    rest, axes = [word for word in words[2:] if not re.fullmatch(r"\[[\d,*-]+\]", word)], iter("xyz")
    while rest:
        word = rest.pop(0)
        if is_number(word) and (axis := next(axes, None)):
            found[axis] = float(word.replace(",", "."))
        elif "shape" not in found and (
            word in _SHAPES or (len(rest) % 2 == 0 and _SHAPES.isdisjoint(rest) and "x" in found)
        ):
            found["shape"] = word
        elif rest:
            found.setdefault(word, rest.pop(0))
    return found


def _matrix_row(words: list[str], row: int, size: int, first_mode: int) -> Iterator[tuple[int, int, float]]:
    """Yield a row's entries. With two modes, the rows are the first and the columns the second."""
    if len(words) != size - first_mode:
        raise ValueError(f"a row must have {size - first_mode:,} numbers")
    yield from ((row, column, weight) for column, weight in enumerate(map(float, words), first_mode) if weight)


def _line_records(section: str, words: list[str], size: int) -> Iterator[tuple[int, int, float]]:
    if section.endswith("list"):
        yield from ((_vertex(words[0], size), _vertex(word, size), 1.0) for word in words[1:])
    elif len(words) < 2:
        raise ValueError("it has one end only")
    else:
        # Drawing options, such as "c Blue", come in pairs after the weight, if there is one.
        weighted = (len(words) % 2 and not words[2].startswith("[")) or (len(words) > 2 and is_number(words[2]))
        yield _vertex(words[0], size), _vertex(words[1], size), float(words[2]) if weighted else 1.0
