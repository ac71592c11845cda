"""Each node's mean spin under nearby parameters, with errors that cancel in their differences."""

from collections.abc import Iterable

import numpy as np

from ....core.types import FloatArray
from ...sampling.chains import Chains
from ...sampling.exact import Enumeration
from ...sampling.moves import LANES, Glauber
from ...sampling.system import SpinSystem

_MOST_ENUMERATED = 22
_RECORDS, _MOST_SWEEPS = 16, 1024
# Spins in all the chains together, for a precise answer and for a rough one.
_PRECISE, _ROUGH = 2**19, 2**16
# The share of spins in which chains from opposite starts may still differ.
_APART = 2e-4


class Unsettled(ValueError):
    """Take-up depends for a long time on where it starts."""


class MeanSpins:
    """Gives E x for systems near some others: by enumeration, or from Glauber chains that all use the same noise.

    The chains first run for as long as it takes those from nobody and from everybody to meet, in the slowest of these
    systems. With positive couplings, a chain from any other start lies between the two.

    Raises:
        Unsettled: If they do not meet.
    """

    def __init__(self, systems: Iterable[SpinSystem], key: np.uint64) -> None:
        self._key = key
        self._sweeps = max(self._time_to_meet(system) if len(system) > _MOST_ENUMERATED else 0 for system in systems)
        self.is_exact = not self._sweeps

    def _chains(self, system: SpinSystem, spins: int) -> Chains:
        count = max(spins // len(system), 1)
        return Chains(Glauber(system), count if count < Glauber.lanes_from else -(-count // LANES) * LANES, self._key)

    def _time_to_meet(self, system: SpinSystem) -> int:
        low, high = self._chains(system, _ROUGH), self._chains(system, _ROUGH)
        low.blocks[:], high.blocks[:] = -1, 1
        while np.mean(low.blocks != high.blocks) > _APART:
            if low.sweeps >= _MOST_SWEEPS:
                shares = [np.mean(chains.blocks > 0) for chains in (low, high)]
                raise Unsettled(
                    f"more than one stable state: after {low.sweeps:,} rounds of choices, take-up "
                    f"is {shares[0]:.1%} if it starts from nobody, and {shares[1]:.1%} from everybody."
                )
            sweeps = max(low.sweeps // 3, 4)
            low.advance(sweeps)
            high.advance(sweeps)
        return low.sweeps

    def __call__(self, system: SpinSystem, precise: bool = True) -> FloatArray:
        """Return the mean spins. Only answers of the same precision share their noise."""
        if self.is_exact:
            return Enumeration(system).moments()[0]
        chains = self._chains(system, _PRECISE if precise else _ROUGH)
        chains.advance(self._sweeps)
        total = np.zeros(len(system))
        for _ in range(_RECORDS):
            chains.advance(max(self._sweeps // _RECORDS, 1))
            spins = chains.blocks[:, 0].swapaxes(0, 1).reshape(len(system), -1)
            # A spin's mean given its neighbours is far less noisy than the spin.
            total += np.tanh(system.coupling @ spins + system.field[:, None]).mean(axis=1)
        return total / _RECORDS
