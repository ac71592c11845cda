"""A study's folder: a manifest, and a Parquet file for each batch of runs. docs/studies.md describes the format."""

import collections
import contextlib
import json
import logging
import platform
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.errors import counted
from ..core.output import atomic_path
from ..scenarios.families.gauge import digest
from ..scenarios.families.signatures import Signature
from . import run_files

FORMAT = 2
PACKAGES = ("mesa-sociallearn", "mesa", "numba", "numpy", "scipy", "pyarrow")

_RUN_FILE = re.compile(r"([0-9a-f]{16})-(\d+)-(\d+)\.parquet")
# What atomic_path leaves behind when its process is killed.
_DRAFT = re.compile(r"\.[0-9a-f]{8}\..+\.(parquet|json|csv|png)")
_LOCK = ".lock"
_KEYS = ("name", "study", "replicates", "points", "design", "earlier_points", "inputs", "versions", "format_1")


class RunFile(NamedTuple):
    """A file that holds a point's replicates from ``first`` up to ``stop``."""

    first: int
    stop: int
    path: Path


def package_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


class Store:
    """Reads and writes one folder. A run is done exactly when a sound file holds it, so there is no log to repair."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs = folder / "runs"
        self._path = folder / "manifest.json"
        self._damaged: list[RunFile] = []
        self._earlier_manifest: bytes | None = None
        #: The files written since the folder was claimed, in order, each with its point's key.
        self.written: list[tuple[str, RunFile]] = []
        #: The versions that had written here before the folder was claimed.
        self.earlier_versions: list[dict[str, str]] = []

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The manifest, in the newest format. Raises an error if this is no folder of results that can be read."""
        manifest, is_sound = self._read_manifest()
        if not is_sound:
            raise ValueError(f"The points in {self._path} are damaged. Run the study again to mend them.")
        return manifest

    def _read_manifest(self) -> tuple[dict[str, Any], bool]:
        """Return the manifest, and whether its points match their checksum."""
        if not self._path.is_file():
            raise ValueError(f"{self.folder} holds no study: it has no manifest.json.")
        try:
            stored = dict(json.loads(self._path.read_bytes()))
            if stored["format"] > FORMAT:
                raise NotImplementedError
            if stored["format"] == 1:
                stored = self._from_format_1(stored)
            return {key: stored[key] for key in _KEYS}, stored["checksum"] == _points_checksum(stored)
        except NotImplementedError:
            raise ValueError(
                f"{self.folder} is in a newer format than this version reads. Upgrade the package."
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"{self._path} is damaged, or is not a study's. Use another folder.") from None

    def _from_format_1(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """Format 1 had checksums of users' code, and none of its files. Those stay as they are, and are listed."""
        study = manifest["study"]
        study["scenario"].pop("factory", None)
        if study["measures"]:
            study["measures"] = {name: how if how == "named" else "function" for name, how in study["measures"].items()}
        files: dict[str, object] = {file.path.name: {} for files in self.files.values() for file in files}
        manifest |= {"design": None, "earlier_points": {}, "format_1": {"files": files, "unchecked": list(self.files)}}
        return manifest | {"checksum": _points_checksum(manifest)}

    @contextlib.contextmanager
    def claim(self, manifest: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for a study, unless it holds anything else or another process is writing to it.

        Nothing in it changes until ``begin``.
        """
        import filelock

        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"{self.folder} is a file. Name a folder for the results.")
        if self.folder.exists() and not self._path.exists() and any(name[0] != "." for name in _names(self.folder)):
            raise ValueError(f"{self.folder} holds other files and no study. Name a new or empty folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / _LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"Another process is running a study in {self.folder}. Wait for it to end.") from None
        try:
            self.manifest = manifest | {"earlier_points": {}, "format_1": {"files": {}, "unchecked": []}}
            if self._path.exists():
                earlier, is_sound = self._read_manifest()
                if self.files:
                    self._earlier_manifest = self._path.read_bytes()
                    self._continue_from(earlier if is_sound else earlier | {"points": {}, "earlier_points": {}})
            yield
        finally:
            lock.release()

    def _continue_from(self, earlier: Mapping[str, Any]) -> None:
        manifest, known = self.manifest, earlier["earlier_points"] | earlier["points"]
        changes = [
            *_differences(earlier["study"], manifest["study"]),
            *(
                f"the file {name} has changed"
                for name, checksum in manifest["inputs"].items()
                if earlier["inputs"].get(name, checksum) != checksum
            ),
        ]
        # A key leaves out the values that are defaults, so with other defaults it names another point.
        for key, point in manifest["points"].items() if not changes else ():
            if key in self.files:
                changes += [f"the default of {change}" for change in _differences(known.get(key, point), point)]
        if changes:
            raise ValueError(
                f"{self.folder} holds a different study: {'; '.join(changes[:3])}. "
                "Only values and replicates can be added to it. Name another folder."
            )
        self.earlier_versions = earlier["versions"]
        manifest |= {
            "earlier_points": {key: known[key] for key in known if key in self.files and key not in manifest["points"]},
            "inputs": earlier["inputs"] | manifest["inputs"],
            "versions": _distinct([*earlier["versions"], *manifest["versions"]]),
            "format_1": earlier["format_1"],
        }
        for files in self.files.values():
            for file in list(files):
                if self._sound_content(file) is None:
                    files.remove(file)
                    self._damaged.append(file)

    def begin(self) -> None:
        """Write the manifest, and delete what is damaged or was never finished."""
        if self._damaged:
            count, example = counted(len(self._damaged), "damaged file"), self._damaged[0].path
            logging.getLogger(__name__).warning(f"Found {count}, such as {example}. Those runs are computed again.")
        for file in self._damaged:
            file.path.unlink()
            self.manifest["format_1"]["files"].pop(file.path.name, None)
        self._write_manifest()
        self._runs.mkdir(exist_ok=True)
        for folder in (self.folder, self._runs):
            for name in filter(_DRAFT.fullmatch, _names(folder)):
                (folder / name).unlink()

    def _write_manifest(self) -> None:
        stored = {"format": FORMAT, **self.manifest, "checksum": _points_checksum(self.manifest)}
        with atomic_path(self._path) as draft:
            draft.write_text(json.dumps(stored, indent=1) + "\n")

    def record_versions(self, versions: list[dict[str, str]]) -> None:
        """Note sets of package versions that are about to have runs stored."""
        if any(entry not in self.manifest["versions"] for entry in versions):
            self.manifest["versions"] = _distinct([*self.manifest["versions"], *versions])
            self._write_manifest()

    @property
    def unchecked(self) -> set[str]:
        """The keys of the points whose runs date from format 1, and have not been reproduced since."""
        return set(self.manifest["format_1"]["unchecked"])

    def vouch_for(self, keys: Iterable[str], signatures: Mapping[RunFile, Sequence[Signature]]) -> None:
        """Note that these points' runs have been reproduced, and the signatures that files of format 1 lacked."""
        old = self.manifest["format_1"]
        old["unchecked"] = sorted(key for key in self.unchecked.difference(keys) if self.files.get(key))
        for file, found in signatures.items():
            if file.path.name in old["files"]:
                old["files"][file.path.name].setdefault("signatures", found)

    @cached_property
    def files(self) -> dict[str, list[RunFile]]:
        """Each point's files, by its key."""
        files = collections.defaultdict(list)
        for match in filter(None, map(_RUN_FILE.fullmatch, _names(self._runs))):
            files[match[1]].append(RunFile(int(match[2]), int(match[3]), self._runs / match[0]))
        return {key: sorted(found) for key, found in files.items()}

    def missing(self, key: str, replicates: int) -> list[range]:
        """Return the replicates of a point that no file holds."""
        gaps, reached = [], 0
        for file in sorted(self.files.get(key, ())):
            gaps.append(range(reached, min(file.first, replicates)))
            reached = max(reached, file.stop)
        return [gap for gap in (*gaps, range(reached, replicates)) if gap]

    def write(self, key: str, replicates: range, table: pa.Table, signatures: Sequence[Signature]) -> None:
        """Store some consecutive replicates of a point, with the signatures of the first few."""
        path = self._runs / f"{key}-{replicates.start}-{replicates.stop}.parquet"
        run_files.write_runs(path, table, signatures)
        self.files.setdefault(key, []).append(file := RunFile(replicates.start, replicates.stop, path))
        self.written.append((key, file))

    def withdraw(self) -> Path:
        """Take the runs written since the folder was claimed out of the study, and return the folder they are in."""
        aside = Path(tempfile.mkdtemp(prefix="set-aside-", dir=self.folder))
        for key, file in self.written:
            file.path.rename(aside / file.path.name)
            self.files[key].remove(file)
        if self._earlier_manifest:
            with atomic_path(self._path) as draft:
                draft.write_bytes(self._earlier_manifest)
        return aside

    def read(self, key: str, replicates: range) -> Iterator[pa.Table]:
        """Yield those of a point's replicates that are stored, in order."""
        reached = replicates.start
        for file in sorted(self.files.get(key, ())):
            if wanted := range(max(file.first, reached), min(file.stop, replicates.stop)):
                table = run_files.parse_table(self._content(file))
                yield table if len(wanted) == file.stop - file.first else runs_of(table, wanted)
                reached = wanted.stop

    def open(self, file: RunFile) -> tuple[pa.Table, list[Signature]]:
        """Return a file's table, and the signatures of its first runs."""
        content, old = self._content(file), self.manifest["format_1"]["files"].get(file.path.name, {})
        return run_files.parse_table(content), run_files.parse_signatures(content) or old.get("signatures", [])

    def _content(self, file: RunFile) -> bytes:
        if (content := self._sound_content(file)) is None:
            raise ValueError(f"{file.path} is damaged. Run the study again, which computes those runs anew.")
        return content

    def _sound_content(self, file: RunFile) -> bytes | None:
        name, content = file.path.name, file.path.read_bytes()
        if run_files.is_sealed(name, content):
            return content
        if (entry := self.manifest["format_1"]["files"].get(name)) is None:
            return None
        if "checksum" not in entry:
            try:
                table = run_files.parse_table(content)
                table.validate(full=True)
                expected = np.arange(file.first, file.stop).repeat(len(table) // (file.stop - file.first))
                if not len(table) or not np.array_equal(table["replicate"], expected):
                    return None
            except (pa.ArrowException, OSError, KeyError, ValueError):
                return None
        return content if entry.setdefault("checksum", found := run_files.crc(name, content)) == found else None


def runs_of(table: pa.Table, replicates: range) -> pa.Table:
    """Return the rows of a table that belong to these replicates."""
    start, stop = table["replicate"].to_numpy().searchsorted([replicates.start, replicates.stop])
    return table.slice(start, stop - start)


def _points_checksum(manifest: Mapping[str, Any]) -> str:
    return digest([list(manifest["points"].items()), *map(manifest.get, ("earlier_points", "replicates", "design"))])


def _distinct(versions: list[dict[str, str]]) -> list[dict[str, str]]:
    return [entry for place, entry in enumerate(versions) if entry not in versions[:place]]


def _names(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir()] if folder.is_dir() else []


def _differences(earlier: object, now: object, key: str = "") -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(now, dict):
        for name in earlier | now:
            yield from _differences(earlier.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif earlier != now:
        was, new = ("not given" if value is None else f"{value!r:.60}" for value in (earlier, now))
        yield f"{key} was {was} and is now {new}"
