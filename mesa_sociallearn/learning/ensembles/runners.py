"""Ways to take a batch of an ensemble's runs: all compiled, with a user's rule, or on copies of a user's model."""

import contextlib
import copy
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...abm.copies import independent_copy
from ...abm.history import History
from ...abm.model import Recording
from ...abm.savepoint import Savepoint
from ...core.types import Array
from ..engine.batch import LANES, RunBatch
from ..engine.beliefs import as_logs
from ..engine.engine import Engine
from ..engine.observation_source import MOST_AGENTS_IN_LANES, Noise
from ..engine.staged import StagedStep

if TYPE_CHECKING:
    from ..model import SocialLearningModel

# A batch's beliefs and messages should stay in the second-level cache.
_BATCH_ENTRIES = 20_000


def batch_for(model: "SocialLearningModel", runs: int) -> RunBatch:
    """Return the layout in which to take this many runs of a model."""
    agents, hypotheses, system = len(model.nodes), len(model.hypotheses), model.system
    if runner_class(model) is CopyRunner or model._engine.has_batched_rule or callable(system.observations):
        return RunBatch(agents, hypotheses)
    # Runs side by side share their edges, so they cannot each have weights of their own.
    lanes = LANES if agents <= MOST_AGENTS_IN_LANES and not system.weights_vary and runs >= LANES // 4 else 1
    fitting = _BATCH_ENTRIES // (agents * lanes * hypotheses)
    return RunBatch(agents, hypotheses, max(min(fitting, -(-runs // (4 * lanes))), 1), lanes)


class CompiledRunner:
    """Takes batches of runs through the model's own kernel."""

    def __init__(self, model: "SocialLearningModel", batch: RunBatch, key: np.uint64) -> None:
        self.key, self.tick = key, model._tick
        self.engine = Engine(model.system, batch, Noise(key), model._state, model._engine.phase[0])
        self.model = model
        #: The most steps to ask for at once.
        self.longest = self.engine.observation_source.longest

    def start(self, first_run: int) -> None:
        """Begin the batch whose first run has this number."""
        self.engine.restart(Noise(self.key, first_run, in_ensemble=True))

    @property
    def state(self) -> Array:
        """The raw beliefs."""
        return self.engine.state

    @property
    def columns(self) -> dict[str, Array]:
        """The agents' columns, as (runs, agents, ...), if they can change."""
        return {}

    def finish(self) -> None:
        """End the batch."""

    def advance(self, done: int, steps: int, recording: Recording) -> Array | None:
        """Take more steps after ``done``; return the truth's phases (steps, runs), if it changes."""
        return self.engine.advance(self.tick + done, steps, recording)


class OwnRuleRunner(CompiledRunner):
    """Calls a user's rule between the compiled stages."""

    def __init__(self, model: "SocialLearningModel", batch: RunBatch, key: np.uint64) -> None:
        super().__init__(model, batch, key)
        self.longest = 1

    def start(self, first_run: int) -> None:
        super().start(first_run)
        engine = self.engine
        count = 1 if engine.has_batched_rule else engine.batch.runs if engine.has_own_rule else 0
        seeds = ([int(self.key), first_run + run] for run in range(count))
        engine.rules = [independent_copy(engine.system.rule, seed, {}) for seed in seeds]

    @property
    def state(self) -> Array:
        # Users' code may change the state's form at any step.
        return as_logs(self.engine.state, self.engine.batch.hypotheses)

    def advance(self, done: int, steps: int, recording: Recording) -> Array | None:
        self._step(done)
        if len(recording.states):
            recording.states[:] = self.state
        return self.engine.phase[None]

    def _step(self, done: int) -> None:
        StagedStep(self.engine, self.tick + done).finish()


class CopyRunner(OwnRuleRunner):
    """Steps a copy of the model for each run, so that users' agents start each run as they are now."""

    def __init__(self, model: "SocialLearningModel", batch: RunBatch, key: np.uint64) -> None:
        self.key, self.engine, self.longest = key, model._engine, 1
        self.original = self.model = model

    def start(self, first_run: int) -> None:
        self.model = model = independent_copy(self.original, [int(self.key), first_run], fixed_parts(self.original))
        model.collect_every = None
        model._engine.reseed(Noise(self.key, first_run, in_ensemble=True))
        self.engine = model._engine

    @property
    def columns(self) -> dict[str, Array]:
        return {name: values[None] for name, values in self.model._own_columns().arrays.items()}

    def _step(self, done: int) -> None:
        if self.model.running:
            self.model.step()
        self.engine = self.model._engine
        if self.model.nodes is not self.original.nodes and self.model.nodes != self.original.nodes:
            raise ValueError("simulate() needs the same agents throughout, but this model adds or removes some.")


@contextlib.contextmanager
def left_unchanged(model: "SocialLearningModel") -> Iterator[None]:
    """Refuse an ensemble whose copies have reached the model itself, and put the model back."""

    def summary() -> tuple[object, ...]:
        arrays = [array.tobytes() for array in (model._state, *model._own_columns().arrays.values())]
        return model._engine, model._tick, model.running, arrays, model.rng.bit_generator.state

    before, savepoint = summary(), Savepoint(model, thorough=True)
    try:
        yield
    finally:
        savepoint.release()
        if changed := summary() != before:
            savepoint.undo()
    if changed:
        raise ValueError(
            "simulate() runs copies of the model, but a function changed the model itself, or drew from its rng, "
            "through an outer variable. Make that function a method of the model or of an agent, and use self."
        )


def fixed_parts(model: "SocialLearningModel") -> dict[int, object]:
    """Return what a run's copy has in place of the parts of a model that need no copying, by their ids."""
    fixed = [part for part in vars(model.system).values() if not callable(part) and part is not model.rule]
    unchanging = (*fixed, model.graph, model._definition, model._reader, *model.system.graphs)
    collector = model._own_collector
    return {id(part): part for part in unchanging} | {id(collector.history): History(), id(collector._columns): {}}


def is_self_contained(model: "SocialLearningModel") -> bool:
    """Whether the process can go on without a copy of the model: its data and its rule neither hold nor reach one."""
    # An object or a method may remember its earlier calls, or read the model.
    if any(type(function) is not types.FunctionType for function in model._engine.system_functions):
        return False
    # A copy of the rule takes in all that the rule can reach.
    reached: dict[int, object] = {}
    copy.deepcopy(model._engine.has_own_rule and model.rule, reached)
    return id(model) not in reached


def runner_class(model: "SocialLearningModel") -> type[CompiledRunner]:
    """Return the fastest runner that is sure to honour everything a model overrides."""
    if model._has_users_steps() or not is_self_contained(model):
        return CopyRunner
    return OwnRuleRunner if model._engine.has_own_rule else CompiledRunner
