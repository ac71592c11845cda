"""Stepping and running: one step at a time where users' code takes part, and otherwise in compiled blocks."""

import math
from typing import NamedTuple

from ..core.errors import check_count
from ..core.seeds import as_key, as_seed
from ..core.types import Array, Progress, Saved, Seed
from ..graphs.graph import Graph
from . import mesa_internals
from .collector import ArrayCollector
from .history import StateReader, check_history
from .population import AgentClasses, Population

# A block of steps covers about this many edges, so that progress and Ctrl-C get through several times a second.
_BLOCK_WORK = 200_000_000


class Recording(NamedTuple):
    """Where a block of steps stores states: ``states[i]`` is the state after ``first + i * every`` of its steps."""

    states: Array
    first: int
    every: int


class NetworkModel(Population):
    """The base of both families of models.

    A family calls ``__init__``, sets ``_state`` and ``_reader``, then calls ``_start``. It supplies ``stock_agent``,
    ``_advance`` and ``_adopt_graph``, and draws its noise from ``_key`` and ``_tick``.
    """

    #: The raw state, as the collector stores it.
    _state: Array
    _reader: StateReader

    def __init__(self, graph: Graph, agent_class: AgentClasses, collect_every: int | None, rng: Seed) -> None:
        super().__init__(graph, agent_class, rng)
        self.collect_every = None if collect_every is None else check_count("collect_every", collect_every)
        self.datacollector = self._own_collector = ArrayCollector(self)
        self._key = as_key(self.rng)
        # Steps of the dynamics so far. It differs from `steps` if a subclass calls super().step() twice, or never.
        self._tick = 0
        self._in_step = False
        # Whether the model was pickled inside a step, and so before that step's record.
        self._owes_record = False
        mesa_internals.intercept_steps(self, self._counted_step)

    def _save(self, attributes: Saved) -> Saved:
        del attributes["_reader"]
        return super()._save(attributes) | {
            "key": attributes.pop("_key"),
            "tick": attributes.pop("_tick"),
            "in_step": attributes.pop("_in_step") | attributes.pop("_owes_record"),
            "collector": attributes.pop("_own_collector"),
            "records": self._own_collector.save(),
        }

    def _restore(self, saved: Saved) -> None:
        """A family sets ``_reader`` before it calls this."""
        super()._restore(saved)
        self._key, self._tick, self._in_step, self._owes_record = saved["key"], saved["tick"], False, saved["in_step"]
        self._own_collector = saved["collector"]
        self._own_collector.restore(self, saved["records"])
        mesa_internals.intercept_steps(self, self._counted_step)

    def _start(self) -> None:
        if self._agent_class is not self.stock_agent:
            self._build_agents()
        if self.collect_every:
            self.datacollector.collect(self)

    def _advance(self, steps: int, recording: Recording | None) -> None:
        """Take steps from ``_tick``, or raise and change nothing. With overridden stages, ``steps`` is 1."""
        raise NotImplementedError

    def _check_run(self, steps: int) -> None:
        """Raise if it is known in advance that this many more steps cannot be taken."""

    def _has_users_steps(self) -> bool:
        """Whether a subclass, an agent or a scheduled event has a say in the coming steps."""
        return self._overrides_a_step() or mesa_internals.steps_before_next_event(self) < math.inf

    def _overrides_a_step(self) -> bool:
        return (
            type(self).step is not NetworkModel.step
            or mesa_internals.has_step_of_its_own(self)
            or any(self.overriding(method) for method in (*self.stock_agent.stages, "step"))
        )

    def _needs_single_steps(self) -> bool:
        """Whether users' code runs in every step."""
        return self._overrides_a_step() or self.datacollector is not self._own_collector

    def step(self) -> None:
        """Take one step of the dynamics, then call ``step`` on every agent that has its own."""
        self._advance(1, None)
        self._tick += 1
        for agent in tuple(self.overriding("step")):
            # An earlier agent may have removed this one.
            if agent in self.agents:
                agent.step()

    def run(self, steps: int, progress: Progress | None = None) -> None:
        """Take many steps, with the same result as that many calls of ``step``.

        Args:
            steps: How many.
            progress: Called with the number of steps just taken, several times a second.
        """
        end = self.steps + check_count("steps", steps, 0)
        self._check_run(end - self.steps)
        if self.collect_every:
            check_history(len(self._collected_steps(end - self.steps)), self._state)
        self._settle_record()
        while (remaining := end - self.steps) > 0:
            before = self.steps
            if (block := self._block_length(remaining)) > 0:
                self._run_block(block, remaining)
            else:
                self.step()
            if progress:
                progress(self.steps - before)

    def reset_rng(self, rng: Seed = None) -> None:
        """Reseed the model, its compiled draws included."""
        super().reset_rng(None if rng is None else as_seed(rng))
        self._key = as_key(self.rng)

    def _collected_steps(self, steps: int) -> range:
        every = self.collect_every
        return range(self.steps + every - self.steps % every, self.steps + steps + 1, every) if every else range(0)

    def _block_length(self, remaining: int) -> int:
        if self._needs_single_steps():
            return 0
        work = self._graph.adjacency.nnz + 4 * self._state.size + 100
        length = int(min(remaining, max(_BLOCK_WORK // work, 8), mesa_internals.steps_before_next_event(self)))
        if self.datacollector.has_added_reporters and (collected := self._collected_steps(length)):
            return int(collected[0] - self.steps - 1)
        return length

    def _run_block(self, steps: int, remaining: int) -> None:
        recording = None
        if collected := self._collected_steps(steps):
            # Room for the whole run at once keeps the history in one piece.
            room = self.datacollector.reserve(len(self._collected_steps(remaining)))
            recording = Recording(room[: len(collected)], collected[0] - self.steps, collected.step)
        try:
            self._advance(steps, recording)
        except ValueError:
            if steps == 1:
                raise
        else:
            self._tick += steps
            mesa_internals.skip_steps(self, steps)
            if collected:
                self.datacollector.history.commit(collected)
            return
        # Halve the block to reach the failing step, so that the model stops where single steps would have.
        self._run_block(steps // 2, remaining)
        self._run_block(steps - steps // 2, remaining - steps // 2)

    def _settle_record(self) -> None:
        """Before leaving a step, take a record that is owed; and step 0's again, for whatever was set up since."""
        due = self.steps == 0 or (self._owes_record and self.steps % (self.collect_every or 1) == 0)
        if due and self.collect_every and self.datacollector is self._own_collector:
            self.datacollector.collect(self)
        self._owes_record = False

    def _counted_step(self, *args: object, **kwargs: object) -> None:
        """Stands between Mesa, which has already counted the step, and the ``step`` of this model's class."""
        tick, records = self._tick, self._foreign_records()
        try:
            if self.steps == 1 or self._owes_record:
                with mesa_internals.before_this_step(self):
                    self._settle_record()
            self._in_step = True
            type(self).step(self, *args, **kwargs)
        except BaseException:
            if self._tick == tick:
                mesa_internals.shift_clock(self, -1)
            raise
        finally:
            self._in_step = False
        if self.collect_every and self.steps % self.collect_every == 0 and self._foreign_records() == records:
            self.datacollector.collect(self)

    def _foreign_records(self) -> int:
        """Count the records in a collector that the user put in place, to see whether their ``step`` collects."""
        if self.datacollector is self._own_collector:
            return 0
        return sum(len(values) for values in self.datacollector.model_vars.values())
