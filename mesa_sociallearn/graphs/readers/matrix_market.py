"""Matrix Market files, whose nodes count from 1."""

import io
import re

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...core.limits import require_memory
from ...tables.cells import matches
from .records import Records, check_declared_nodes

_HEADER = re.compile(
    r"\s*%+MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+"
    r"(general|symmetric|skew-symmetric)[ \t]*\n(?:[ \t]*(?:%.*)?\n)*+(?P<sizes>.*)\n",
    re.IGNORECASE,
)
_REAL = r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def read_matrix_market(text: str) -> Records:
    """Return the entries of a square Matrix Market matrix."""
    from scipy.io import mmread

    if not (header := _HEADER.match(text)):
        raise ValueError(
            "A Matrix Market graph starts with a line like '%%MatrixMarket matrix coordinate real general', and "
            "then has its sizes. Complex and Hermitian matrices are not graphs."
        )
    layout, field, symmetry = (word.lower() for word in header.groups()[:3])
    sizes, lines_above = header["sizes"].split(), header[0].count("\n")
    meanings = ["rows", "columns", "entries"][: 2 + (layout == "coordinate")]
    if len(sizes) != len(meanings) or not all(map(str.isdecimal, sizes)):
        raise ValueError(
            f"Line {lines_above} ({header['sizes'][:60]!r}) should give the sizes: {', '.join(meanings)}. "
            "If a comment holds them, remove its %."
        )
    size, columns = int(sizes[0]), int(sizes[1])
    if size != columns:
        raise ValueError(f"A graph's matrix must be square, but it declares {size:,} rows and {columns:,} columns.")
    check_declared_nodes(size)
    body = text[header.end() :]
    # SciPy takes neither a comment among the entries nor a plus sign.
    body = re.sub(r"%.*|\+(?<![eE]\+)(?=[\d.])", "", body) if "%" in body or "+" in body else body
    entries = int(sizes[2]) if layout == "coordinate" else size * (size - 1) // 2
    if entries > len(body):
        raise ValueError(f"It declares {entries:,} entries, more than it holds. It may have been cut short.")
    require_memory(32 * entries, "Its entries", "Read a part of it.")
    fields = [r"\d+", r"\d+"] * (layout == "coordinate") + [_REAL] * (field != "pattern")
    _check_entries(body, r"[ \t]+".join(fields), lines_above)
    # As "general", an entry given in both triangles is not doubled; as "real", 1.5 is not cut to 1.
    kind = "general" if layout == "coordinate" and symmetry == "symmetric" else symmetry
    banner = f"%%MatrixMarket matrix {layout} {'pattern' if field == 'pattern' else 'real'} {kind}"
    above = "%\n" * (lines_above - 2) + " ".join(sizes)
    matrix = sparse.coo_array(mmread(io.BytesIO(f"{banner}\n{above}\n{body}".encode()), spmatrix=False))
    notes = (f"Matrix Market, {field} {symmetry}; u is the row",)
    weights = np.asarray(matrix.data, dtype=np.float64)
    return Records(range(1, size + 1), matrix.row, matrix.col, weights, notes, symmetry == "symmetric")


def _check_entries(body: str, entry: str, lines_above: int) -> None:
    """Refuse what SciPy would read only the start of, such as the weight 1,5."""
    line = rf"[ \t]*({entry}[ \t]*)?"
    if not matches(pa.array([body]), rf"^({line}\n)*$")[0]:
        lines = pa.array(body.split("\n"))
        faulty = int(matches(lines, rf"^{line}$").argmin())
        raise ValueError(
            f"Line {lines_above + faulty + 1} ({lines[faulty].as_py().rstrip()[:60]!r}) is not an entry of the "
            "kind that the first line declares."
        )
