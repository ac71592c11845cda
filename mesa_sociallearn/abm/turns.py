"""Which agents have methods of their own, and whose turn it is to step."""

import functools
from typing import TYPE_CHECKING

import mesa

if TYPE_CHECKING:
    from .model import NetworkModel


def check_turn(agent: mesa.Agent) -> None:
    """Refuse a call of an agent's ``step`` that its model makes too."""
    scratch = vars(agent.model).get("_scratch")
    if scratch and not scratch.taking_turns and agent.model.agent_order is not None:
        raise ValueError(
            f"{type(agent).__name__}.step() was called by hand, as shuffle_do('step') does. The model's super().step() "
            "moves beliefs or spins and then steps each agent once, so keep that call and drop yours. For a random "
            "order, set agent_order = 'random' on the model or its class. To step agents yourself, after "
            "super().step(), set agent_order = None."
        )


def guard_step(kind: type[mesa.Agent]) -> None:
    """Make a class's ``step`` check its turn. An ``AgentSet`` or a loop calls it directly, so nothing else can."""
    step = kind.step
    if getattr(step, "checks_turn", False):
        return

    @functools.wraps(step)
    def guarded(self: mesa.Agent, *args: object, **kwargs: object) -> object:
        check_turn(self)
        return step(self, *args, **kwargs)

    vars(guarded)["checks_turn"] = True
    kind.step = guarded


class Roster:
    """The agents that have methods of their own. It lasts until agents or their methods change.

    Attributes:
        stepping: The agents that have a ``step``.
        outsiders: Those of them that stand on no node.
        stages: The stages that some agent overrides.
        is_stock: Whether there is no such agent at all.
    """

    def __init__(self, model: "NetworkModel") -> None:
        self.stepping = model.overriding("step")
        self.outsiders = [agent for agent in self.stepping if not isinstance(agent, model.stock_agent)]
        self.stages = [stage for stage in model.stock_agent.stages if model.overriding(stage)]
        self.is_stock = not self.stepping and not self.stages
        for kind in set(map(type, self.outsiders)) - {mesa.Agent}:
            guard_step(kind)

    def take_turns(self, model: "NetworkModel") -> None:
        """Call each agent's ``step``."""
        turns, present = list(self.stepping), model.agents
        if model.agent_order == "random":
            model.random.shuffle(turns)
        for agent in turns:
            # An earlier agent may have removed this one.
            if agent in present:
                agent.step()
