"""One batch of runs as a Parquet file, whose footer holds a checksum of the whole file and the runs' signatures."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from ..core.output import atomic_path
from ..scenarios.families.signatures import Signature

_MARK, _BLANK = b"sociallearn-crc32:", b"--------"


def crc(name: str, *parts: bytes) -> str:
    """Return a checksum of a file's content, and of its name, which says whose runs these are."""
    value = zlib.crc32(name.encode())
    for part in parts:
        value = zlib.crc32(part, value)
    return f"{value:08x}"


def _around_checksum(content: bytes) -> tuple[bytes, bytes, bytes]:
    head, mark, rest = content.rpartition(_MARK)
    return head + mark, rest[: len(_BLANK)], rest[len(_BLANK) :]


def write_runs(path: Path, table: pa.Table, signatures: Sequence[Signature]) -> None:
    """Write a file whole, or not at all."""
    with parquet.ParquetWriter(stream := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"signatures": json.dumps(signatures), "checksum": _MARK + _BLANK})
    head, _, tail = _around_checksum(stream.getvalue().to_pybytes())
    with atomic_path(path) as draft:
        draft.write_bytes(head + crc(path.name, head, tail).encode() + tail)


def is_sealed(name: str, content: bytes) -> bool:
    """Return whether a file matches the checksum that it holds."""
    head, stated, tail = _around_checksum(content)
    return stated == crc(name, head, tail).encode()


def parse_table(content: bytes) -> pa.Table:
    """Return a file's runs."""
    with parquet.ParquetFile(pa.BufferReader(content)) as file:
        return file.read(use_threads=False).replace_schema_metadata()


def parse_signatures(content: bytes) -> list[Signature]:
    """Return the signatures of a file's first runs."""
    return list(json.loads((parquet.read_metadata(pa.BufferReader(content)).metadata or {}).get(b"signatures", b"[]")))
