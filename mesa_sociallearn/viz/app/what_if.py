"""Changes to try on a running model, each with what it leads to."""

import collections
import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ...abm.model import NetworkModel
from ...core.errors import check_choice, check_count, counted
from ...core.types import Label
from ...graphs.weights import combination_matrix
from ...ising.model import SpinModel
from ...learning.model import SocialLearningModel
from ...learning.theory.plans.actions import Recruiting
from ...learning.theory.prediction import NoPrediction
from ..learning.expectations import try_predict
from ..names import name_of
from .session import Session

# Where theory is silent, copies of the model run this many steps ahead.
_STEPS_AHEAD = 50
_NAMED = 5
Kind = TypeVar("Kind", bound=NetworkModel)


class Comparison(NamedTuple):
    """How many agents favour each hypothesis, as rows of (hypothesis, before, after)."""

    title: str
    rows: list[tuple[str, int, int]]


class Suggestion(NamedTuple):
    """A plan that has not been applied, and the process for which it was made."""

    text: str
    recruits: list[Label]
    goal: Label
    process: object


def recruit(model: SocialLearningModel, nodes: Sequence[Label], goal: Label) -> None:
    """Have agents stop listening and see evidence for ``goal``, as a plan's recruits do, under any rule."""
    process = model.system
    if process.truth is None or len(process.truth.phases) > 1 or len(process.matrices) > 1:
        raise ValueError("Recruiting needs a truth and a network that stay the same, and this scenario's do not.")
    check_choice("hypothesis", goal, model.hypotheses)
    rows = np.array([[model.graph.row(node)] * 2 for node in nodes])
    recruiting = Recruiting(process, model.hypotheses.index(goal), 0)
    if not recruiting.possible(rows).all():
        raise ValueError("A stubborn agent keeps its belief, so it cannot be recruited.")
    matrix = combination_matrix(model.graph, model.weights, model.self_weight)
    model._take_plan(recruiting.matrix_after(matrix, rows), recruiting.process_after(rows).truth)


def silence(model: SocialLearningModel, node: Label) -> None:
    """Have everyone else stop hearing an agent, which goes on hearing them."""
    row = model.graph.row(node)
    listeners = [model.nodes[other] for other in model.graph.adjacency[[row]].nonzero()[1].tolist() if other != row]
    if not listeners:
        raise ValueError(f"Nobody listens to {name_of(model.graph, node)}.")
    if not model.graph.directed:
        # An undirected link would go both ways, and leave the agent deaf too.
        model._relink(model.graph._with(directed=True))
    model.remove_links(listeners=listeners, sources=[node] * len(listeners))


def hold(model: SpinModel, node: Label, spin: int | None) -> None:
    """Hold a spin at 1 or −1, or with ``None`` release it."""
    others = {other: held for other, held in model.clamped.items() if other != node}
    model.clamped = others if spin is None else others | {node: spin}


def _ahead(model: SocialLearningModel) -> list[Label]:
    ahead = copy.deepcopy(model)
    ahead.collect_every = None
    ahead.run(_STEPS_AHEAD)
    return ahead.decisions


def compare(before: SocialLearningModel, after: SocialLearningModel) -> Comparison:
    """Count the predicted winners, or else the decisions a little later, given the same random numbers."""
    first, second = try_predict(before).prediction, try_predict(after).prediction
    if first and second:
        title, favourites = "Predicted in the long run", [first.winner, second.winner]
    else:
        title = f"Decisions at step {after.steps + _STEPS_AHEAD:,}, in one run: another seed may differ"
        favourites = [_ahead(before), _ahead(after)]
    old, new = map(collections.Counter, favourites)
    shown = [label for label in (*after.hypotheses, None) if old[label] or new[label]]
    return Comparison(title, [("undecided" if at is None else str(at), old[at], new[at]) for at in shown])


class WhatIf:
    """The actions of the page's card "What if". A ``goal`` is a hypothesis's position."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._suggestion: Suggestion | None = None
        self._compared: tuple[object, Comparison] | None = None

    def recruit(self, goal: int) -> None:
        """Recruit the chosen agent."""
        node = self._chosen()
        self._recruit([node], self._model(SocialLearningModel).hypotheses[goal])

    def silence(self) -> None:
        """Silence the chosen agent."""
        node = self._chosen()
        self._try(f"silenced {name_of(self._model(SocialLearningModel).graph, node)}", partial(silence, node=node))

    def suggest(self, goal: int, budget: int) -> None:
        """Find whom to recruit, and change nothing yet."""
        model = self._model(SocialLearningModel)
        try:
            plan = model.plan(model.hypotheses[goal], check_count("The number of recruits", budget))
        except NoPrediction:
            raise ValueError(
                "Plans need the log-linear or adaptive rule, a fixed truth, and links that are always heard. "
                "You can still recruit or silence an agent by hand."
            ) from None
        names = [name_of(model.graph, node) for node in plan.actions[:_NAMED]]
        rest = f" and {len(plan.actions) - _NAMED:,} more" * (len(plan.actions) > _NAMED)
        text = plan.summary() + f" Recruit {', '.join(names)}{rest}." * bool(names)
        self._suggestion = Suggestion(text, plan.actions, plan.goal, model.system)

    def apply(self) -> None:
        """Carry out the suggested plan."""
        if not (suggestion := self._standing_suggestion()):
            raise ValueError("The model has changed since that plan was made. Ask for another.")
        self._recruit(suggestion.recruits, suggestion.goal)

    def hold(self, spin: int | None) -> None:
        """Hold the chosen spin, or release it."""
        node = self._chosen()
        name = name_of(self._model(SpinModel).graph, node)
        text = f"released {name}" if spin is None else f"held {name} at {spin:+d}"
        self._session.edit(text, partial(hold, node=node, spin=spin))

    def card(self) -> dict[str, object] | None:
        """Return what the card shows."""
        model, chosen = self._session.model, self._session.viewing.chosen
        if model is None:
            return None
        edits = [edit for edit in self._session.edits if edit.apply]
        card: dict[str, object] = {
            "chosen": None if chosen is None else name_of(model.graph, chosen),
            "last": f"Step {edits[-1].step:,}: {edits[-1].text}." if edits else "",
        }
        if isinstance(model, SpinModel):
            return card | {"held": chosen is not None and int(model.clamped.get(chosen, 0))}
        assert isinstance(model, SocialLearningModel)
        if suggestion := self._standing_suggestion():
            card |= {"plan": suggestion.text, "helps": bool(suggestion.recruits)}
        if self._compared and self._compared[0] is model.system:
            card |= self._compared[1]._asdict()
        return card | {"goals": [str(label) for label in model.hypotheses]}

    def _standing_suggestion(self) -> Suggestion | None:
        process = self._model(SocialLearningModel).system
        return self._suggestion if self._suggestion and self._suggestion.process is process else None

    def _model(self, kind: type[Kind]) -> Kind:
        if not isinstance(self._session.model, kind):
            raise ValueError("That was meant for the previous scenario.")
        return self._session.model

    def _chosen(self) -> Label:
        if self._session.viewing.chosen is None:
            raise ValueError("Click a node, or search for one, first.")
        return self._session.viewing.chosen

    def _recruit(self, nodes: list[Label], goal: Label) -> None:
        who = (
            name_of(self._model(SocialLearningModel).graph, nodes[0])
            if len(nodes) == 1
            else counted(len(nodes), "agent")
        )
        self._try(f"recruited {who} for {goal}", partial(recruit, nodes=nodes, goal=goal))

    def _try(self, text: str, apply: Callable[[SocialLearningModel], None]) -> None:
        model = self._model(SocialLearningModel)
        before = copy.deepcopy(model)
        self._session.edit(text, apply)
        self._compared = model.system, compare(before, model)
