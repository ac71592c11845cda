"""Glauber dynamics: each spin in turn is drawn from P(x = 1 | rest) = σ(2βf), where f is its local field.

That is the event βf > t, with t half a standard logistic draw, so nothing is exponentiated and no field overflows. The
draw belongs to its chain, sweep and slot in the sweep, so a chain takes the same path whichever kernel runs it.
"""

import numpy as np

from ...core.compiled import inline, kernel, kernel_without_allocation
from ...core.elementary import log
from ...core.noise import bits, uniform
from ...core.types import Array, FloatArray
from .system import SweepRows

# From this mean degree on, passing each flip on to the neighbours beats summing over them at every update.
_DENSE = 24
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


def sweep_chain(
    rows: SweepRows,
    field: FloatArray,
    beta: float,
    spins: Array,
    key: np.uint64,
    ticks: range,
    at_random: bool = False,
    recording: tuple[Array, int, int] | None = None,
) -> None:
    """Sweep one chain once a tick, in place.

    With a ``recording`` of (records, first, every), ``records[i]`` gets the spins after ``first + i * every`` sweeps.
    """
    records, first, every = recording or (np.empty((0, 0), np.int8), 0, 0)
    by_flips = len(ticks) > 2 and len(rows.neighbours) > _DENSE * len(rows.sites)
    _sweep_chain(rows, field, beta, spins, key, ticks.start, ticks.stop, at_random, by_flips, records, first, every)


@inline
def _threshold(sweep_key: np.uint64, slot: int) -> float:
    chance = uniform(bits(sweep_key, slot))
    return 0.5 * log(chance / (1.0 - chance))


@inline
def _field_at(rows: SweepRows, field: FloatArray, spins: Array, position: int) -> float:
    return local_field(field[rows.sites[position]], rows.starts, rows.neighbours, rows.couplings, spins, position)


@kernel
def local_field(
    own_field: float, starts: Array, neighbours: Array, couplings: FloatArray, spins: Array, row: int
) -> float:
    """Return h + Σ J x over one row of a CSR array."""
    return _sum_row(own_field, starts, neighbours, couplings, spins, row)


@inline
def _sum_row(
    own_field: float, starts: Array, neighbours: Array, couplings: FloatArray, spins: Array, row: int
) -> float:
    entry, end = np.uint64(starts[row]), np.uint64(starts[np.uint64(row) + _ONE])
    while entry < end:
        own_field += couplings[entry] * spins[np.uint32(neighbours[entry])]
        entry += _ONE
    return own_field


@kernel
def local_fields(
    field: FloatArray, starts: Array, neighbours: Array, couplings: FloatArray, spins: Array, rows: Array
) -> FloatArray:
    """Return the ``local_field`` of each of these rows."""
    fields = np.empty(len(rows))
    for position, row in enumerate(rows):
        fields[position] = local_field(field[row], starts, neighbours, couplings, spins, row)
    return fields


def fields_at(rows: SweepRows, field: FloatArray, spins: Array, positions: Array) -> FloatArray:
    """Return the local fields at these positions of a sweep's rows, which are quicker to follow than a matrix's."""
    fields = np.empty(len(positions))
    _write_fields(*rows, field, spins, positions, fields)
    return fields


@kernel_without_allocation
def _write_fields(
    sites: Array,
    starts: Array,
    neighbours: Array,
    couplings: FloatArray,
    field: FloatArray,
    spins: Array,
    positions: Array,
    out: FloatArray,
) -> None:
    for slot in range(len(positions)):
        out[slot] = _sum_row(field[sites[positions[slot]]], starts, neighbours, couplings, spins, positions[slot])


@kernel_without_allocation
def choose_spins(fields: FloatArray, temperature: float, thresholds: FloatArray, out: Array) -> None:
    """Fill in the spin that each field gives."""
    for slot in range(len(fields)):
        out[slot] = 2 * (fields[slot] / temperature > thresholds[slot]) - 1


@kernel
def store_spins(spins: Array, sites: Array, values: Array) -> bool:
    """Set these sites' spins, and return whether all the values were spins."""
    valid = True
    for slot in range(len(sites)):
        spins[np.uint64(sites[slot])] = 2 * (values[slot] > 0) - 1
        valid &= abs(values[slot]) == 1
    return valid


@kernel
def plan_stretches(rows: SweepRows, positions: Array, nodes: int) -> Array:
    """Return, for each slot, where its stretch starts. A stretch is consecutive slots of which no two touch."""
    firsts, stretch_of, first = np.empty(len(positions), np.int64), np.full(nodes, -1), 0
    for slot, position in enumerate(positions):
        touches = stretch_of[rows.sites[position]] == first
        for entry in range(rows.starts[position], rows.starts[position + _ONE]):
            touches |= stretch_of[rows.neighbours[entry]] == first
        first = slot if touches else first
        firsts[slot] = stretch_of[rows.sites[position]] = first
    return firsts


@kernel
def plan_waves(rows: SweepRows, positions: Array, is_alone: Array) -> Array:
    """Return the first wave in which each slot of a sweep can be taken, after all earlier ones that it touches.

    The slots of one wave do not touch, so they can be taken at once. A site that ``is_alone`` has a wave to itself,
    after every earlier slot and before every later one.
    """
    waves, latest = np.empty(len(positions), np.int64), np.zeros(len(is_alone), np.int64)
    floor = last = 0
    for slot, position in enumerate(positions):
        site = rows.sites[position]
        wave = last if is_alone[site] else max(floor, latest[site])
        for entry in range(rows.starts[position], rows.starts[position + _ONE]):
            wave = max(wave, latest[rows.neighbours[entry]])
        waves[slot], latest[site], last = wave, wave + 1, max(last, wave + 1)
        floor = wave + 1 if is_alone[site] else floor
    return waves


@kernel
def plan_sweep(key: np.uint64, tick: int, at_random: bool, positions: Array, thresholds: FloatArray) -> None:
    """Fill in, for each slot of a sweep, the position in the rows to update and its threshold."""
    sweep_key = bits(key, tick)
    count = len(positions)
    for slot in range(count):
        thresholds[slot] = _threshold(sweep_key, slot)
    for slot in range(count):
        positions[slot] = np.uint32(uniform(bits(sweep_key, count + slot)) * count) if at_random else np.uint32(slot)


@kernel
def update(
    rows: SweepRows, field: FloatArray, beta: float, spins: Array, positions: Array, thresholds: FloatArray
) -> None:
    """Update these positions in turn."""
    for slot in range(len(positions)):
        position = positions[slot]
        spins[rows.sites[position]] = 2 * (beta * _field_at(rows, field, spins, position) > thresholds[slot]) - 1


@inline
def _update_by_flips(
    rows: SweepRows, local: FloatArray, beta: float, spins: Array, positions: Array, thresholds: FloatArray
) -> None:
    for slot in range(len(positions)):
        position = positions[slot]
        site = rows.sites[position]
        spin = 1 if beta * local[site] > thresholds[slot] else -1
        if spin != spins[site]:
            spins[site] = spin
            for entry in range(rows.starts[position], rows.starts[position + _ONE]):
                local[rows.neighbours[entry]] += 2.0 * spin * rows.couplings[entry]


@kernel
def _sweep_chain(
    rows: SweepRows,
    field: FloatArray,
    beta: float,
    spins: Array,
    key: np.uint64,
    start: int,
    stop: int,
    at_random: bool,
    by_flips: bool,
    records: Array,
    first: int,
    every: int,
) -> None:
    positions = np.empty(len(rows.sites), np.uint32)
    thresholds = np.empty(len(rows.sites), np.float64)
    local = np.zeros(len(spins) if by_flips else 0, np.float64)
    for position in range(len(rows.sites) if by_flips else 0):
        local[rows.sites[position]] = _field_at(rows, field, spins, position)
    kept = 0
    for tick in range(start, stop):
        plan_sweep(key, tick, at_random, positions, thresholds)
        if by_flips:
            _update_by_flips(rows, local, beta, spins, positions, thresholds)
        else:
            update(rows, field, beta, spins, positions, thresholds)
        if kept < len(records) and tick + 1 - start == first + kept * every:
            for node in range(len(spins)):
                records[kept, node] = spins[node]
            kept += 1


@kernel
def sweep_lanes(
    rows: SweepRows, field: FloatArray, beta: float, spins: Array, keys: Array, start: int, stop: int
) -> None:
    """Sweep several chains at once, one to a vector lane; ``spins`` is (nodes, chains)."""
    # A constant count would be unrolled in place of being vectorised.
    lanes = len(keys)
    sweep_keys = np.empty(lanes, np.uint64)
    local = np.empty(lanes, np.float64)
    neighbours, couplings = rows.neighbours, rows.couplings
    for tick in range(start, stop):
        for lane in range(lanes):
            sweep_keys[lane] = bits(keys[lane], tick)
        for slot in range(len(rows.sites)):
            site = rows.sites[slot]
            own_field = field[site]
            for lane in range(lanes):
                local[lane] = own_field
            at, end = rows.starts[slot], rows.starts[slot + 1]
            # Four edges a pass halve the time on dense graphs.
            while at + _FOUR <= end:
                a, b, c, d = neighbours[at], neighbours[at + _ONE], neighbours[at + _TWO], neighbours[at + _THREE]
                ja, jb, jc, jd = couplings[at], couplings[at + _ONE], couplings[at + _TWO], couplings[at + _THREE]
                for lane in range(lanes):
                    partial = local[lane] + ja * spins[a, lane] + jb * spins[b, lane]
                    local[lane] = partial + jc * spins[c, lane] + jd * spins[d, lane]
                at += _FOUR
            for entry in range(at, end):
                a, ja = neighbours[entry], couplings[entry]
                for lane in range(lanes):
                    local[lane] += ja * spins[a, lane]
            for lane in range(lanes):
                spins[site, lane] = 1 if beta * local[lane] > _threshold(sweep_keys[lane], slot) else -1
