"""From a path to text: unpacking, decoding, and errors that name the file."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from typing import IO, TypeAlias

from ..core.errors import listing, option
from ..core.limits import require_memory

FilePath: TypeAlias = str | os.PathLike[str]

#: The most that a file may hold once unpacked.
MAX_BYTES = 2 * 10**9
_PACKERS = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_NOT_READ = {
    "an .xls or .ods workbook": rb"(?s)\xd0\xcf\x11\xe0|PK.{28}mimetype",
    "in R's own format": rb"RD[XA]\d\n|X\n\0\0",
    "a MATLAB, HDF5, NumPy or pickle file": rb"MATLAB \d\.0 MAT|\x89HDF|\x93NUMPY|\x80[\x02-\x05]",
    "a tar, 7z, RAR or Zstandard archive": rb"(?s).{257}ustar[\0 ]|7z\xbc|Rar!\x1a|\x28\xb5\x2f\xfd",
    "JSON": rb'\s*(\{\s*"|\[\s*(\{|\[\s*[-\d"]))',
    "a Git LFS pointer": rb"version https://git-lfs",
}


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
    except Exception as error:  # Parsers and unpackers raise errors of every type on damaged files.
        raise FileError(f"{path}: It is damaged or in another format ({type(error).__name__}: {error}).") from error


def check_size(size: int, memory_per_byte: int = 6) -> None:
    """Refuse content that is past the size limit, or whose parsing would not fit in memory."""
    if size > MAX_BYTES:
        raise ValueError(f"Unpacked, it is larger than the limit of {MAX_BYTES / 1e9:g} GB. Read a part of it.")
    require_memory(size * memory_per_byte, f"Reading {size / 1e6:,.0f} MB of it", "Read a part of it.")


def read_bytes(path: FilePath) -> bytes:
    """Return a file's content, unpacked if it is gzip, bzip2, xz, or a zip archive of one file."""
    check_size(size := os.path.getsize(path))
    with open(path, "rb") as stream:
        data = stream.read() if size else _drain(stream)
    for magic, packer in _PACKERS.items():
        data = _drain(packer.open(io.BytesIO(data))) if data.startswith(magic) else data
    if kind := next((name for name, signature in _NOT_READ.items() if re.match(signature, data)), None):
        raise ValueError(f"It is {kind}, which is not read. Unpack it, or export the data as CSV.")
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1 and "xl/workbook.xml" not in names:
            raise ValueError(f"This archive holds {len(names)} files ({listing(names)}). Unpack the one to read.")
        return _drain(archive.open(names[0])) if len(names) == 1 else data
    return data


def _drain(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while content.write(stream.read(2**24)):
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
    # In Windows-1252, the words of other scripts come out as runs of accented letters.
    is_wrong = len(decoded.tried_encodings) > 1 if encoding else used[:3] != "utf" and re.search("[¡-ÿ]{3}", text)
    if is_wrong or "\0" in text or decoded.contains_replacement_characters:
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ValueError(f"It is not text in {expected}. Name its encoding with {option('encoding')}.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return unicodedata.normalize("NFC", text).removeprefix("\ufeff"), used
