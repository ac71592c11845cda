"""Making sure that each agent steps once in a step."""

import functools

import mesa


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
