"""Which agents have methods of their own, and which of those are called together."""

import copy
from typing import TYPE_CHECKING

import mesa
import numpy as np

from ...core.types import IntArray
from ..agent import NodeAgent
from ..turns import guard_step
from .views import AgentBatch, is_batched, plain_attributes, view_of

if TYPE_CHECKING:
    from ..model import NetworkModel


class Roster:
    """The agents that have methods of their own. It lasts until agents, or the names that they hold, change.

    Attributes:
        stepping: The agents that have a ``step``.
        outsiders: Those of them that stand on no node.
        stages: The stages that some agent overrides.
        is_stock: Whether no agent overrides anything.
        alone: For each stage, and for ``step``, the agents that are called one at a time.
        batches: For each, a view for each class whose method is batched.
        plans: What a family has worked out from this roster, by name.
        turns: The agents and views to step, in order. A batch takes the turn of its first agent.
    """

    def __init__(self, model: "NetworkModel") -> None:
        self.seated, self.stepping = model._seated, model.overriding("step")
        self.stages = [stage for stage in model.stock_agent.stages if model.overriding(stage)]
        self.is_stock = not self.stepping and not self.stages
        self.alone: dict[str, list[mesa.Agent]] = {}
        self.batches: dict[str, list[AgentBatch]] = {}
        #: For each view, by id: its agents, and the names of their plain attributes.
        self.members: dict[int, tuple[list[NodeAgent], frozenset[str]]] = {}
        self.plans: dict[str, object] = {}
        for method in (*model.stock_agent.stages, "step"):
            self.turns = self._sort(model, method)
        self.outsiders = [agent for agent in self.alone["step"] if not isinstance(agent, NodeAgent)]
        for kind in set(map(type, self.outsiders)) - {mesa.Agent}:
            guard_step(kind)

    def _sort(self, model: "NetworkModel", method: str) -> list[mesa.Agent]:
        agents = model.overriding(method)
        kinds = {kind for kind in set(map(type, agents)) if is_batched(getattr(kind, method))}
        for kind in kinds:
            if not issubclass(kind, NodeAgent):
                raise ValueError(f"{kind.__name__} stands on no node, so it has no rows to batch. Drop @sl.batched.")
        groups: dict[object, list[NodeAgent]] = {}
        for agent in agents:
            groups.setdefault(type(agent) if type(agent) in kinds and method not in vars(agent) else agent, []).append(
                agent
            )
        order = [self._view(model, group) if key in kinds else group[0] for key, group in groups.items()]
        self.alone[method] = [each for each in order if not isinstance(each, AgentBatch)]
        self.batches[method] = [each for each in order if isinstance(each, AgentBatch)]
        return order

    def _view(self, model: "NetworkModel", agents: list[NodeAgent]) -> AgentBatch:
        index, plain = model.graph.index, plain_attributes(agents)
        rows = slice(None) if len(agents) == len(index) else np.sort([index[agent.node] for agent in agents])
        view = view_of(model, type(agents[0]), rows, plain)
        self.members[id(view)] = agents, plain
        return view

    def view_like(self, model: "NetworkModel", batch: AgentBatch, cells: IntArray | slice) -> AgentBatch:
        """Return a view of some cells, which may repeat, whose agents all belong to one of the ``batches``."""
        agents, plain = self.members[id(batch)]
        return view_of(model, type(agents[0]), cells, plain)

    def for_runs(self, model: "NetworkModel", rows: IntArray) -> "Roster":
        """Return this roster for a model that stands for many runs, whose cells hold the agents in these rows."""
        twin, views = copy.copy(self), {}
        for batch in (batch for batches in self.batches.values() for batch in batches):
            cells = batch.cells if isinstance(batch.cells, slice) else np.flatnonzero(np.isin(rows, batch.cells))
            views[id(batch)] = self.view_like(model, batch, cells)
        twin.batches = {method: [views[id(each)] for each in batches] for method, batches in self.batches.items()}
        twin.members = {id(views[key]): members for key, members in self.members.items()}
        twin.plans = {}
        twin.turns = [views[id(each)] for each in self.turns]
        return twin

    def take_turns(self, model: "NetworkModel") -> None:
        """Call each agent's ``step``."""
        turns, present = list(self.turns), model.agents
        if model.agent_order == "random" and len(turns) > 1:
            model.random.shuffle(turns)
        for turn in turns:
            # An earlier turn may have removed agents.
            if not isinstance(turn, AgentBatch):
                if turn in present:
                    turn.step()
            elif model._overrides.get("step") is self.stepping:
                turn.step()
            elif left := [agent for agent in self.members[id(turn)][0] if agent in present]:
                self.view_like(model, turn, np.sort([agent.row for agent in left])).step()
