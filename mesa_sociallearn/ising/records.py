"""Reading a spin model's records, each under the couplings and fields of its time."""

import dataclasses
import hashlib
import itertools
from typing import TYPE_CHECKING, cast

import numpy as np

from ..abm.history import History
from ..core.types import Array, FloatArray, Label, Sparse
from .sampling.system import state_weights

if TYPE_CHECKING:
    import xarray as xr


@dataclasses.dataclass(frozen=True, eq=False)
class SpinReader:
    """Reads recorded spins, with the couplings and fields that were in force at the time."""

    nodes: list[Label]
    coupling: Sparse
    field: FloatArray
    #: In place of the couplings and fields: the energy of each record that there is to read, by its fingerprint.
    energies: dict[bytes, float] | None = None

    def model_vars(self, states: Array) -> dict[str, Array]:
        """Return the mean spin and the energy of each record."""
        magnetisation = states.sum(axis=1) / max(len(self.nodes), 1)
        if self.energies is None:
            energy = -state_weights(self.coupling, self.field, states)
        else:
            energy = np.array([self.energies[_fingerprint(state)] for state in states])
        return {"magnetisation": magnetisation, "energy": energy}

    def only_for(self, states: Array) -> "SpinReader":
        """Return a reader of just these records, which need not keep the couplings."""
        energies = dict(zip(map(_fingerprint, states), self.model_vars(states)["energy"].tolist(), strict=True))
        return SpinReader(self.nodes, None, np.empty(0), energies)

    def agent_vars(self, states: Array) -> dict[str, Array]:
        """Return the spins."""
        return {"spin": states.astype(np.int64)}

    def to_xarray(self, states: Array) -> "xr.Dataset":
        """Return ``spin``, ``magnetisation`` and ``energy``."""
        import pandas as pd
        import xarray as xr

        columns = {name: ("step", values) for name, values in self.model_vars(states).items()}
        agents = pd.Index(self.nodes, tupleize_cols=False)
        return xr.Dataset({"spin": (("step", "agent"), states.astype(np.int64)), **columns}, {"agent": agents})


def _fingerprint(state: Array) -> bytes:
    return hashlib.blake2b(np.packbits(state > 0).tobytes(), digest_size=16).digest()


def release_coupling(history: History, coupling: Sparse) -> None:
    """Let go of a coupling that has been replaced, unless its records take more memory than it does."""
    used = (block for block in history.newest_first() if block.used)
    blocks = list(itertools.takewhile(lambda block: cast(SpinReader, block.reader).coupling is coupling, used))
    if sum(block.states[: block.used].nbytes for block in blocks) < coupling.data.nbytes:
        for block in blocks:
            block.reader = cast(SpinReader, block.reader).only_for(block.states[: block.used])
