"""Writing files whole or not at all, and never over an input."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of the inputs."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
        raise ValueError(f"Cannot write {path}: {cause}.")
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of this command, so it cannot be the output. Choose another name.")


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path with the same ending, which replaces ``path`` only if the block finishes."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        # Replacing /dev/null or a pipe would destroy it.
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write a DataFrame without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text))
    with atomic_path(path) as draft:
        safe.to_csv(draft, index=False)
