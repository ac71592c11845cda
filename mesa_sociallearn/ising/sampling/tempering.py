"""Parallel tempering, with the even and odd pairs of rungs swapping in turn (non-reversible tempering).

Each chain is a ladder of replicas from β = 1 to β = 0, where a sweep forgets everything. What a replica finds while
hot reaches the target by swaps, so barriers that stop single spins and clusters alike are crossed.
"""

import numpy as np

from ...core.compiled import kernel
from ...core.elementary import exp
from ...core.noise import bits, uniform
from ...core.types import Array, FloatArray
from .glauber import sweep_lanes
from .system import SpinSystem, SweepRows, log_weights

_MOST_RUNGS = 128


def ladder(system: SpinSystem) -> FloatArray:
    """Return inverse temperatures from 1 down to 0, between which about half of all swaps succeed.

    That is so when each gap is one over the energy's standard deviation, which is measured while cooling 32 chains.
    """
    spins, keys = np.ones((len(system), 32), np.int8), np.arange(32, dtype=np.uint64)
    betas = [0.0]
    while (beta := betas[-1]) < 1:
        sweep_lanes(system.rows, system.field, beta, spins, keys, 8 * len(betas), 8 * len(betas) + 8)
        spread = float(log_weights(*system.edges, system.field, spins).std())
        betas.append(min(max(beta + 1 / max(spread, 1.0), 1.01 * beta), 1.0))
    return np.interp(np.linspace(len(betas) - 1, 0, min(len(betas), _MOST_RUNGS)), range(len(betas)), betas)


@kernel
def temper(
    rows: SweepRows,
    edges: tuple[Array, Array, FloatArray],
    field: FloatArray,
    betas: FloatArray,
    replicas: Array,
    keys: Array,
    start: int,
    stop: int,
) -> None:
    """Once a tick, sweep every rung of ``replicas`` (rungs, nodes, chains) and offer swaps."""
    lanes = len(keys)
    rung_keys, swaps = np.empty(lanes, np.uint64), np.empty(lanes, np.int8)
    for tick in range(start, stop):
        for rung in range(len(betas)):
            for lane in range(lanes):
                rung_keys[lane] = bits(keys[lane], 2 * rung)
            sweep_lanes(rows, field, betas[rung], replicas[rung], rung_keys, tick, tick + 1)
        for rung in range(tick % 2, len(betas) - 1, 2):
            cold, hot = replicas[rung], replicas[rung + 1]
            cold_weights = log_weights(edges[0], edges[1], edges[2], field, cold)
            hot_weights = log_weights(edges[0], edges[1], edges[2], field, hot)
            for lane in range(lanes):
                gain = (betas[rung] - betas[rung + 1]) * (hot_weights[lane] - cold_weights[lane])
                swaps[lane] = -np.int8(uniform(bits(bits(keys[lane], 2 * rung + 1), tick)) < exp(gain))
            for node in range(len(field)):
                for lane in range(lanes):
                    difference = (cold[node, lane] ^ hot[node, lane]) & swaps[lane]
                    cold[node, lane] ^= difference
                    hot[node, lane] ^= difference
