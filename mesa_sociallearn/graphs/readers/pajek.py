"""Pajek's .net files.

NetworkX's reader is not used: without a word, it merges vertices that share a label, takes a weight that it cannot
parse for 1, and misreads lists of neighbours and files that have both arcs and edges.
"""

import re
from collections.abc import Iterator

import numpy as np

from ...tables.layout import is_number
from ...tables.source import check_size
from .records import Records, check_declared_nodes

_MEMORY_PER_BYTE = 20
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_UNDIRECTED = ("*edges", "*edgeslist")
_SECTIONS = ("*network", "*vertices", "*arcs", "*arcslist", "*matrix", *_UNDIRECTED)


def read_pajek(text: str) -> Records:
    """Return the records of a Pajek network, whose nodes are named by their labels if each has its own."""
    check_size(len(text), _MEMORY_PER_BYTE)
    size, section, matrix_row = 0, "", 0
    vertices: dict[int, dict[str, object]] = {}
    records: dict[bool, list[tuple[int, int, float]]] = {True: [], False: []}
    sections = set()
    for number, line in enumerate(text.split("\n"), start=1):
        words = [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line else line.split()
        if not words or words[0].startswith(("%", "#")):
            continue
        if words[0].startswith("*"):
            section, matrix_row = words[0].lower(), 0
            if section not in _SECTIONS or (section == "*vertices" and size):
                raise ValueError(f"Line {number} starts {words[0]}, which is not part of one network. Save it as .net.")
            if section == "*vertices":
                check_declared_nodes(size := int(words[1]) if words[1:] and words[1].isdecimal() else 0)
            sections.add(section)
            continue
        try:
            if section == "*vertices":
                if vertices.setdefault(_vertex(words[0], size), found := _attributes(words)) is not found:
                    raise ValueError("the vertex is listed twice")
            else:
                records[section in _UNDIRECTED] += _line_records(section, words, size, matrix_row)
                matrix_row += 1
        except ValueError as error:
            raise ValueError(f"Line {number} ({line[:60]!r}) does not fit under {section}: {error}.") from None
    check_declared_nodes(size)
    edges, arcs = records[True], records[False]
    undirected = not arcs and not sections.isdisjoint(_UNDIRECTED)
    if arcs:
        arcs += [(target, source, weight) for source, target, weight in edges if source != target]
    table = np.array(arcs + edges, dtype=np.float64).reshape(-1, 3)
    names = dict.fromkeys(name for data in vertices.values() for name in data)
    attributes = {name: [vertices.get(row, {}).get(name) for row in range(size)] for name in names}
    labels = attributes.get("label", [None])
    ids = attributes.pop("label") if all(labels) and len(set(labels)) == size else range(1, size + 1)
    notes = ("Pajek", "nodes named by number" if isinstance(ids, range) else "nodes named by label")
    sources, targets = table[:, :2].T.astype(np.int32)
    return Records(ids, sources, targets, table[:, 2], notes, undirected, attributes=attributes)


def _vertex(word: str, size: int) -> int:
    if not word.isdecimal() or not 1 <= int(word) <= size:
        raise ValueError(f"{word!r} is not a vertex from 1 to {size:,}")
    return int(word) - 1


def _attributes(words: list[str]) -> dict[str, object]:
    """Return a vertex's label, its coordinates, its shape and its named values."""
    found: dict[str, object] = dict(zip(["label"], words[1:], strict=False))
    rest = words[2:]
    for axis in "xyz":
        if rest and is_number(rest[0]):
            found[axis] = float(rest.pop(0).replace(",", "."))
    if len(rest) % 2:
        found["shape"] = rest.pop(0)
    return dict(zip(rest[::2], rest[1::2], strict=True)) | found


def _line_records(section: str, words: list[str], size: int, matrix_row: int) -> Iterator[tuple[int, int, float]]:
    if section == "*matrix":
        if len(words) != size or matrix_row >= size:
            raise ValueError(f"the matrix must have {size:,} rows of {size:,} numbers")
        yield from ((matrix_row, column, weight) for column, weight in enumerate(map(float, words)) if weight)
    elif section.endswith("list"):
        yield from ((_vertex(words[0], size), _vertex(word, size), 1.0) for word in words[1:])
    elif len(words) < 2:
        raise ValueError("it has one end only")
    else:
        # Drawing options, such as "c Blue", come in pairs after the weight, if there is one.
        weighted = len(words) % 2 or (len(words) > 2 and is_number(words[2]))
        yield _vertex(words[0], size), _vertex(words[1], size), float(words[2]) if weighted else 1.0
