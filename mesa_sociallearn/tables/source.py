"""From a path to text: unpacking, decoding, and errors that name the file."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, TypeAlias

from ..core.errors import listing, option
from ..core.limits import require_memory

FilePath: TypeAlias = str | os.PathLike[str]

#: The most that a file may hold once unpacked.
MAX_BYTES = 2 * 10**9
_MEMORY_PER_BYTE = 6
_CHUNK = 2**24
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ZIP = b"PK\x03\x04"


class FileError(ValueError):
    """A file that cannot be read as it is. The message starts with its name."""


@contextlib.contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Turn any failure inside the block into a ``ValueError`` that names the file."""
    try:
        yield
    except FileError:
        raise
    except MemoryError as error:
        raise FileError(f"{path}: It does not fit in the free memory.") from error
    except (ValueError, OSError) as error:
        raise FileError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    except Exception as error:
        # Parsers and unpackers raise errors of every type on damaged files.
        raise FileError(f"{path}: It is damaged or in another format ({type(error).__name__}: {error}).") from error


def check_size(size: int, memory_per_byte: int = _MEMORY_PER_BYTE) -> None:
    """Refuse content that is past the size limit, or whose parsing would not fit in memory."""
    if size > MAX_BYTES:
        raise ValueError(f"Unpacked, it is larger than the limit of {MAX_BYTES / 1e9:g} GB. Read a part of it.")
    require_memory(size * memory_per_byte, f"Reading {size / 1e6:,.0f} MB of it", "Read a part of it.")


def is_workbook(data: bytes) -> bool:
    """Return whether these bytes are an .xlsx workbook."""
    return data.startswith(_ZIP) and "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist()


def read_bytes(path: FilePath) -> bytes:
    """Return a file's content, unpacked if it is gzip, bzip2, xz, or a zip archive of one file."""
    check_size(os.path.getsize(path))
    with open(path, "rb") as stream:
        data = _drain(stream)
    for magic, unpack in _UNPACKERS.items():
        if data.startswith(magic):
            data = _drain(unpack(io.BytesIO(data)))
    if data[257:262] == b"ustar":
        raise ValueError("This is a tar archive. Unpack the file to read.")
    if data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(sum(member.file_size for member in archive.infolist()))
        if not is_workbook(data):
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise ValueError(f"This archive holds {len(names)} files ({listing(names)}). Unpack the one to read.")
            data = _drain(archive.open(names[0]))
    return data


def _drain(stream: IO[bytes] | io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    while content.write(stream.read(_CHUNK)):
        check_size(content.tell())
    return content.getvalue()


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Return the text, with composed accents and Unix line ends, and the name of its encoding."""
    from bs4.dammit import UnicodeDammit

    if not data:
        raise ValueError("It is empty.")
    # The caller's encoding, a byte-order mark, UTF-8, Windows-1252. Guessing among more garbles short files.
    decoded = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text or decoded.contains_replacement_characters or (encoding and len(decoded.tried_encodings) > 1):
        raise ValueError(
            f"It is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name its encoding with "
            f"{option('encoding')}, or save it as CSV or .xlsx."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text).removeprefix("\ufeff"), used


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """Return a text file's content, however it was packed and encoded."""
    with naming(path):
        return decode(read_bytes(path), encoding)[0]
