"""Edge lists: which row is a header, which columns are the ends and the weight, and what the ids are."""

import dataclasses
import re
import string
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import listing, option
from ...core.types import FloatArray, IntArray
from ...tables.cells import Cells, Document
from ...tables.layout import Row, is_number, is_numbering
from ...tables.lines import Column, encode, mask, matches, split_lines
from ...tables.values import as_integers, as_numbers, column_position, key
from ..options import GraphFormat
from .records import Records, find_weight, weight_note

_PLAIN_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("src", "dest")]
_ENDS = [
    *_PLAIN_ENDS,
    *[("src", "tgt"), ("origin", "destination"), ("sender", "receiver"), ("sender", "recipient"), ("ego", "alter")],
    *[("follower", "followee"), ("follower", "followed"), ("follower", "following"), ("u", "v"), ("i", "j")],
    *[(f"{stem}1", f"{stem}2") for stem in ("", "node", "vertex", "id", "user", "v", "x", "var")],
    *[("nodea", "nodeb"), ("start", "end")],
]
_NO_WEIGHT = re.compile("|index|key|label|type|wave|layer|year|start|end|.*(id|time|timestamp|date)")
_DECORATION = re.compile(r"(?<=[a-z]{2})(node)?(id|name|label)?$")
_ROLE = re.compile(
    "(person|friend|name|student|pupil|user|actor|partner|contact|respondent|nominator|nominee|advis[eo]r|advisee|"
    "author|coauthor|citing|cited|voter|candidate|rater|ratee|giver|parent|child|leader|listener|speaker|agent|"
    "neighbou?r|node|id|from|to|source|target|follows|follower)(name|id|[12ab])?"
)
# From seconds to nanoseconds since 1970.
_TIMES = (3e8, 1e19)


def named_ends(names: Row) -> tuple[int, int] | None:
    """Return the positions of the two ends, if a row names them."""
    if any(map(is_number, names)):
        return None
    exact = [key(name) for name in names]
    for keys in (exact, [_DECORATION.sub("", name) for name in exact]):
        for source, target in _ENDS:
            if keys.count(source) == keys.count(target) == 1:
                return keys.index(source), keys.index(target)
    return None


def is_edge_header(row: Row) -> bool:
    """Return whether a row names the two ends in words that, unlike "Node 1", are no likely ids."""
    ends = named_ends(row)
    return ends is not None and not row[ends[0]][-1].isdigit()


def without_dictionaries(document: Document) -> Document:
    """Rewrite the lines "u v {'weight': w}" of NetworkX's ``write_edgelist`` as "u v w"."""
    if not re.match(r"(#.*\n)*.+[ ,;\t]\{('.*)?\}\n", document.text[:10_000]):
        return document
    lines = split_lines(document.text)
    lines = pc.replace_substring_regex(lines, r"\{.*'weight': (?:np\.\w+\()?([^,})]+).*\}\n", r"\1" + "\n")
    lines = pc.replace_substring_regex(lines, r"\{('.*)?\}\n", "1\n")
    return dataclasses.replace(document, text="".join(lines.to_pylist()))


def read_edge_list(cells: Cells, wanted: GraphFormat) -> Records:
    """Return the records of a table with one edge a row."""
    if len(cells.columns) < 2:
        raise ValueError(
            f"An edge list needs two columns, but line {cells.lines[0]} has only {cells.row(0)[0][:60]!r}. "
            f"If it has more, pass {option('separator')}."
        )
    names: Row | None = None
    if _has_header(cells, wanted) if cells.format.header is None else cells.format.header:
        names, cells = cells.row(0), cells.below_header()
        names = None if is_numbering(names) else names
    elif (commented := cells.commented_header()) and named_ends(commented):
        names = commented
    if not len(cells):
        raise ValueError(f"It has a header but no edges. If that line is an edge, pass {option('header', False)}.")
    source, target, weight = _choose_columns(cells, names, wanted)
    titles = [repr(name) for name in names] if names else [f"column {n + 1}" for n in range(len(cells.columns))]
    ids, sources, targets = _number_nodes(cells, cells.columns[source], cells.columns[target])
    _check_ends_present(cells, source, target)
    weights = np.ones(len(cells)) if weight is None else _weights(cells, weight, titles[weight])
    if weight is not None and wanted.weight is None and not names and _TIMES[0] < weights.min() < _TIMES[1]:
        raise ValueError(
            f"Column 3 looks like times ({weights[0]:.0f}), not weights. "
            f"Pass {option('weight', False)}, or {option('weight', 3)}."
        )
    unused = [title for position, title in enumerate(titles) if position not in (source, target, weight)]
    notes = (
        *cells.notes,
        f"u in {titles[source]}, v in {titles[target]}",
        weight_note(None if weight is None else titles[weight], unused),
    )
    warnings = _fewer_than_declared(cells, len(ids))
    return Records(ids, sources, targets, weights, notes, *_declared_direction(cells, names or []), warnings=warnings)


def _has_header(cells: Cells, wanted: GraphFormat) -> bool:
    """Return whether the first row names the columns, by its words and by whether they come again as nodes."""
    first, body = cells.row(0), cells.part(1)
    asked = [name for name in (wanted.source, wanted.target, wanted.weight) if isinstance(name, str)]
    ends = named_ends(first)
    if not first[0] or not all(name.isdigit() for name in asked):
        return True
    if ends and (key(first[ends[0]]), key(first[ends[1]])) in _PLAIN_ENDS:
        return True
    if any(map(is_number, first)):
        # pandas heads unnamed columns 0, 1, ...
        below = [cell for column in body.columns[:2] for cell in column[:100].to_pylist()]
        return is_numbering(first) and len(body) > 1 and not any(map(is_number, below))
    numeric = [len(body) > 0 and all(map(is_number, column[:100].to_pylist())) for column in body.columns]
    columns = [body.columns[position] for position in ends or (0, 1)]
    ids = [first[position] for position in ends or (0, 1)]
    recurs = any(mask(pc.is_in(column, pa.array(ids))).any() for column in columns)
    if (all(numeric[:2]) and first[0] != first[1] and len(body) > 1) or (any(numeric[2:]) and (ends or not recurs)):
        return True
    # Above V3 and V4, the row "V1 V2" is as likely an edge as R's default header.
    stems = {cell.rstrip(string.digits) for column in columns for cell in column[:100].to_pylist()}
    is_alike = recurs or not stems.isdisjoint(cell.rstrip(string.digits) for cell in ids)
    if not is_alike and (ends or all(_ROLE.fullmatch(key(cell)) for cell in ids)):
        return True
    if not ends and (is_alike or not len(body)):
        return False
    raise ValueError(
        f"Line {cells.lines[0]} ({listing(first, 4)}) may be the column names or an edge. "
        f"Pass {option('header', True)} or {option('header', False)}."
    )


def _choose_columns(cells: Cells, names: Row | None, wanted: GraphFormat) -> tuple[int, int, int | None]:
    width = len(cells.columns)

    def find(name: str | int) -> int:
        if str(name).isdigit() and str(name) not in (names or ()) and 1 <= int(name) <= width:
            return int(name) - 1
        return column_position(names or range(1, width + 1), name)

    if wanted.weight is None:
        weight = find_weight(names) if names else 2 if width > 2 else None
    else:
        weight = None if wanted.weight is False else find(wanted.weight)
    if wanted.source is not None and wanted.target is not None:
        source, target = find(wanted.source), find(wanted.target)
        if wanted.weight is None and not names and {source, target} != {0, 1} and width > 2:
            raise ValueError(
                f"Say which column holds the weights with {option('weight')}, or pass {option('weight', False)}."
            )
    else:
        source, target = (names and named_ends(names)) or _unnamed_ends(cells, names, weight)
    if len({source, target, weight}) < 3:
        raise ValueError("The source, the target and the weight must be three different columns.")
    if names and weight is None and wanted.weight is None:
        for position, name in enumerate(names):
            is_unknown = position not in (source, target) and not _NO_WEIGHT.fullmatch(key(name))
            if is_unknown and all(map(is_number, cells.columns[position][:100].to_pylist())):
                raise ValueError(
                    f"The numbers in {name!r} may or may not be weights. "
                    f"Pass {option('weight', name)} or {option('weight', False)}."
                )
    return source, target, weight


def _unnamed_ends(cells: Cells, names: Row | None, weight: int | None) -> tuple[int, int]:
    """Return the first two columns, if no others could be the ends."""
    if names is None and len(cells.columns) <= 4:
        return 0, 1
    free = [position for position, name in enumerate(names or ()) if name and position != weight]
    if len(free) == 2:
        return free[0], free[1]
    ids = [set(cells.columns[position][:10_000].to_pylist()) for position in free[:10]]
    if len(free) > 2:
        shared = [len(ids[0] & ids[1]), *(len(other & (ids[0] | ids[1])) for other in ids[2:])]
        if shared[0] and not any(shared[1:]):
            return free[0], free[1]
    raise ValueError(
        f"It is not clear which of its columns ({listing(names or cells.row(0))}) are the two ends of an edge. "
        f"Pass {option('source')} and {option('target')}, or {option('format', 'matrix')}."
    )


def _check_ends_present(cells: Cells, *ends: int) -> None:
    """Refuse an end that the caller has declared a missing value."""
    for end in ends if cells.format.missing else ():
        if (absent := mask(pc.is_in(cells.columns[end], pa.array(cells.format.missing)))).any():
            raise ValueError(f"Line {cells.lines[absent.argmax()]} has an edge with a missing end. Remove the line.")


def _weights(cells: Cells, position: int, title: str) -> FloatArray:
    column = cells.columns[position]
    weights = as_numbers(cells, column)
    faulty = np.isnan(weights)
    if cells.format.missing:
        faulty |= mask(pc.is_in(column, pa.array(cells.format.missing)))
    if faulty.any():
        row = int(faulty.argmax())
        raise ValueError(
            f"Line {cells.lines[row]} has the weight {column[row].as_py()[:60]!r} in {title}, which is missing or not "
            f"a finite number. Mend it, choose another column with {option('weight')}, or pass "
            f"{option('weight', False)}."
        )
    return weights


def _number_nodes(
    cells: Cells, sources: Column, targets: Column
) -> tuple[Sequence[str] | Sequence[int], IntArray, IntArray]:
    """Return the ids, ascending if they are integers and else as they first appear, and each end's position."""
    if (first := as_integers(sources)) is not None and (second := as_integers(targets)) is not None:
        low, high = int(min(first.min(), second.min())), int(max(first.max(), second.max()))
        if low >= 0 and high < 8 * len(first):
            present = np.zeros(high + 1, dtype=bool)
            present[first] = present[second] = True
            rank = np.cumsum(present, dtype=np.int32) - 1
            return np.flatnonzero(present).tolist(), rank[first], rank[second]
        distinct, codes = encode(pa.array(np.concatenate([first, second])))
        ids, order = np.unique(distinct, return_inverse=True)
        codes = order.astype(np.int32)[codes]
        return ids.tolist(), codes[: len(first)], codes[len(first) :]
    in_turn = np.arange(2 * len(sources), dtype=np.int32).reshape(2, -1).T.ravel()
    distinct, codes = encode(pa.concat_arrays([sources, targets]).take(in_turn))
    _check_ids(distinct, codes, cells.lines)
    return distinct.to_pylist(), codes[0::2], codes[1::2]


def _check_ids(ids: Column, codes: IntArray, lines: IntArray) -> None:
    """Refuse ids that show that one node was split in two, or several merged."""
    faults = {
        r"^$": "an edge with an empty end. Mend it, or list nodes without edges in a node table",
        r"\n": "an id that runs over several lines, {id}. Look for a stray quotation mark",
        r"^\d[.,]\d{1,16}[eE]\+(1[1-9]|2\d)$": "the id {id}, which a spreadsheet has rounded. Export the ids as text",
        r"^-?\d+\s+[#%]": "the id {id}, which seems to end in a comment. Give the comment its own line",
        r"^#(N/A|VALUE!|REF!|NAME\?)$": "the spreadsheet error {id} as an id. Mend it",
        r"^-?\d+\.0$": "the id {id}, which is also written without its decimal. Write it in one way",
    }
    suspects = np.flatnonzero(matches(ids, "|".join(faults)))
    few = ids.take(suspects)
    for pattern, fault in faults.items():
        found = matches(few, pattern)
        if "decimal" in fault and found.any():
            found &= mask(pc.is_in(pc.utf8_slice_codeunits(few, 0, -2), ids))
        if found.any():
            code = suspects[found.argmax()]
            line = lines[np.argmax(codes == code) // 2]
            remedy = f", with {option('nodes')}" if pattern == "^$" else ""
            raise ValueError(f"Line {line} has {fault.format(id=repr(ids[code].as_py()[:60]))}{remedy}.")


def _declared_direction(cells: Cells, names: Row) -> tuple[bool, bool]:
    """Return whether SNAP's or KONECT's comment or Gephi's Type column calls all the edges undirected, or some."""
    if any(re.match(r"%\s*bip\s", comment) for comment in cells.comments):
        raise ValueError(
            "It is a bipartite KONECT file, in which one number names a different node in each column. "
            "Give one column's ids a prefix, and remove the comment '% bip'."
        )
    for name, column in zip(names, cells.columns, strict=False):
        if key(name) == "type":
            undirected = matches(column, "(?i)^(undirected|mutual)$")
            if undirected.any():
                return bool(undirected.all()), not undirected.all()
    return any(re.match(r"%\s*sym\s|#\s*Undirected graph\b", comment) for comment in cells.comments), False


def _fewer_than_declared(cells: Cells, nodes: int) -> tuple[str, ...]:
    """Return a warning if SNAP's or KONECT's comment counts more than was found, as in a download cut short."""
    for comment in cells.comments:
        found = re.match(r"#\s*Nodes: (?P<nodes>\d+) Edges: (?P<edges>\d+)", comment)
        found = found or re.match(r"%\s*(?P<edges>\d+) (?P<nodes>\d+) \d+\s*$", comment)
        if found and (int(found["edges"]) > len(cells) or int(found["nodes"]) > nodes):
            return (
                f"It has {nodes:,} nodes and {len(cells):,} records, but its comment counts {int(found['nodes']):,} "
                f"and {int(found['edges']):,}. It may have been cut short.",
            )
    return ()
