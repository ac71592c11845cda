"""Taking many runs of a model with batched agents or a batched rule at once, on one copy that has no agents."""

import copy
import functools
import pickle
import random
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from ...abm import mesa_internals
from ...abm.batching.columns import Columns
from ...abm.batching.runs import Headcount, PerRun, Runs, RunsDiffer
from ...abm.copies import random_sources, run_generator
from ...abm.model import NetworkModel
from ...core.types import Array
from ..engine.batch import LANES, RunBatch
from ..engine.beliefs import decode
from ..engine.observation_source import MOST_AGENTS_IN_LANES
from .runners import OwnRuleRunner, fixed_parts, is_self_contained

if TYPE_CHECKING:
    from ..model import SocialLearningModel

# Calls from Python cost the same for any batch, so it is larger than a compiled one.
_BATCH_CELLS = 2**15


def batch_together(model: "SocialLearningModel", runs: int) -> RunBatch | None:
    """Return the layout in which to try this many runs at once, if users' code takes part and may allow it."""
    roster, engine, has_step = model._roster(), model._engine, type(model).step is not NetworkModel.step
    if roster.is_stock and not has_step and not engine.has_batched_rule:
        return None
    is_batched = not any(roster.alone.values())
    is_steered = model._is_directed() or mesa_internals.has_step_of_its_own(model) or (has_step and engine.has_own_rule)
    if not is_batched or is_steered or not is_self_contained(model):
        return None
    agents, can_share = len(model.nodes), not model.system.weights_vary and "trust" not in roster.stages
    lanes = LANES if can_share and agents <= MOST_AGENTS_IN_LANES and runs >= LANES // 4 else 1
    groups = -(-runs // lanes)
    batches = -(-groups // max(_BATCH_CELLS // (agents * lanes), 1))
    return RunBatch(agents, len(model.hypotheses), -(-groups // batches), lanes)


class _ManyRuns:
    """Comes before the class of a model that stands for many runs, so that its ``step`` cannot take them for one."""

    @property
    def log_beliefs(self: "SocialLearningModel") -> PerRun:  # type: ignore[misc]
        assert self._scratch.runs
        return self._scratch.runs.each(decode(self._engine.state, len(self.hypotheses)))

    def _refuse(self, *arguments: object) -> NoReturn:
        raise RunsDiffer

    _use = _check_editable = _refuse
    _state = true_hypotheses = property(_refuse)


@functools.lru_cache(maxsize=32)
def _class_for_runs(kind: type) -> type:
    return type(kind.__name__, (_ManyRuns, kind), {})


class TogetherRunner(OwnRuleRunner):
    """Raises, with ``RunsDiffer`` or any other error, if users' code does what one copy cannot do for all runs.

    Nothing stops a batched method from mixing its rows, and so its runs. One run of each batch is therefore also taken
    alone, as a *witness*, and must agree at every step.
    """

    def __init__(self, model: "SocialLearningModel", batch: RunBatch, key: np.uint64) -> None:
        super().__init__(model, batch, key)
        self.original = self.model = model
        self.witness = None
        if batch.runs > 1 and (not model._roster().is_stock or self.engine.has_batched_rule):
            self.witness = TogetherRunner(model, RunBatch(batch.agents, batch.hypotheses), key)
        # Neither the first run nor the last, whose rows a mistaken index is likeliest to pick.
        self.watched = np.flatnonzero(batch.places[0] == batch.runs // 2)

    def start(self, first_run: int) -> None:
        super().start(first_run)
        original, batch = self.original, self.engine.batch
        runs, rows = batch.places.astype(np.intp)
        columns = original._own_columns()
        substitutes = fixed_parts(original) | dict.fromkeys(map(id, mesa_internals.agent_holders(original)))
        substitutes |= {
            id(original.system): original.system,
            id(original._engine): self.engine,
            id(columns): Columns(
                columns.ids, {name: own[rows] for name, own in columns.arrays.items()}, columns.blanks
            ),
            id(original._agent_ids): original._agent_ids,
            id(original._seated): None,
            id(original._own_grid): None,
            id(original._overrides): dict(original._overrides),
            id(mesa_internals.agent_holders(original)[0]): Headcount(
                len(original.nodes if original._unbuilt else original.agents)
            ),
        }
        memo = dict(substitutes)
        self.model = model = copy.deepcopy(original, memo)
        model.__class__, model._unbuilt = _class_for_runs(type(original)), False  # type: ignore[arg-type]
        seeds = [[int(self.key), first_run + run] for run in range(batch.runs)]
        kind = type(original.rng.bit_generator)
        model._scratch.runs = Runs(
            runs, rows, batch.lanes, batch.by_run, lambda: [run_generator(seed, kind)[0] for seed in seeds]
        )
        model._scratch.roster = original._roster().for_runs(model, rows)
        self._sources = random_sources(memo.values())
        self._sources.remove(model)
        self._randomness = self._summarise_randomness()
        if self.witness:
            self.witness.start(first_run + batch.runs // 2)

    def _summarise_randomness(self) -> bytes:
        """One draw from a generator of the copy, or from a global one, would stand for every run."""
        states = [each._tick if isinstance(each, NetworkModel) else each for each in self._sources]
        return pickle.dumps([states, np.random.get_state(legacy=False), random.getstate()])  # noqa: NPY002

    @property
    def columns(self) -> dict[str, Array]:
        runs = self.model._scratch.runs
        assert runs
        return {name: runs.each(values).values for name, values in self.model._own_columns().arrays.items()}

    def _step(self, done: int) -> None:
        model = self.model
        mesa_internals.shift_clock(model, 1)
        model._scratch.first_tick, model._in_step = model._tick, True
        type(model).step(model)
        if not model.running:
            raise RunsDiffer
        if witness := self.witness:
            witness._step(done)
            self._compare(self.engine.state.take(self.watched, axis=1), witness.engine.state)

    def finish(self) -> None:
        if self._summarise_randomness() != self._randomness or self.model._is_directed():
            raise RunsDiffer
        for name, values in self.witness.model._own_columns().arrays.items() if self.witness else ():
            self._compare(self.model._own_columns().arrays[name][self.watched], values)

    @staticmethod
    def _compare(together: Array, alone: Array) -> None:
        if together.tobytes() == alone.tobytes():
            return
        is_close = alone.dtype.kind == "f" and np.allclose(together, alone, 1e-9, 1e-12, equal_nan=True)
        if not (is_close or np.array_equal(together, alone)):
            raise RunsDiffer
