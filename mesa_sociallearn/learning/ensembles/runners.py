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
from ..engine.staged import step_with_own_rule

if TYPE_CHECKING:
    from ..model import SocialLearningModel

# A batch's beliefs and messages should stay in the second-level cache.
_BATCH_ENTRIES = 20_000


def batch_for(model: "SocialLearningModel", runs: int) -> RunBatch:
    """Return the layout in which to take this many runs of a model."""
    agents, hypotheses, system = len(model.nodes), len(model.hypotheses), model.system
    if runner_class(model) is CopyRunner or callable(system.observations):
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
        #: The most steps to ask for at once.
        self.longest = self.engine.observation_source.longest

    def start(self, first_run: int) -> None:
        """Begin the batch whose first run has this number."""
        self.engine.restart(Noise(self.key, first_run, in_ensemble=True))

    @property
    def state(self) -> Array:
        """The raw beliefs."""
        return self.engine.state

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
        seeds = ([int(self.key), first_run + run] for run in range(self.engine.batch.runs))
        self.engine.rules = [independent_copy(self.engine.system.rule, seed, {}) for seed in seeds]

    @property
    def state(self) -> Array:
        # Users' code may change the state's form at any step.
        return as_logs(self.engine.state, self.engine.batch.hypotheses)

    def advance(self, done: int, steps: int, recording: Recording) -> Array | None:
        self._step(done)
        recording.states[:] = self.state
        return self.engine.phase[None]

    def _step(self, done: int) -> None:
        step_with_own_rule(self.engine, self.tick + done)


class CopyRunner(OwnRuleRunner):
    """Steps a copy of the model for each run, so that users' agents start each run as they are now."""

    def __init__(self, model: "SocialLearningModel", batch: RunBatch, key: np.uint64) -> None:
        super().__init__(model, batch, key)
        self.original = self.model = model

    def start(self, first_run: int) -> None:
        original = self.original
        fixed = [part for part in vars(original.system).values() if not callable(part) and part is not original.rule]
        unchanging = (*fixed, original.graph, original._definition, original._reader, *original.system.graphs)
        shared: dict[int, object] = {id(part): part for part in unchanging}
        shared[id(original._own_collector.history)] = History()
        self.model = model = independent_copy(original, [int(self.key), first_run], shared)
        model.collect_every = None
        model._engine.reseed(Noise(self.key, first_run, in_ensemble=True))
        self.engine = model._engine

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
        return model._engine, model._tick, model.running, model._state.tobytes(), model.rng.bit_generator.state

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


def runner_class(model: "SocialLearningModel") -> type[CompiledRunner]:
    """Return the fastest runner that honours everything a model overrides."""
    # An object or a method may remember its earlier calls, or read the model.
    remembers = any(callable(part) and type(part) is not types.FunctionType for part in vars(model.system).values())
    if remembers or model._has_users_steps():
        return CopyRunner
    if not model._engine.has_own_rule:
        return CompiledRunner
    # A copy of the rule takes in all that the rule can reach.
    reached: dict[int, object] = {}
    copy.deepcopy(model.rule, reached)
    return CopyRunner if id(model) in reached else OwnRuleRunner
