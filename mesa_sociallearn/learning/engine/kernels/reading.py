"""Kernels that read raw states: normalising them, and counting decisions over an ensemble."""

import math

import numpy as np

from ....core.compiled import inline, kernel
from ....core.elementary import exp
from ....core.types import Array
from .piece import Tile, row
from .updating import find_largest, normalise, subtract

#: Log-beliefs this close are tied; sums of the same evidence in another order differ by rounding.
TIE = 1e-9
#: One run's vote. Up to 22 tied hypotheses share it exactly, and sums of integers do not depend on their order.
VOTE = math.lcm(*range(1, 23))
_TILE = 256


@inline
def _read_tile(state: Array, values: Array, spare: Array, tile: Tile) -> None:
    """Put a tile of one raw state into ``values``, as normalised log-beliefs."""
    omitted = len(values) - len(state)
    for hypothesis in range(len(values)):
        value, raw = row(values, hypothesis, tile), row(state, max(hypothesis - omitted, 0), tile)
        for cell in range(tile[1]):
            value[cell] = raw[cell] if hypothesis >= omitted else 0.0
    find_largest(values, spare, -math.inf, tile)
    subtract(values, spare, tile)
    normalise(values, spare, tile)


@kernel
def write_log_beliefs(states: Array, out: Array) -> None:
    """Fill ``out`` (records, agents, hypotheses) from ``states`` (records, rows, agents)."""
    records, agents, hypotheses = out.shape
    values, spare = np.empty((hypotheses, min(agents, _TILE))), np.empty((1, min(agents, _TILE)))
    for record in range(records):
        for start in range(0, agents, _TILE):
            tile = (start, min(_TILE, agents - start))
            _read_tile(states[record], values, spare, tile)
            for cell in range(tile[1]):
                for hypothesis in range(hypotheses):
                    out[record, start + cell, hypothesis] = values[hypothesis, cell]


@kernel
def write_beliefs(state: Array, out: Array) -> None:
    """Fill ``out`` (hypotheses, cells) with the probabilities in one raw state of logs or log-ratios."""
    omitted, spare = len(out) - len(state), np.empty((2, min(out.shape[1], _TILE)))
    for start in range(0, out.shape[1], _TILE):
        tile = (start, min(_TILE, out.shape[1] - start))
        find_largest(state, spare, 0.0 if omitted else -math.inf, tile)
        top, total = row(spare, 0, tile), row(spare, 1, tile)
        for cell in range(tile[1]):
            total[cell] = 0.0
        for hypothesis in range(len(out)):
            value, raw = row(out, hypothesis, tile), row(state, max(hypothesis - omitted, 0), tile)
            for cell in range(tile[1]):
                own = raw[cell]
                value[cell] = exp((own if hypothesis >= omitted else 0.0) - top[cell])
                total[cell] += value[cell]
        for hypothesis in range(len(out)):
            value = row(out, hypothesis, tile)
            for cell in range(tile[1]):
                value[cell] /= total[cell]


@inline
def _leaders(log_belief: Array) -> tuple[float, int, int]:
    """Return the log-belief from which a hypothesis is among the most likely, how many are, and the last of them."""
    floor, tied, last = -math.inf, 0, 0
    for hypothesis in range(len(log_belief)):
        floor = max(floor, log_belief[hypothesis] - TIE)
    for hypothesis in range(len(log_belief)):
        tied += log_belief[hypothesis] >= floor
        last = hypothesis if log_belief[hypothesis] >= floor else last
    return floor, tied, last


@kernel
def write_decisions(log_beliefs: Array, out: Array) -> None:
    """Fill ``out`` with the position of each row's most likely hypothesis, or −1 for a tie."""
    for agent in range(len(out)):
        _, tied, last = _leaders(log_beliefs[agent])
        out[agent] = last if tied == 1 else -1


@kernel
def count_votes(log_beliefs: Array, correct: Array, votes: Array, right: Array) -> None:
    """Add each run's decisions to ``votes`` (steps, agents, hypotheses), and its correct ones to ``right``.

    ``log_beliefs`` is (steps, runs, agents, hypotheses), and ``correct`` (steps, runs, agents).
    """
    steps, runs, agents, hypotheses = log_beliefs.shape
    for step in range(steps):
        for run in range(runs):
            for agent in range(agents):
                floor, tied, _ = _leaders(log_beliefs[step, run, agent])
                vote = VOTE if tied == 1 else VOTE // tied
                for hypothesis in range(hypotheses):
                    share = vote * (log_beliefs[step, run, agent, hypothesis] >= floor)
                    votes[step, agent, hypothesis] += share
                    right[step, agent] += share * (hypothesis == correct[step, run, agent])


@kernel
def mark_collapses(states: Array, hypotheses: int, log_confidence: float, first_step: int, times: Array) -> None:
    """Where ``times`` (1, cells) is 0, set it to the first step at which a belief reaches the confidence."""
    cells = states.shape[2]
    values, spare = np.empty((hypotheses, min(cells, _TILE))), np.empty((1, min(cells, _TILE)))
    for start in range(0, cells, _TILE):
        tile = (start, min(_TILE, cells - start))
        time, log_total = row(times, 0, tile), row(spare, 0, tile)
        for record in range(len(states)):
            # Normalising leaves log Σ e^(value − largest) behind, which is minus the largest log-belief.
            _read_tile(states[record], values, spare, tile)
            waiting = 0
            for cell in range(tile[1]):
                reached = (time[cell] == 0) & (-log_total[cell] >= log_confidence)
                time[cell] = first_step + record if reached else time[cell]
                waiting += time[cell] == 0
            if not waiting:
                break
