"""What theory says of a model, in the forms that figures and pages show."""

import collections
import weakref
from typing import NamedTuple

import numpy as np

from ...core.errors import counted
from ...core.types import FloatArray, Label
from ...graphs.components import structure
from ...learning.model import SocialLearningModel
from ...learning.theory.prediction import Prediction


class PredictionAttempt(NamedTuple):
    """A prediction, or the reason why there is none."""

    prediction: Prediction | None
    refusal: str = ""


class _Known(NamedTuple):
    system: object
    edit: tuple[int, int | None]
    attempt: PredictionAttempt


_known: weakref.WeakKeyDictionary[SocialLearningModel, _Known] = weakref.WeakKeyDictionary()


def _last_edit(model: SocialLearningModel) -> tuple[int, int | None]:
    """Return the step of the last change by hand, and a hash that tells apart assignments of beliefs at that step."""
    if not (step := model._edited_at):
        return step, hash(model.log_prior.tobytes())
    return step, hash(model._state.tobytes()) if step == model._tick else None


def try_predict(model: SocialLearningModel) -> PredictionAttempt:
    """Return the model's prediction, which is worked out again only after its process or beliefs were changed."""
    known, edit = _known.get(model), _last_edit(model)
    if known is None or known.system is not model.system or known.edit != edit:
        try:
            found = PredictionAttempt(model.predict())
        except ValueError as refusal:
            found = PredictionAttempt(None, str(refusal))
        known = _known[model] = _Known(model.system, edit, found)
    return known.attempt


def decay_rates(model: SocialLearningModel, agent: Label) -> FloatArray:
    """Return the predicted slope of each of an agent's log-beliefs, in nats a step; NaN where there is none."""
    prediction, row = try_predict(model).prediction, model.graph.row(agent)
    if prediction is None or not prediction.best[row].any():
        return np.full(len(model.hypotheses), np.nan)
    divergence = prediction.divergence[row]
    return np.where(prediction.best[row], np.nan, divergence[prediction.best[row]].min() - divergence)


def telling_agents(model: SocialLearningModel, most: int) -> list[Label]:
    """Return the agents that show most of what happens: receivers first, led by a typical one for each winner."""
    prediction = try_predict(model).prediction
    sends = (prediction.structure if prediction else structure(model.graph)).sends
    winners = prediction.winner_index if prediction else np.zeros(len(sends), dtype=int)
    repeats = np.ones(len(sends), dtype=bool)
    outcomes = 2 * winners + sends
    by_rate = np.lexsort((prediction.rate, outcomes)) if prediction else np.argsort(outcomes, kind="stable")
    _, firsts, counts = np.unique(outcomes[by_rate], return_index=True, return_counts=True)
    repeats[by_rate[firsts + (counts - 1) // 2]] = False
    return [model.nodes[row] for row in np.sort(np.lexsort((repeats, sends))[:most])]


def describe(model: SocialLearningModel) -> str:
    """Return a sentence or two on where the beliefs of a model are heading."""
    prediction, refusal = try_predict(model)
    if prediction is None:
        # The rest of a refusal is advice for programmers.
        return f"No prediction: {refusal.partition('. ')[0].removesuffix('.')}."
    # Theory speaks of mind control wherever a sender sets the outcome, but nobody is misled into their own truth.
    effects = [
        "learning the truth" if effect == "mind control" and winner == truth else effect
        for effect, winner, truth in zip(prediction.effect, prediction.winner, model.true_hypotheses, strict=True)
    ]
    outcomes = collections.Counter(zip(effects, prediction.winner, strict=True))
    receivers = [(effect, winner, count) for (effect, winner), count in outcomes.most_common() if effect]
    if np.isnan(prediction.rate).all():
        return _soft_outcome(prediction)
    if not receivers:
        parts = [
            f"{counted(count, 'agent')} {_verdict(winner, count)}" for (_, winner), count in outcomes.most_common()
        ]
        return f"Everyone sends, so each group learns from its own data: {_some(parts)}."
    reasons = {"mind control": ", as a sender does", "truth in between": ", which none of their senders believes"}
    reasons["steady"] = " on average, but never grow certain, as their senders bring no evidence"
    sentences = []
    for effect in dict.fromkeys(effect for effect, _, _ in receivers):
        (winner, count), *rest = [(winner, count) for kind, winner, count in receivers if kind == effect]
        parts = [f"{counted(count, 'receiver')} {_verdict(winner, count)}", *(f"{n:,} at {other}" for other, n in rest)]
        sentences.append(f"{effect.capitalize()}: {_some(parts)}{reasons.get(effect, '')}.")
    return " ".join(sentences + ["The receivers are in discord."] * prediction.discord)


def standing(model: SocialLearningModel) -> str:
    """Return a sentence on what agents decide now, and on the truth if all share one."""
    counts = collections.Counter(model.decisions)
    counts.pop(None, None)
    parts = [f"{decision} ({counted(count, 'agent')})" for decision, count in counts.most_common()]
    truth, *others = set(model.true_hypotheses) or {None}
    clause = "" if others or truth is None else f"; the truth is {truth}"
    return f"Decisions now: {_some(parts) or 'all tied'}{clause}."


def _soft_outcome(prediction: Prediction) -> str:
    mixed = int(np.sum(prediction.beliefs.max(axis=1) < 1 - 1e-9))
    if not mixed:
        return "Linear rule: every agent comes to share the belief of its senders."
    return (
        f"Linear rule: no collapse for {counted(mixed, 'receiver')}, whose belief stays split between the senders' "
        "truths, in proportion to their weights."
    )


def _verdict(winner: Label, count: int) -> str:
    ending = "s" if count == 1 else ""
    return f"stay{ending} undecided" if winner is None else f"end{ending} at {winner}"


def _some(parts: list[str], most: int = 3) -> str:
    shown = parts if len(parts) <= most else [*parts[:most], "fewer elsewhere"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
