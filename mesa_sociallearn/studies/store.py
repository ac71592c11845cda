"""A study's folder: a manifest, and a Parquet file for each batch of runs. docs/studies.md describes the format."""

import collections
import contextlib
import hashlib
import json
import platform
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import parquet

from ..core.output import atomic_path

FORMAT = 1
PACKAGES = ("mesa-sociallearn", "mesa", "numba", "numpy", "scipy", "pyarrow")

_RUN_FILE = re.compile(r"([0-9a-f]{16})-(\d+)-(\d+)\.parquet")
# What atomic_path leaves behind when its process is killed.
_DRAFT = re.compile(r"\.[0-9a-f]{8}\..+\.(parquet|json|csv|png)")
_LOCK = ".lock"


class RunFile(NamedTuple):
    """A file that holds a point's replicates from ``first`` up to ``stop``."""

    first: int
    stop: int
    path: Path


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def package_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


class Store:
    """Reads and writes one folder. A run is done exactly when a whole file holds it, so there is no log to repair."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs = folder / "runs"
        self._manifest = folder / "manifest.json"

    def manifest(self) -> dict[str, Any]:
        """Return the manifest, or raise an error if this is not a folder of results that this version can read."""
        if not self._manifest.is_file():
            raise ValueError(f"{self.folder} holds no study: it has no manifest.json.")
        try:
            manifest = dict(json.loads(self._manifest.read_bytes()))
            if manifest["format"] > FORMAT:
                raise NotImplementedError
            return {
                key: manifest[key] for key in ("format", "name", "study", "replicates", "points", "inputs", "versions")
            }
        except NotImplementedError:
            raise ValueError(
                f"{self.folder} is in a newer format than this version reads. Upgrade the package."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{self._manifest} is damaged, or is not a study's. Use another folder.") from None

    @contextlib.contextmanager
    def claim(self, manifest: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for a study, unless it holds anything else or another process is writing to it."""
        import filelock

        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"{self.folder} is a file. Name a folder for the results.")
        if self.folder.exists() and not self._manifest.exists() and any(name[0] != "." for name in _names(self.folder)):
            raise ValueError(f"{self.folder} holds other files and no study. Name a new or empty folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / _LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"Another process is running a study in {self.folder}. Wait for it to end.") from None
        try:
            if self._manifest.exists():
                earlier = self.manifest()
                if any(map(_RUN_FILE.fullmatch, _names(self._runs))):
                    self._require_same_study(earlier, manifest)
                    manifest = manifest | {"inputs": earlier["inputs"] | manifest["inputs"]}
                    manifest["versions"] = earlier["versions"] + [
                        entry for entry in manifest["versions"] if entry not in earlier["versions"]
                    ]
            with atomic_path(self._manifest) as draft:
                draft.write_text(json.dumps({"format": FORMAT} | manifest, indent=1) + "\n")
            self._runs.mkdir(exist_ok=True)
            self._clear_unfinished_files()
            yield
        finally:
            lock.release()

    def _require_same_study(self, earlier: Mapping[str, Any], manifest: Mapping[str, Any]) -> None:
        changes = [
            *_differences(earlier["study"], manifest["study"]),
            *(
                f"the file {name} has changed"
                for name, digest in manifest["inputs"].items()
                if earlier["inputs"].get(name, digest) != digest
            ),
        ]
        if (made_by := earlier["versions"][0][PACKAGES[0]]) != manifest["versions"][0][PACKAGES[0]]:
            changes.append(f"it was made by version {made_by} of this package")
        if changes:
            raise ValueError(
                f"{self.folder} holds a different study: {'; '.join(changes[:3])}. "
                "Only values and replicates can be added to it. Name another folder."
            )

    def _clear_unfinished_files(self) -> None:
        for folder in (self.folder, self._runs):
            for name in filter(_DRAFT.fullmatch, _names(folder)):
                (folder / name).unlink()
        for name in filter(_RUN_FILE.fullmatch, _names(self._runs)):
            try:
                parquet.read_metadata(self._runs / name)
            except pa.ArrowInvalid:
                # A power cut or a broken copy can leave a file short; its runs are computed again.
                (self._runs / name).unlink()

    @cached_property
    def _files(self) -> dict[str, list[RunFile]]:
        """Each point's files, by its key."""
        files = collections.defaultdict(list)
        for match in filter(None, map(_RUN_FILE.fullmatch, _names(self._runs))):
            files[match[1]].append(RunFile(int(match[2]), int(match[3]), self._runs / match[0]))
        return files

    def missing(self, key: str, replicates: int) -> list[range]:
        """Return the replicates of a point that no file holds."""
        gaps, reached = [], 0
        for file in sorted(self._files[key]):
            gaps.append(range(reached, min(file.first, replicates)))
            reached = max(reached, file.stop)
        return [gap for gap in (*gaps, range(reached, replicates)) if gap]

    def write(self, key: str, replicates: range, table: pa.Table) -> None:
        """Store some consecutive replicates of a point."""
        path = self._runs / f"{key}-{replicates.start}-{replicates.stop}.parquet"
        with atomic_path(path) as draft:
            parquet.write_table(table, draft)
        self._files[key].append(RunFile(replicates.start, replicates.stop, path))

    def read(self, key: str, replicates: int) -> Iterator[tuple[int, pa.Table]]:
        """Yield a point's first replicates in order, as Arrow tables, each with the number of rows that one run has."""
        reached = 0
        for first, stop, path in sorted(self._files[key]):
            if (start := max(first, reached)) < (end := min(stop, replicates)):
                try:
                    with parquet.ParquetFile(path) as file:
                        table = file.read(use_threads=False)
                except (pa.ArrowInvalid, OSError) as error:
                    raise ValueError(f"{path} is damaged ({error}). Delete it and run the study again.") from None
                rows = len(table) // (stop - first)
                yield rows, table.slice((start - first) * rows, (end - start) * rows)
                reached = end


def _names(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir()] if folder.is_dir() else []


def _differences(earlier: object, now: object, key: str = "") -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(now, dict):
        for name in earlier | now:
            yield from _differences(earlier.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif earlier != now:
        if key.endswith("checksum"):
            yield f"the code of {key.removesuffix('.checksum')} has changed"
        else:
            was, new = ("not given" if value is None else f"{value!r:.60}" for value in (earlier, now))
            yield f"{key} was {was} and is now {new}"
