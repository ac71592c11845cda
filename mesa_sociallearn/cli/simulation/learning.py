"""What ``run`` and ``predict`` show of social learning."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.errors import counted
from ...core.types import BoolArray, FloatArray, Label, Progress
from ...graphs.components import structure
from ...learning.model import SocialLearningModel
from ...learning.rules import Linear, LogLinear
from ...learning.theory.prediction import Prediction
from ...scenarios.families.learning import agrees, leaders, measured_rate
from ...scenarios.scenario import Scenario
from ...viz.learning.expectations import describe, try_predict
from ...viz.learning.tally import tally
from ..console import print_table, say
from . import reports
from .reports import MOST_LISTED, deliver, identities, paragraph, print_agents, print_heading, run_facts, run_recording
from .senders import NearTerm, list_senders, network_columns, point_to_table, print_network

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Once every agent has this little doubt left, the rest of a curve would be flat.
_DOUBT = 1e-4
_RATE_MEANING = "A rate is how fast the second-best belief decays, in nats a step."


def _checkpoints(steps: int) -> Iterator[int]:
    rounded = (lead * 10**power for power in itertools.count(2) for lead in (1, 2, 3, 5))
    return itertools.chain(itertools.takewhile(lambda step: step < steps, rounded), [steps])


def _draw_beliefs(scenario: Scenario, model: SocialLearningModel, advance: Progress) -> "Figure":
    """Run until every belief has collapsed as predicted, or to the end, and return the figure of that much."""
    from ...viz.learning.overview import plot_overview

    prediction, size = try_predict(model).prediction, model.log_beliefs.size
    collapses = prediction is not None and type(model.rule) is LogLinear
    for checkpoint in _checkpoints(scenario.steps) if collapses else [scenario.steps]:
        run_recording(model, checkpoint, size, advance)
        if prediction and (abs(model.beliefs - prediction.beliefs) < _DOUBT).all():
            break
    others = []
    if type(model.rule) is LogLinear and len(model.nodes) <= MOST_LISTED:
        others.append(scenario.build())
        others[0].rule = Linear()
        run_recording(others[0], model.steps, size, None)
    part = f": the first {model.steps:,} of {scenario.steps:,} steps" if model.steps < scenario.steps else ""
    return plot_overview(model, *others, title=scenario.name + part)


def _report_beliefs(scenario: Scenario, model: SocialLearningModel, table: Path | None, as_json: bool) -> None:

    (prediction, refusal), log_beliefs = try_predict(model), model.log_beliefs
    sends = (prediction.structure if prediction else structure(model.graph)).sends
    columns = identities(model.graph) | {
        "role": np.where(sends, "sender", "receiver").tolist(),
        "truth": list(model.true_hypotheses),
        "decision": list(model.decisions),
        "belief": np.exp(log_beliefs.max(axis=1)).tolist(),
        "measured_rate": measured_rate(log_beliefs, model.steps).tolist(),
    }
    facts = run_facts(scenario) | {"hypotheses": model.hypotheses}
    if prediction:
        agreeing = agrees(leaders(log_beliefs), prediction.best)
        columns |= _prediction_columns(prediction)
        facts |= {"agreement": agreeing.mean(), "discord": prediction.discord}
    else:
        columns |= {name: [None] * len(sends) for name in ("predicted", "tied", "predicted_rate", "effect")}
        facts |= {"agreement": None, "no_prediction": refusal}
    deliver(model.graph, columns, facts, table, as_json)
    if as_json:
        return
    print_heading(scenario, counted(len(sends), "agent"))
    has_rates = prediction is not None and not np.isnan(prediction.rate).all()
    if len(sends) <= MOST_LISTED:
        numbers = ("predicted_rate", "measured_rate") if has_rates else ("belief",)
        print_agents(columns, ("node", "group", "role", "truth", "decision", "predicted", "tied", *numbers))
    else:
        print_table(("agents", "role", "predicted", "decision", "agree"), tally(model))
    say()
    paragraph(describe(model))
    say()
    if prediction:
        _print_agreement(agreeing, prediction, np.array(columns["measured_rate"]), has_rates)
    elif pairs := [pair for pair in zip(columns["truth"], columns["decision"], strict=True) if pair[0] is not None]:
        right = sum(truth == decision for truth, decision in pairs)
        say(f"{right:,} of {counted(len(pairs), 'decision')} match the agent's own truth.")


def _print_agreement(agreeing: BoolArray, prediction: Prediction, measured: FloatArray, has_rates: bool) -> None:

    decided = prediction.winner_index >= 0
    tied = np.count_nonzero(~decided)
    text = (
        f"{np.count_nonzero(agreeing & decided):,} of {counted(len(decided) - tied, 'decision')} match the prediction"
    )
    text += f"; {counted(tied, 'more agent')} had no predicted winner." if tied else "."
    if has_rates and (late := decided & ~agreeing).any():
        slow = np.median(prediction.rate[late])
        text += f" Those that differ have a median predicted rate of {slow:.2g}, and need more --steps."
    paragraph(text)
    if has_rates and (rated := decided & np.isfinite(prediction.rate) & np.isfinite(measured)).any():
        error = np.median(np.abs(measured[rated] / prediction.rate[rated] - 1))
        say(_RATE_MEANING)
        say(f"Measured rates differ from the predicted ones by a median of {error:.1%}.")


def _predict_beliefs(
    name: str, model: SocialLearningModel, top: int, horizon: int | None, table: Path | None, as_json: bool
) -> None:
    prediction, refusal = try_predict(model)
    if prediction is None:
        raise ValueError(f"{name}: {refusal} To simulate it, use: sociallearn run")
    senders = list_senders(prediction.limit, prediction.winner)
    near = NearTerm.of(prediction.limit, horizon)
    columns = network_columns(prediction.limit, near) | _prediction_columns(prediction)
    limits = {
        f"limit_{label}": belief.tolist() for label, belief in zip(model.hypotheses, prediction.beliefs.T, strict=True)
    }
    facts = {
        "scenario": name,
        "hypotheses": model.hypotheses,
        "discord": prediction.discord,
        "senders": senders,
    } | near.facts()
    deliver(model.graph, columns | limits, facts, table, as_json)
    if as_json:
        return
    print_network(prediction.limit, senders, near, top)
    say()
    if len(model.nodes) <= MOST_LISTED:
        print_agents(columns, ("node", "group", "role", "predicted", "tied", "predicted_rate", "effect"))
    else:
        _print_outcomes(prediction, model.hypotheses, top)
    say()
    paragraph(describe(model))
    if (prediction.rate > 0).any():
        say(_RATE_MEANING)
    if len(model.nodes) > MOST_LISTED or table:
        point_to_table(table)


def _print_outcomes(prediction: Prediction, hypotheses: list[Label], top: int) -> None:
    """Print how many agents end at each hypothesis, and how fast."""

    sends, rows = prediction.structure.sends, []
    for winner, _ in collections.Counter(prediction.winner_index.tolist()).most_common(top):
        members = prediction.winner_index == winner
        rates = (reports.rounded_rate(summary(prediction.rate[members])) for summary in (np.median, np.min))
        counts = (int(np.sum(members & role)) for role in (sends, ~sends))
        rows.append(("tied" if winner < 0 else str(hypotheses[winner]), *counts, *rates))
    print_table(("will believe", "sending agents", "receivers", "median rate", "slowest rate"), rows)


def _prediction_columns(prediction: Prediction) -> dict[str, Sequence[object]]:
    """Return each agent's predicted winner, the hypotheses tied for that, its collapse rate and the effect on it."""
    tied = [prediction.tied.get(node) for node in prediction.nodes]
    return {
        "predicted": prediction.winner,
        "tied": [labels and " or ".join(map(str, labels)) for labels in tied],
        "predicted_rate": prediction.rate.tolist(),
        "effect": prediction.effect,
    }


REPORTS = reports.FamilyReports(_draw_beliefs, _report_beliefs, _predict_beliefs)
