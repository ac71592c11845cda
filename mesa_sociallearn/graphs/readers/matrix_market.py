"""Matrix Market files, whose nodes count from 1."""

import io
import re

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...core.limits import require_memory
from ...tables.lines import matches, split_lines
from .records import Records, check_declared_nodes

_HEADER = re.compile(
    r"\s*%+MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+"
    r"(general|symmetric|skew-symmetric)\s*\n(?:%.*\n|[ \t]*\n)*[ \t]*(\d+)[ \t]+(\d+)(?:[ \t]+(\d+))?[ \t]*(?:\n|$)",
    re.IGNORECASE,
)
_REAL = r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def read_matrix_market(text: str) -> Records:
    """Return the entries of a square Matrix Market matrix."""
    from scipy.io import mmread

    if not (header := _HEADER.match(text)):
        raise ValueError(
            "A Matrix Market graph starts with a line like '%%MatrixMarket matrix coordinate real general' and a "
            "line of sizes. Complex and Hermitian matrices are not graphs."
        )
    layout, field, symmetry = (word.lower() for word in header.groups()[:3])
    size, columns = int(header[4]), int(header[5])
    if size != columns:
        raise ValueError(f"A graph's matrix must be square, but it declares {size:,} rows and {columns:,} columns.")
    check_declared_nodes(size)
    body = text[header.end() :] + "\n"
    entries = int(header[6] or 0) if layout == "coordinate" else size * (size - 1) // 2
    if entries > len(body):
        raise ValueError(f"It declares {entries:,} entries, more than it holds. It may have been cut short.")
    require_memory(32 * entries, "Its entries", "Read a part of it.")
    fields = [r"\d+", r"\d+"] * (layout == "coordinate") + [_REAL] * (field != "pattern")
    _check_entries(body, r"[ \t]+".join(fields), header[0].count("\n"))
    # As "general", an entry given in both triangles is not doubled; as "real", 1.5 is not cut to 1.
    kind = "general" if layout == "coordinate" and symmetry == "symmetric" else symmetry
    banner = f"%%MatrixMarket matrix {layout} {'pattern' if field == 'pattern' else 'real'} {kind}"
    sizes = " ".join(filter(None, header.groups()[3:]))
    padding = "%\n" * (header[0].count("\n") - 2)
    matrix = sparse.coo_array(mmread(io.BytesIO(f"{banner}\n{padding}{sizes}\n{body}".encode()), spmatrix=False))
    notes = (f"Matrix Market, {field} {symmetry}; u is the row",)
    weights = np.asarray(matrix.data, dtype=np.float64)
    return Records(range(1, size + 1), matrix.row, matrix.col, weights, notes, symmetry == "symmetric")


def _check_entries(body: str, entry: str, lines_above: int) -> None:
    """Refuse what SciPy would read only the start of, such as the weight 1,5."""
    line = rf"[ \t]*({entry}[ \t]*)?"
    if not matches(pa.array([body]), rf"^({line}\n)*$")[0]:
        lines = split_lines(body)
        faulty = int(matches(lines, rf"^{line}\n$").argmin())
        raise ValueError(
            f"Line {lines_above + faulty + 1} ({lines[faulty].as_py().rstrip()[:60]!r}) is not an entry of the "
            "kind that the first line declares."
        )
