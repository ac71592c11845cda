"""Which row of an edge list is a header, and which columns are the two ends and the weight."""

import re
import string

import pyarrow.compute as pc

from ...core.errors import listing, option
from ...tables.cells import Cells, among
from ...tables.layout import Row, is_number, is_numbering
from ...tables.values import column_position, is_integer, key
from ..options import GraphFormat
from .records import find_weight

_PLAIN_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("src", "dest")]
_ENDS = [
    *_PLAIN_ENDS,
    *[("src", "tgt"), ("origin", "destination"), ("sender", "receiver"), ("sender", "recipient"), ("ego", "alter")],
    *[("follower", "followee"), ("follower", "followed"), ("follower", "following"), ("u", "v"), ("i", "j")],
    *[(f"{stem}1", f"{stem}2") for stem in ("", "node", "vertex", "id", "user", "v", "x", "var")],
    *[("nodea", "nodeb"), ("caller", "callee"), ("caller", "receiver"), ("start", "end")],
]
_NO_WEIGHT = re.compile(
    "|index|key|t|day|month|week|hour|label|type|wave|layer|year|start|end|.*(id|time|timestamp|date)"
)
_DECORATION = re.compile(r"(?<=[a-z]{2})(node)?(id|name|label)?$")
_ROLE = re.compile(
    "(person|friend|name|student|pupil|user|actor|partner|contact|respondent|nominator|nominee|advis[eo]r|advisee|"
    "author|coauthor|citing|cited|voter|candidate|rater|ratee|giver|parent|child|leader|listener|speaker|agent|"
    "neighbou?r|node|id|from|to|source|target|follows|follower)(name|id|[12ab])?"
)
# Rows that are compared to tell ends from other columns.
_SAMPLE = 300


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


def lists_neighbours(row: Row) -> bool:
    """Return whether a row heads a survey's nominations, as "name, friend1, friend2" does."""
    own, *others = map(key, row)
    stem = others[0].removesuffix("1") if others else ""
    is_counted = others == [f"{stem}{place}" for place in range(1, len(row))]
    return len(others) > 1 and is_counted and stem.isalpha() and own.isalpha() and own != stem


def has_header(cells: Cells, wanted: GraphFormat) -> bool:
    """Return whether the first row names the columns, by its words and by whether they come again as nodes."""
    first, body = cells.first, cells.part(1)
    asked = [name for name in (wanted.source, wanted.target, wanted.weight) if isinstance(name, str)]
    ends = named_ends(first)
    if not first[0] or not all(name.isdigit() for name in asked):
        return True
    if lists_neighbours(first) and not ends:
        return True
    if ends and (key(first[ends[0]]), key(first[ends[1]])) in _PLAIN_ENDS:
        return True
    if any(map(is_number, first)):
        # pandas heads unnamed columns 0, 1, ...
        if is_numbering(first) and len(body) > 1 and not any(map(is_number, body.seen(0) | body.seen(1))):
            return True
        _check_first_edge(cells)
        return False
    numeric = [len(body) > 0 and all(map(is_number, column[:100].to_pylist())) for column in body.columns]
    columns = [body.columns[position] for position in ends or (0, 1)]
    ids = [first[position] for position in ends or (0, 1)]
    recurs = any(among(column, ids).any() for column in columns)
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
        f"Line {cells.line(0)} ({listing(first, 4)}) may be the column names or an edge. "
        f"Pass {option('header', True)} or {option('header', False)}."
    )


def _check_first_edge(cells: Cells) -> None:
    """Refuse a first line of numbers that may count the nodes and edges, or be the column numbers of pandas."""
    first, body = cells.first, cells.part(1)
    if len(body) < 2 or not all(map(is_integer, first)):
        return
    counts = sorted({int(first[0]), int(first[1]), int(first[-1])}, key=lambda count: len(body) in (count, 2 * count))
    has_size = len(body) in (counts[-1], 2 * counts[-1])
    has_numbering = first[0] == "0" and is_numbering(first) and not cells.start  # pandas writes nothing above it.
    if not has_size and not has_numbering:
        return
    ids = {*body.columns[0].unique().to_pylist(), *body.columns[1].unique().to_pylist()}
    highest = max((int(node) for node in ids if is_integer(node)), default=0)
    # Nodes without edges count too.
    fits = [count >= len(ids) and (count in (len(ids), highest) or str(count) not in ids) for count in counts]
    if has_size and any(fits[:-1] or fits) and (len(body) > 2 or ids.isdisjoint(first)):
        doubt = "the numbers of nodes and edges"
    elif has_numbering and not _is_first_edge(cells, ids):
        doubt = "the column numbers that pandas writes"
    else:
        return
    raise ValueError(
        f"Line {cells.line(0)} ({' '.join(first)}) may be {doubt}, or an edge. "
        f"Pass {option('skip', cells.line(1) - 1)} to leave it out, or {option('header', False)} if it is an edge."
    )


def _is_first_edge(cells: Cells, ids: set[str]) -> bool:
    """Return whether the rows below a first line of "0,1" show that it is one of them."""
    if len(cells.first) > 2 and not any(map(is_integer, cells.seen(2, 1))):
        return False
    if cells.separator == " ":
        # The public collections start so, and pandas only if it is told to use spaces.
        return not ids.isdisjoint(["0", "1"]) and cells.part(1).first[:2] != ["0", "1"]
    # In a ring, or where edges are listed both ways, the line completes a pattern: each node starts as many as it ends.
    return bool(cells.columns[0].sort().equals(cells.columns[1].sort()))


def choose_columns(cells: Cells, names: Row | None, wanted: GraphFormat) -> tuple[int, int, int | None]:
    """Return the positions of the source, the target and any weight."""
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
        if (
            wanted.weight is None
            and not names
            and not any(_has_numbers(cells, at) for at in {*range(width)} - {source, target})
        ):
            weight = None
        elif wanted.weight is None and not names and {source, target} != {0, 1}:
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


def _has_numbers(cells: Cells, position: int) -> bool:
    return any(map(is_number, cells.seen(position)))


def _overlap(cells: Cells, first: int, second: int) -> float:
    """Return the share of two columns' distinct values that both hold."""
    one, other = cells.columns[first].unique(), cells.columns[second].unique()
    shared = pc.is_in(one, other).true_count
    return float(shared / (len(one) + len(other) - shared))


def _check_first_two(cells: Cells) -> None:
    """Refuse a list without a header whose third column is more like an end, as in "time u v" or "u relation v"."""
    sample = cells.part(0, _SAMPLE)
    counts, third = [len(column.unique()) for column in sample.columns[:3]], sample.first[2]
    if (is_number(third) and not is_integer(third)) or 4 * counts[2] < counts[1]:
        return
    usual = _overlap(cells, 0, 1)
    is_apart = not usual and _overlap(cells, 1, 2) < 0.2 and counts[1] <= min(counts[0], counts[2], len(sample) - 1)
    if is_apart and not _has_numbers(cells, 1) and (_overlap(cells, 0, 2) > 0.2 or not _has_numbers(cells, 2)):
        raise ValueError(
            f"Its second column ({cells.first[1]!r}) seems to name a relation between the first and the third. Pass "
            f"{option('source', 1)}, {option('target', 3)} and {option('weight', False)}, or name other columns."
        )
    if counts[0] == len(sample) and usual and not _has_numbers(cells, 2) and _overlap(cells, 0, 2):
        raise ValueError(
            f"Its third column ({third!r}) holds nodes too. If each line is a node and its neighbours, pass "
            f"{option('format', 'adjlist')}; if not, pass {option('source')} and {option('target')}."
        )
    # A weight often equals its edge's target by chance, where a node seldom meets itself.
    is_loopless = 10 * pc.sum(pc.equal(*sample.columns[1:3])).as_py() < len(sample)
    later = _overlap(cells, 1, 2) if is_loopless and counts[0] > 1 + bool(usual) else 0
    is_counter = len(sample) > max(4, counts[1]) and is_numbering(sample.columns[0].to_pylist())
    if later > max(2 * usual, 0.2) or (later > 0.8 and counts[2] > 20) or (is_counter and later >= 0.5):
        fourth = len(cells.columns) > 3 and _has_numbers(cells, 3)
        weights = f"{option('weight', 4)} if that column holds weights, or else " if fourth else ""
        raise ValueError(
            f"Its second and third columns hold the same ids, so the first ({cells.first[0]}) may be a time or a row "
            f"number. Pass {option('source', 2)}, {option('target', 3)} and {weights}{option('weight', False)}; or "
            "name other columns."
        )


def _unnamed_ends(cells: Cells, names: Row | None, weight: int | None) -> tuple[int, int]:
    """Return the first two columns, if no others could be the ends."""
    if names is None and len(cells.columns) > 2:
        _check_first_two(cells)
    if names is None and len(cells.columns) <= 4:
        return 0, 1
    if names and lists_neighbours(names):
        raise ValueError(
            f"Its columns ({listing(names, 4)}) seem to hold a node and its neighbours. If so, pass "
            f"{option('format', 'adjlist')} and {option('header', True)}; if not, {option('source')} and "
            f"{option('target')}."
        )
    free = [position for position, name in enumerate(names or ()) if name and position != weight]
    if len(free) == 2:
        return free[0], free[1]
    ids = [set(cells.columns[position][:10_000].to_pylist()) for position in free[:10]]
    if len(free) > 2:
        shared = [len(ids[0] & ids[1]), *(len(other & (ids[0] | ids[1])) for other in ids[2:])]
        if shared[0] and not any(shared[1:]):
            return free[0], free[1]
    raise ValueError(
        f"It is not clear which of its columns ({listing(names or cells.first)}) are the two ends of an edge. "
        f"Pass {option('source')} and {option('target')}. A matrix needs as many rows as columns."
    )
