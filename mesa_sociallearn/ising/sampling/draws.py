"""Independent draws, by whichever method gives them soonest.

Trees and small components are drawn exactly. For the rest, each method runs 64 chains from dispersed starts, in rounds
that double the spacing between records, and the next round goes to the method that promises to finish cheapest. The
first to pass the diagnostics makes the draws at a multiple of its spacing, and they are tested more strictly.
"""

import dataclasses
import math
from functools import cached_property

import numpy as np

from ...core.errors import check_choice
from ...core.limits import require_memory
from ...core.seeds import as_key
from ...core.types import Array, Progress
from .chains import Chains, by_chain
from .diagnostics import ConvergenceError, Diagnostics, Verdict, judge
from .exact import EXACT_LIMIT, Enumeration
from .glauber import sweep_lanes
from .moves import LANES, MOVES, Glauber, Move, SwendsenWang, Tempering
from .system import SpinSystem
from .trees import Pruned

CHAINS, RECORDS = 64, 16
# The correlation between successive records that a trial may show, and that the draws may.
_TRIAL_TOLERANCE, _FINAL_TOLERANCE = 0.1, 0.01
_ERROR_BOUND = 1e-6
# Components are enumerated, smallest first, up to this many states in all; each also costs as much as 2¹⁸ states.
_MOST_STATES = 2**28


def draw(
    system: SpinSystem,
    draws: int,
    method: str,
    budget: float,
    generator: np.random.Generator,
    progress: Progress | None,
) -> tuple[Array, Diagnostics]:
    """Return independent draws as int8 of shape (draws, nodes), and how they were made."""
    check_choice("method", method, ("auto", "exact", *MOVES))
    reported = 0

    def report(made: int) -> None:
        """Pass progress on in draws, though whole records are made, and some may be thrown away."""
        nonlocal reported
        if progress:
            progress(min(made, draws) - reported)
        reported = min(made, draws)

    if method in MOVES and len(system):
        return _Search(system, [MOVES[method]], budget, generator).draw(draws, report)

    spins = np.ones((draws, len(system)), np.int8)
    pruned = Pruned(system)
    small, large = _split(pruned.core)
    if method == "exact" and len(large):
        raise ValueError(
            f"Exact draws need components of at most {EXACT_LIMIT} nodes once their trees are summed out, and not too "
            f"many of that size; {len(large):,} nodes are left over. Use the method 'auto'."
        )
    for rows in small:
        spins[:, pruned.kept[rows]] = Enumeration(pruned.core.take(rows)).draw(draws, generator)
    diagnostics = Diagnostics("exact", draws)
    if len(large):
        rest = pruned.core.take(large)
        search = _Search(rest, [Glauber, SwendsenWang, Tempering], budget, generator)
        drawn, diagnostics = _draw_hot(rest, draws, generator) or search.draw(draws, report)
        if len(large) == len(system):
            spins = drawn
        else:
            spins[:, pruned.kept[large]] = drawn
    pruned.regrow(spins, generator)
    report(draws)
    return spins, dataclasses.replace(diagnostics, exact_nodes=len(system) - len(large))


def _split(system: SpinSystem) -> tuple[list[Array], Array]:
    """Return the rows of each component that is worth enumerating, and all the other rows."""
    from scipy.sparse.csgraph import connected_components

    _, labels = connected_components(system.coupling, directed=False)
    sizes = np.bincount(labels)
    by_size = np.argsort(sizes, kind="stable")
    by_size = by_size[sizes[by_size] <= EXACT_LIMIT]
    chosen = by_size[np.cumsum(2.0 ** sizes[by_size] + 2**18) <= _MOST_STATES]
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1]) if len(chosen) else []
    return [members[label] for label in chosen], np.flatnonzero(~np.isin(labels, chosen))


def _draw_hot(system: SpinSystem, draws: int, generator: np.random.Generator) -> tuple[Array, Diagnostics] | None:
    """Give each draw a chain of its own, if Dobrushin's condition says how long, and that is cheaper than a search.

    With coefficient c < 1, two coupled chains differ at a node after t sweeps with probability at most cᵗ.
    """
    if not 0 < system.dobrushin < 1:
        return None
    sweeps = math.ceil(math.log(_ERROR_BOUND / (draws * len(system))) / math.log(system.dobrushin))
    if sweeps * max(draws, min(4 * draws, 32)) > 12 * CHAINS * RECORDS:
        return None
    chains = Chains(Glauber(system), draws, as_key(generator))
    chains.advance(sweeps)
    return chains.spins, Diagnostics(Glauber.name, draws, chains=draws, burn_in=sweeps, error_bound=_ERROR_BOUND)


class _Trial:
    """One method's chains, and how far apart their next records will be. It is set up when its turn first comes."""

    def __init__(self, kind: type[Move], system: SpinSystem) -> None:
        self.kind, self.spacing = kind, 1
        self.chains: Chains | None = None
        self.verdict: Verdict | None = None
        self.cost = kind.cost_of(system)

    def promise(self) -> float:
        """Return the likely cost of an independent draw: the further from passing, the more doublings are to come."""
        correlation = min(self.verdict.correlation, 0.95) if self.verdict else 0.0
        return self.cost * self.spacing * max(math.log(0.2) / math.log(max(correlation, 0.2)) / 2, 1)


class _Search:
    def __init__(
        self, system: SpinSystem, kinds: list[type[Move]], budget: float, generator: np.random.Generator
    ) -> None:
        self._system, self._budget, self._generator = system, budget, generator
        self._trials = [_Trial(kind, system) for kind in kinds]
        self._whole = self._left = budget * (3e10 + 1e6 * Glauber.cost_of(system))

    def draw(self, draws: int, report: Progress) -> tuple[Array, Diagnostics]:
        length = max(-(-draws // CHAINS), RECORDS)
        nodes, edges = len(self._system), self._system.coupling.nnz // 2
        require_memory(
            2.0 * length * CHAINS * nodes + 160.0 * (2 * nodes + edges),
            f"Checking {CHAINS} chains of {nodes:,} nodes",
            "evolve() runs a set number of sweeps in far less memory, with no check.",
        )
        while trials := [trial for trial in self._trials if self._price(trial, RECORDS) <= self._left]:
            trial = min(trials, key=_Trial.promise)
            chains = trial.chains or self._start(trial)
            self._left -= self._price(trial, RECORDS)
            trial.verdict = judge(self._system, chains.record(RECORDS, trial.spacing), _TRIAL_TOLERANCE)
            if trial.verdict.passed:
                thinning = trial.kind.margin * trial.spacing
                burn_in = chains.sweeps + thinning
                records = chains.record(length, thinning, report)
                verdict = trial.verdict = judge(self._system, records, _FINAL_TOLERANCE)
                if verdict.passed:
                    sizes = {name: draws * share for name, share in verdict.efficiencies().items()}
                    found = Diagnostics(trial.kind.name, draws, 0, CHAINS, burn_in, thinning, verdict.r_hats(), sizes)
                    return by_chain(records[: -(-draws // CHAINS)])[:draws], found
                # The cap lets a request for very many draws outlast a false alarm.
                self._left -= min(self._price(trial, trial.kind.margin * length), self._whole / 4)
                report(0)
            trial.spacing *= 2
        raise ConvergenceError(self._explain())

    @staticmethod
    def _price(trial: _Trial, records: int) -> float:
        return trial.cost * trial.spacing * records * CHAINS

    @cached_property
    def _ordered_starts(self) -> Array:
        """Starts for half of the chains, in opposite pairs, near modes that chains from fair coins may never find.

        Most are quenched with the fields off, because a strong field hides a mode that the couplings hold in place.
        """
        system = self._system
        patterns = np.where(np.array([np.ones(len(system)), system.leading_mode, system.field]) < 0, -1, 1)
        quenched = 2 * self._generator.integers(2, size=(len(system), LANES), dtype=np.int8) - 1
        keys = self._generator.integers(2**64, size=LANES, dtype=np.uint64)
        sweep_lanes(system.rows, np.zeros(len(system)), 10.0, quenched, keys, 0, 8)
        starts = np.vstack([patterns.astype(np.int8), quenched.T])[: CHAINS // 4]
        return np.vstack([starts, -starts])

    def _start(self, trial: _Trial) -> Chains:
        move = trial.kind(self._system)
        trial.chains, trial.cost = Chains(move, CHAINS, as_key(self._generator), in_lanes=True), move.cost
        trial.chains.restart(self._ordered_starts)
        trial.chains.advance(RECORDS // 2)
        return trial.chains

    def _explain(self) -> str:
        tried = "; ".join(
            f"{trial.kind.name}, {trial.chains.sweeps:,} sweeps: R-hat {trial.verdict.r_hat:.3g}, correlation "
            f"{trial.verdict.correlation:.2f} between draws"
            for trial in self._trials
            if trial.chains and trial.verdict
        )
        other = "the method 'auto', " if len(self._trials) == 1 else ""
        return (
            f"The chains did not converge within a budget of {self._budget:g}, so no draws are returned "
            f"({tried or 'it is too small for one round'}). Try {other}a budget of {10 * self._budget:g}, a higher "
            "temperature, or clamping some nodes. evolve() runs a set number of sweeps and promises nothing."
        )
