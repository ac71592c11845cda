"""Many Markov chains, run in blocks across threads. Chain i depends on the key and on i alone."""

import functools

import numpy as np

from ...core.compiled import kernel
from ...core.limits import require_memory
from ...core.noise import bits
from ...core.threads import parallel_map
from ...core.types import Array, Progress
from .moves import LANES, Move

# A kernel call does about this many updates, so that Ctrl-C gets through, and a thread is woken for no fewer than this.
_MOST_WORK, _LEAST_WORK = 1e8, 1e5


class Chains:
    """Chains that start from fair coins. ``blocks`` has shape (blocks, replicas, nodes, chains in a block)."""

    def __init__(self, move: Move, count: int, key: np.uint64, *, in_lanes: bool = False) -> None:
        self.move, self.count, self.sweeps = move, count, 0
        width = LANES if in_lanes or count >= move.lanes_from else 1
        shape = -(-count // width), move.replicas, len(move.system), width
        require_memory(np.prod(shape, dtype=float), f"{count:,} chains of {shape[2]:,} nodes", "Ask for fewer chains.")
        self.blocks = np.empty(shape, np.int8)
        self._keys = np.empty((len(self.blocks), width), np.uint64)
        _toss(key, self._keys, self.blocks)

    def restart(self, spins: Array) -> None:
        """Put the first chains at these spins, of shape (chains, nodes)."""
        block, lane = np.divmod(np.arange(len(spins)), self.blocks.shape[-1])
        self.blocks[block, :, :, lane] = spins[:, None]

    @property
    def spins(self) -> Array:
        """The current spins, of shape (chains, nodes)."""
        return by_chain(self.blocks[None, :, 0])[: self.count]

    def advance(self, sweeps: int) -> None:
        """Sweep every chain this many times."""
        stride = max(int(_MOST_WORK / (self.move.cost * max(self.blocks.shape[-1], 4))), 1)
        for done in range(0, sweeps, stride):
            self._run(min(stride, sweeps - done), None)

    def record(self, count: int, spacing: int, report: Progress | None = None) -> Array:
        """Return ``count`` states, ``spacing`` sweeps apart, of shape (records, blocks, nodes, chains in a block).

        ``report`` is called with the number of states so far, over all chains.
        """
        records = np.empty((count, *self.blocks[:, 0].shape), np.int8)
        stride = max(int(_MOST_WORK / (self.move.cost * spacing * LANES)), 1)
        for done in range(0, count, stride):
            self._run(spacing, part := records[done : done + stride])
            if report:
                report((done + len(part)) * self.count)
        return records

    def _run(self, spacing: int, records: Array | None) -> None:
        sweeps = spacing * (1 if records is None else len(records))
        task = functools.partial(self._run_block, spacing, records)
        if sweeps * self.move.cost * self.count < _LEAST_WORK:
            list(map(task, range(len(self.blocks))))
        else:
            parallel_map(task, range(len(self.blocks)))
        self.sweeps += sweeps

    def _run_block(self, spacing: int, records: Array | None, position: int) -> None:
        block = self.blocks[position]
        for turn in range(1 if records is None else len(records)):
            start = self.sweeps + turn * spacing
            self.move.sweep(block, self._keys[position], range(start, start + spacing))
            if records is not None:
                records[turn, position] = block[0]


def by_chain(records: Array) -> Array:
    """Turn records into rows of spins: every chain's first record, then every chain's second, and so on."""
    return records.swapaxes(2, 3).reshape(-1, records.shape[2])


@kernel
def _toss(key: np.uint64, keys: Array, blocks: Array) -> None:
    lanes = keys.shape[1]
    coin_keys = np.empty(lanes, np.uint64)
    for block in range(len(blocks)):
        for lane in range(lanes):
            chain_key = bits(key, block * lanes + lane)
            keys[block, lane], coin_keys[lane] = bits(chain_key, 0), bits(chain_key, 1)
        for replica in range(blocks.shape[1]):
            for node in range(blocks.shape[2]):
                for lane in range(lanes):
                    blocks[block, replica, node, lane] = 1 if bits(coin_keys[lane], node) >> np.uint64(63) else -1
