"""Raw model states, stored in blocks that kernels write into and decoded only when someone reads them."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..core.limits import require_memory
from ..core.types import Array, IntArray, Label, Saved

if TYPE_CHECKING:
    import xarray as xr


class StateReader(Protocol):
    """Says what a model's raw state means. It never changes: a model makes a new one when that meaning does.

    Each method takes states stacked along a first axis, one a record. A checkpoint stores its constructor's arguments,
    which are its attributes.
    """

    @property
    def nodes(self) -> Sequence[Label]:
        """The labels of the agents, in the order that the other methods give them."""

    def model_vars(self, states: Array) -> dict[str, Array]:
        """Return the columns of the model dataframe, each of shape (records,)."""

    def agent_vars(self, states: Array) -> dict[str, Array]:
        """Return the columns of the agent dataframe, each of shape (records, agents)."""

    def to_xarray(self, states: Array) -> "xr.Dataset":
        """Return a Dataset over ``step`` and ``agent``, with every coordinate but ``step``."""


@dataclasses.dataclass
class Block:
    """Consecutive records that share a reader, with room for more after the first ``used``."""

    reader: StateReader
    agent_ids: IntArray
    steps: IntArray
    states: Array
    used: int = 0

    def part(self, start: int, stop: int) -> "Block":
        """Return a view of some of the records."""
        return Block(self.reader, self.agent_ids, self.steps[start:stop], self.states[start:stop], stop - start)

    def __reduce__(self) -> tuple[object, ...]:
        return Block, (self.reader, self.agent_ids, self.steps[: self.used], self.states[: self.used], self.used)


class History:
    """Every collected state of one model, in order of step."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def last_step(self) -> int | None:
        """The step of the newest record."""
        return next((int(block.steps[block.used - 1]) for block in reversed(self._blocks) if block.used), None)

    def reserve(self, records: int, state: Array, reader: StateReader, agent_ids: IntArray) -> Array:
        """Return room for this many states, which become records once they are passed to ``commit``."""
        block = self._blocks[-1] if self._blocks else None
        continues = block is not None and block.reader is reader and block.states.shape[1:] == state.shape
        if block is None or not continues or block.used + records > len(block.steps):
            # Single steps get blocks that double, up to 16 MB, so that they need not allocate each time.
            spare = min(2 * block.used, math.ceil(2**24 / max(state.nbytes, 1))) if block and continues else 1
            size = max(records, spare)
            check_history(size, state)
            block = Block(reader, agent_ids, np.empty(size, np.int64), np.empty((size, *state.shape), state.dtype))
            self._blocks.append(block)
        return block.states[block.used : block.used + records]

    def commit(self, steps: range) -> None:
        """Keep the states just written, as the records of these steps."""
        block = self._blocks[-1]
        block.steps[block.used : block.used + len(steps)] = np.arange(steps.start, steps.stop, steps.step)
        block.used, self._count = block.used + len(steps), self._count + len(steps)

    def drop_last(self) -> None:
        """Forget the newest record."""
        next(block for block in reversed(self._blocks) if block.used).used -= 1
        self._count -= 1

    def blocks(self, start: int = 0, stop: int | None = None) -> list[Block]:
        """Return views of the records from position ``start`` up to ``stop``."""
        stop = self._count if stop is None else stop
        parts, end = [], self._count
        for block in reversed(self._blocks):
            first = end - block.used
            if max(start, first) < min(stop, end):
                parts.append(block.part(max(start, first) - first, min(stop, end) - first))
            if (end := first) <= start:
                break
        return parts[::-1]

    def newest_first(self) -> Iterator[Block]:
        """Return the blocks themselves, whose readers may be replaced by others that read them alike."""
        return reversed(self._blocks)

    def save(self) -> list[Saved]:
        """Return the records as plain data."""
        return [vars(block) | {"reader": vars(block.reader)} for block in self.blocks()]

    def restore(self, saved: list[Saved], reader: Callable[..., StateReader]) -> None:
        """Take saved records, given their readers' class."""
        self._blocks = [dataclasses.replace(Block(**block), reader=reader(**block["reader"])) for block in saved]
        self._count = sum(block.used for block in self._blocks)


def check_history(records: int, state: Array) -> None:
    """Refuse a number of records that would not fit in memory."""
    require_memory(
        records * (state.nbytes + 8),
        f"A history of {records:,} steps",
        "Raise collect_every to keep fewer steps, or pass collect_every=None to keep none.",
    )
