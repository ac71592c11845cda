"""What the theory assumes of a model, and the refusal when it does not hold.

Every question to the theory starts at ``described_process``. That lists what the theory knows, and refuses the rest:
a new field of the process, stage of a rule, hook of an agent or way to edit a model is refused until it is named here.
"""

import dataclasses
import inspect
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mesa.space import NetworkGrid

from ...abm.mesa_internals import clock_observers, has_step_of_its_own, is_recorder, steps_before_next_event
from ..process.assignment import Assignment, Cohort
from ..process.process import LearningProcess
from ..rules import HOOKS
from .divergence import pairs
from .own_steps import interference, steps_once

if TYPE_CHECKING:
    from ..model import SocialLearningModel

#: The fields of a process that the theory reads. Any other must have its default value.
_DESCRIBED = ("graphs", "matrices", "hypotheses", "likelihood", "truth", "observations", "rule", "stubborn")
#: The same for a rule's stages.
_DESCRIBED_STAGES = ("update", "share", "pool", "self_aware")


class NoPrediction(ValueError):
    """The theory does not describe these dynamics. Simulating them still works."""


def refusal(cause: str) -> NoPrediction:
    """Return the error for a process that only a simulation describes."""
    return NoPrediction(f"{cause} Run the model, or use simulate(), to see what happens.")


def described_process(model: "SocialLearningModel", asker: str, may_stop: bool = True) -> LearningProcess:
    """Return the model's process, once sure that its steps are those of a built-in rule on a fixed graph.

    A question about given steps passes ``may_stop=False``, since a run that stops never reaches them.
    """
    if not model.nodes:
        raise NoPrediction(f"{asker} needs agents, but this model has none left.")
    process = model.system
    for departures in (_in_process(process), _in_agents(model), _in_steps(model, may_stop)):
        for departure in departures:
            raise refusal(f"{asker} {departure}.")
    return process


def require_same_since_start(model: "SocialLearningModel", asker: str) -> None:
    """Refuse a model whose beliefs do not come from its present process alone."""
    if model._edited_at:
        raise NoPrediction(
            f"{asker} needs a process that has been the same since step 0, but this model's beliefs, graph, rule or "
            f"data were changed after step {model._edited_at:,}. Build a model with the present settings, and run that."
        )


def _in_process(process: LearningProcess) -> Iterator[str]:
    rule = type(process.rule).__name__
    for hook in filter(process.rule.overrides, HOOKS):
        yield f"cannot describe {rule}, which has its own {hook}"
    stages = process.rule.stages(process.hypotheses)
    for name in stages._fields:
        if name not in _DESCRIBED_STAGES and getattr(stages, name) != stages._field_defaults[name]:
            yield f"cannot describe {rule}, which sets {name}"
    if process.evidence:
        yield "needs the distribution that observations come from, but this model is given their evidence"
    if len(process.matrices) > 1:
        yield "needs a fixed graph, but this one switches"
    if process.link_loss:
        yield f"needs a fixed graph, but this one loses links (link_loss={process.link_loss:g})"
    for field in dataclasses.fields(process):
        value, default = getattr(process, field.name), field.default
        is_default = value is default or (isinstance(value, bool | int | float | str) and value == default)
        if not is_default and field.name not in (*_DESCRIBED, "switching", "forged", "honest"):
            yield f"cannot describe a model with {field.name}"


def _in_agents(model: "SocialLearningModel") -> Iterator[str]:
    for name, member in vars(model.stock_agent).items():
        if inspect.isfunction(inspect.unwrap(member)) and not name.startswith("_") and name != "step":
            for agent in model.overriding(name):
                who = f"agent {agent.node!r} ({type(agent).__name__})"
                yield f"describes stock agents only, but {who} overrides {name}()"


def _in_steps(model: "SocialLearningModel", may_stop: bool) -> Iterator[str]:
    stock = next(kind for kind in type(model).__mro__ if kind.__module__.partition(".")[0] == "mesa_sociallearn")
    only = "describes stock dynamics only, but"
    if model._steered:
        yield f"{only} a step() of this model or of its agents changes beliefs, the graph or the rule"
    if steps_before_next_event(model) < math.inf:
        yield f"{only} this model has scheduled events"
    if not may_stop and not model.running:
        yield "needs a model that goes on, but this one's running is false"
    if has_step_of_its_own(model):
        yield f"{only} this model has been assigned a step() of its own"
    own: dict[object, tuple[str, object]] = {}
    for kind in type(model).__mro__:
        for name, member in vars(kind).items() if kind not in stock.__mro__ else ():
            if name == "step" and not steps_once(inspect.unwrap(member)):
                yield f"{only} {kind.__name__}.step() does not call super().step() exactly once"
            if callable(getattr(stock, name, None)) and not name.startswith("__"):
                if name.startswith("_"):
                    yield f"{only} {kind.__name__} overrides {name}()"
                if name in ("step", "run"):
                    own[member] = f"{kind.__name__}.{name}()", member
    for agent in model.overriding("step"):
        own[getattr(agent.step, "__func__", agent.step)] = f"{type(agent).__name__}.step()", agent.step
    for handler in itertools.filterfalse(is_recorder, clock_observers(model)):
        own[handler] = "an observer of time", handler
    if own:
        members = {"G", "LearningAgent", "_engine"}.union(*map(dir, (stock, model.stock_agent, NetworkGrid)))
        members |= set() if may_stop else {"running"}
        owners = [model, *(() if model._unbuilt else model.agents)]
        for name, step in own.values():
            if found := interference(step, owners, members - {"run"} if name.endswith("run()") else members):
                effect = "stop the run" if found == "assigns running" else "change beliefs, the graph or the rule"
                yield f"{only} {name} {found}, and so may {effect}"


def fixed_truth(process: LearningProcess, asker: str) -> Assignment:
    """Return each agent's true distribution, once sure that there is one and that it stays."""
    if process.truth is None or process.observations is not None:
        raise NoPrediction(
            f"{asker} needs the distribution that the observations come from, but this model is given the "
            "observations themselves. Build it with truth= in their place."
        )
    if len(process.truth.phases) > 1:
        raise refusal(f"{asker} needs a fixed truth, but this one changes.")
    parts = []
    for rows, true in process.truth.phases[0].parts:
        if (drawn := true.as_drawn()) is None:
            raise refusal(
                f"{asker} needs the density of the truth's draws, but {type(true).__name__} has its own sample() and "
                "no log_density() to go with it."
            )
        parts.append(Cohort(rows, drawn))
    for _, true, family in pairs(Assignment(tuple(parts)), process.likelihood) if process.data.shape else ():
        if family[:1].divergence(true[:1, None]) is None or family[:1].fluctuations(true[:1, None]) is None:
            raise refusal(
                f"{asker} knows vectors only in closed form, as with MultivariateGaussian, and has none for "
                f"{type(family).__name__} under {type(true).__name__}."
            )
    return Assignment(tuple(parts))
