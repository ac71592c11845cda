"""Stepping and running: one step at a time where users' code takes part, and otherwise in compiled blocks."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import mesa
import numpy as np
import pandas as pd

from ..core.display import as_html
from ..core.errors import check_choice, check_count, counted
from ..core.seeds import as_key, as_seed
from ..core.types import Array, Label, Progress, Saved, Seed
from ..graphs.graph import Graph
from . import mesa_internals
from .agent import NodeAgent
from .batching.model import BatchingModel, Scratch
from .collector import ArrayCollector
from .history import StateReader, check_history
from .population import AgentClasses
from .savepoint import Savepoint, interrupts_held

# A block of steps covers about this many edges, so that progress and Ctrl-C get through several times a second.
_BLOCK_WORK = 200_000_000


class Recording(NamedTuple):
    """Where a block of steps stores states: ``states[i]`` is the state after ``first + i * every`` of its steps."""

    states: Array
    first: int
    every: int


class NetworkModel(BatchingModel):
    """The base of both families of models.

    A family calls ``__init__``, sets ``_state`` and ``_reader``, then calls ``_start``. It supplies ``stock_agent``,
    ``_advance`` and ``_adopt_graph``, and draws its noise from ``_key`` and ``_tick``.
    """

    #: The raw state, as the collector stores it.
    _state: Array
    _reader: StateReader
    #: The order of agents' own steps: "fixed", "random", or None if the model's ``step`` calls them itself.
    agent_order: str | None = "fixed"

    def __init__(self, graph: Graph, agent_class: AgentClasses, collect_every: int | None, rng: Seed) -> None:
        self._scratch = Scratch()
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

    def __repr__(self) -> str:
        if "_reader" not in vars(self):
            return f"<{type(self).__name__}, not yet built>"
        agents = counted(len(self.nodes), "agent")
        summary = self._reader.model_vars(self._state[None]) if self.nodes else {}
        shown = [f"{name} = {values[0]:.3g}" for name, values in summary.items()]
        ending = ", ".join(shown[:4]) + ", …" * (len(shown) > 4)
        return f"<{type(self).__name__} of {agents} at step {self.steps:,}{ending and ': '}{ending}>"

    def _repr_html_(self) -> str:
        columns = {name: values[0] for name, values in self._reader.agent_vars(self._state[None]).items()}
        return as_html(repr(self)[1:-1], pd.DataFrame(columns, pd.Index(self.nodes, name="node", tupleize_cols=False)))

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
        """Whether a subclass, an agent, a scheduled event or an observer of the clock has a say in the coming steps."""
        return self._overrides_a_step() or self._is_directed()

    def _is_directed(self) -> bool:
        """Whether anything but its own and its agents' methods decides how the model goes on."""
        observed = not all(map(mesa_internals.is_recorder, mesa_internals.clock_observers(self)))
        return observed or not self.running or mesa_internals.steps_before_next_event(self) < math.inf

    def _overrides_a_step(self) -> bool:
        return (
            type(self).step is not NetworkModel.step
            or not self._roster().is_stock
            or mesa_internals.has_step_of_its_own(self)
        )

    def _needs_single_steps(self) -> bool:
        """Whether users' code runs in every step."""
        return self._overrides_a_step() or self.datacollector is not self._own_collector

    def step(self) -> None:
        """Take one step of the dynamics, then call ``step`` on every agent that has its own, in ``agent_order``."""
        self._advance(1, None)
        self._tick += 1
        if self.agent_order != "fixed" and self.agent_order is not None:
            check_choice("agent_order", self.agent_order, ("fixed", "random"))
        if self.agent_order and (roster := self._roster()).stepping:
            self._scratch.taking_turns, self._scratch.earlier = True, {}
            try:
                roster.take_turns(self)
            finally:
                self._scratch.taking_turns, self._scratch.earlier = False, None

    def _has_moved(self) -> bool:
        """Whether the dynamics have moved in the step under way."""
        return self._in_step and self._tick > self._scratch.first_tick

    def run(self, steps: int, progress: Progress | None = None) -> None:
        """Take many steps, with the same result as that many calls of ``step``, or stop once ``running`` is false.

        Ctrl-C stops it between two steps.

        Args:
            steps: How many.
            progress: Called with the number of steps just taken, several times a second.
        """
        end = self.steps + check_count("steps", steps, 0)
        self._check_run(end - self.steps)
        if self.collect_every:
            check_history(len(self._collected_steps(end - self.steps)), self._state)
        self._settle_record()
        if self._needs_single_steps():
            with interrupts_held() as deliver_interrupt:
                self._run_until(end, progress, deliver_interrupt)
        else:
            self._run_until(end, progress, None)

    def _run_until(self, end: int, progress: Progress | None, between: Callable[[], None] | None) -> None:
        while (remaining := end - self.steps) > 0 and self.running:
            before = self._scratch.finished = self.steps
            try:
                if (block := self._block_length(remaining)) > 0:
                    self._run_block(block, remaining)
                else:
                    self.step()
            except BaseException:
                mesa_internals.set_clock(self, self._scratch.finished)
                raise
            if progress:
                progress(self.steps - before)
            if between:
                between()

    def reset_rng(self, rng: Seed = None) -> None:
        """Reseed the model, its compiled draws included."""
        super().reset_rng(None if rng is None else as_seed(rng))
        self._key = as_key(self.rng)

    def _use_key(self, key: np.uint64) -> None:
        """Take the compiled draws from another key."""
        self._key = key

    def _collected_steps(self, steps: int) -> range:
        every = self.collect_every
        return range(self.steps + every - self.steps % every, self.steps + steps + 1, every) if every else range(0)

    def _block_length(self, remaining: int) -> int:
        if self._needs_single_steps() or mesa_internals.clock_observers(self):
            return 0
        work = self._graph._entries + 4 * self._state.size + 100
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
            self._all_or_nothing(False, 0, self._take_block, steps, recording, collected)
        except ValueError:
            if steps == 1:
                raise
        else:
            return
        # Halve the block to reach the failing step, so that the model stops where single steps would have.
        self._run_block(steps // 2, remaining)
        self._run_block(steps - steps // 2, remaining - steps // 2)

    def _take_block(self, steps: int, recording: Recording | None, collected: range) -> None:
        self._advance(steps, recording)
        self._tick += steps
        mesa_internals.skip_steps(self, steps)
        if collected:
            self._own_collector.commit(collected)

    def _settle_record(self) -> None:
        """Before leaving a step, take a record that is owed; and step 0's again, for whatever was set up since."""
        due = self.steps == 0 or (self._owes_record and self.steps % (self.collect_every or 1) == 0)
        if due and self.collect_every and self.datacollector is self._own_collector:
            self.datacollector.collect(self)
        self._owes_record = False

    def _counted_step(self, *args: object, **kwargs: object) -> None:
        """Stands between Mesa, which has already counted the step, and the ``step`` of this model's class."""
        thorough = self._needs_single_steps() or self._own_collector.has_added_reporters
        self._all_or_nothing(thorough, 1, self._take_step, args, kwargs)

    def _take_step(self, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        if self.steps == 1 or self._owes_record:
            with mesa_internals.before_this_step(self):
                self._settle_record()
        records, self._scratch.first_tick, self._in_step = self._foreign_records(), self._tick, True
        type(self).step(self, *args, **kwargs)
        self._in_step = False
        if self.collect_every and self.steps % self.collect_every == 0 and self._foreign_records() == records:
            self.datacollector.collect(self)

    def _all_or_nothing(self, thorough: bool, counted: int, action: Callable[..., None], *arguments: object) -> None:
        """Take steps, of which Mesa has ``counted`` some already. If anything is raised, leave no trace of them."""
        before, savepoint = self.steps - counted, Savepoint(self, thorough)
        try:
            action(*arguments)
            savepoint.release()
            self._scratch.finished = self.steps
        except BaseException:
            savepoint.release()
            savepoint.undo()
            mesa_internals.shift_clock(self, -counted)
            self._own_collector.forget_after(before)
            self._scratch.finished, self._scratch.taking_turns = before, False
            raise

    def _mark(self, savepoint: Savepoint, thorough: bool) -> None:
        """Add to a savepoint what changes in place. A family adds its state."""
        if not thorough:
            return
        own, collector = self._own_collector, self.datacollector
        savepoint.keep_with_parts(self)
        if self._columns:
            savepoint.on_undo(self._columns.mark())
        if collector is not own or own.has_added_reporters or own.tables:
            savepoint.on_undo(mesa_internals.mark_collector(own._added if collector is own else collector))
        if cancel_events := mesa_internals.mark_events(self):
            savepoint.on_undo(cancel_events)
        for agent in self._roster().outsiders:
            savepoint.keep(agent)
        savepoint.on_undo(self._forget_later_steps)

    def _forget_later_steps(self) -> None:
        self._own_collector.forget_after(self.steps)
        self._overrides.clear()

    def _mark_population(self) -> None:
        """Before agents come or go in a step, remember who is here."""
        for savepoint in self._scratch.savepoints:
            if id(self) not in savepoint.has_population:
                self._build_agents()
                savepoint.has_population.add(id(self))
                savepoint.on_undo(functools.partial(self._reseat, dict(self._seated)))
                savepoint.on_undo(mesa_internals.mark_agents(self))

    def _reseat(self, seated: dict[Label, NodeAgent]) -> None:
        changed = {node for node, _ in self._seated.items() ^ seated.items()}
        self._seated.clear()
        self._seated.update(seated)
        if (grid := self._own_grid) is not None:
            for node in changed:
                grid.note_arrival(node) if node in seated else grid.note_departure(node)

    def _change_graph(self, graph: Graph, agent_class: AgentClasses | None, newcomers: Mapping[str, object]) -> None:
        if self._scratch.savepoints and graph.nodes is not self.nodes and graph.nodes != self.nodes:
            self._mark_population()
        super()._change_graph(graph, agent_class, newcomers)

    def register_agent(self, agent: mesa.Agent) -> None:
        """Called by Mesa for each new agent."""
        if not isinstance(agent, NodeAgent):
            self._mark_population()
        super().register_agent(agent)

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Called by Mesa for each agent that is removed."""
        self._mark_population()
        super().deregister_agent(agent)

    def _foreign_records(self) -> int:
        """Count the records in a collector that the user put in place, to see whether their ``step`` collects."""
        if self.datacollector is self._own_collector:
            return 0
        return sum(len(values) for values in self.datacollector.model_vars.values())
