"""The components that show a social-learning model."""

from html import escape

import numpy as np
import solara

from ...core.errors import counted
from ...core.types import IntArray, Label
from ...learning.engine.beliefs import decisions
from ...learning.model import SocialLearningModel
from ..learning.beliefs import belief_trace, predicted_decay, roomy_depth
from ..learning.decisions import KEY_TITLE, decision_palette, decision_shades, role_bands
from ..learning.expectations import describe, standing, telling_agents, try_predict
from ..learning.shares import share_trace
from ..learning.sources import evidence_behind, horizon_of, trusted_links
from ..learning.tally import TallyRow, tally
from ..marks import marks_of
from ..names import name_of
from ..panel import roomy
from ..style import TIED, colours, hypothesis_key
from ..viewing import chosen_row, laid_out, viewing
from . import markup, scene
from .choosing import Search, agent_list, card

_MOST_SOURCES, _MOST_INFLUENTIAL, _MOST_GROUPS, _MOST_BELIEFS = 4, 8, 8, 8


@solara.component
def Decisions(model: SocialLearningModel, frame: int) -> None:
    """The network, with each agent in the colour of its decision."""
    graph, first, used, row = model.graph, laid_out(model), trusted_links(model), chosen_row(model)
    count, moment = len(model.hypotheses), None if used is None else frame
    palette = solara.use_memo(lambda: scene.palette_of(decision_palette(count)), [count])
    links, remark = solara.use_memo(lambda: scene.links_part(graph, used), [graph, moment])
    description = f"The network of {counted(len(graph), 'agent')}, coloured by decision"
    parts = {
        "places": solara.use_memo(lambda: scene.network_places(first), [first]),
        "bands": solara.use_memo(lambda: scene.bands_part(role_bands(graph, first)), [graph, first]),
        "chosen": solara.use_memo(lambda: scene.chosen_part(graph, row, used), [graph, row, moment]),
        "state": scene.state_part(decision_shades(model.log_beliefs), palette, description, model.steps, frame),
    }
    with solara.Div(classes=["sociallearn-stack"]):
        scene.Scene(**parts, links=links, pulls="null", event_choose=scene.by_row(model.nodes, viewing(model).choose))
        remarks = "; ".join(filter(None, (KEY_TITLE, remark)))
        solara.HTML(unsafe_innerHTML=markup.key(hypothesis_key(model.hypotheses), remarks))


@solara.component
def Beliefs(model: SocialLearningModel, frame: int, first: Label = None) -> None:
    """The chosen agent: who it is, what it believes, whose evidence that comes from, and its curves."""
    index, horizon = model.graph.index, horizon_of(model)
    # The default agent is picked once, so that it does not change with the prediction.
    shown = solara.use_ref(first)
    known = [node for node in (viewing(model).chosen, shown.current) if node is not None and node in index]
    agent = shown.current = known[0] if known else telling_agents(model, 1)[0]
    trace = solara.use_memo(lambda: belief_trace(model, [agent]), [model, agent, laid_out(model)])
    sources = solara.use_memo(
        lambda: _leaders(model, agent, horizon, _MOST_SOURCES), [model.system, model.graph, agent, horizon]
    )
    steps, log_beliefs = trace.follow(model)
    values, end, inks = log_beliefs[:, 0], roomy(steps[-1], 50), colours(len(model.hypotheses))
    span, ends = predicted_decay(model, agent, steps, values, end)
    depth, marks = max(roomy_depth(values, ends[1]), 1), marks_of(model, viewing(model).marks)

    upper = markup.Chart("belief", end, -0.04, 1.04)
    upper.curves(steps, np.exp(values), inks)
    dashed = " (dashed: predicted)" if np.isfinite(ends).any() else ""
    lower = markup.Chart(f"log-belief{dashed}", end, -1.03 * depth, 0.04 * depth)
    lower.curves(span, ends, inks, dashed=True)
    lower.curves(steps, values, inks)
    description = f"The beliefs of {name_of(model.graph, agent)} at each step"
    charts = markup.picture(description, model.steps, frame, upper.html(marks), lower.html(marks, "step"))

    now = np.exp(values[-1])
    likeliest = sorted(np.argsort(-now, kind="stable")[:_MOST_BELIEFS].tolist())
    beliefs = markup.key({f"{model.hypotheses[at]}: {markup.percent(now[at])}": inks[at] for at in likeliest})
    with solara.Div(classes=["sociallearn-stack"]):
        Search(model, frame)
        solara.HTML(unsafe_innerHTML=card(model.graph, index[agent], *_facts(model, index[agent])) + beliefs)
        solara.HTML(unsafe_innerHTML=charts, classes=["sociallearn-stack"])
        agent_list(model, *sources)


def _leaders(model: SocialLearningModel, agent: Label | None, horizon: int, most: int) -> tuple[str, dict[int, str]]:
    """Return a heading, and the rows and shares of those whose evidence counts most with an agent, or with all."""
    shares, basis = evidence_behind(model, agent, horizon)
    rows = np.argsort(-shares, kind="stable")[:most].tolist()
    heading = f"{'Most influential' if agent is None else 'Whose evidence it holds'} {basis}:"
    return heading, {row: f"({markup.percent(shares[row])})" for row in rows if shares[row] > 0}


def _facts(model: SocialLearningModel, row: int) -> list[str]:
    facts = []
    truth, phase = model.system.truth, model._engine.phase[0]
    if truth and phase >= 0 and (own := truth.labels[phase][row]) >= 0:
        facts.append(f"its truth: {model.hypotheses[own]}")
    if prediction := try_predict(model).prediction:
        winner = prediction.winner_index[row]
        facts.insert(0, "sender" if prediction.structure.sends[row] else "receiver")
        facts.append(f"predicted: {model.hypotheses[winner] if winner >= 0 else 'a tie'}")
    return facts


@solara.component
def Population(model: SocialLearningModel, frame: int) -> None:
    """The model as a whole: shares of decisions over time and in each group, and the most influential agents."""
    trace, horizon = solara.use_memo(lambda: share_trace(model), [model]), horizon_of(model)
    influential = solara.use_memo(
        lambda: _leaders(model, None, horizon, _MOST_INFLUENTIAL), [model.system, model.graph, horizon]
    )
    steps, shares = trace.follow(model)
    inks = [*colours(len(model.hypotheses)), TIED]
    chart = markup.Chart("share of agents at each decision", roomy(steps[-1], 50), 0, 100, "%")
    chart.stack(steps, 100 * shares, inks)
    drawn = chart.html(marks_of(model, viewing(model).marks), "step")
    labels = [*model.hypotheses, "tied"]
    commonest = sorted(at for at in np.argsort(-shares[-1])[:_MOST_BELIEFS].tolist() if shares[-1, at])
    now = markup.key({f"{labels[at]}: {markup.percent(shares[-1, at])}": inks[at] for at in commonest})
    with solara.Div(classes=["sociallearn-population"]):
        picture = markup.picture("The share of agents at each decision, at each step", model.steps, frame, drawn)
        solara.HTML(unsafe_innerHTML=picture + now + _groups(model, labels, inks), classes=["sociallearn-stack"])
        agent_list(model, *influential)


def _groups(model: SocialLearningModel, labels: list[Label], inks: list[str]) -> str:
    """Return a bar for each of the largest groups, divided among its members' decisions."""
    if not (groups := model.graph.groups):
        return ""
    chosen = decisions(model.log_beliefs) % len(labels)

    def line(name: Label, rows: IntArray) -> str:
        counts = np.bincount(chosen[rows], minlength=len(labels))
        held = {at: escape(f"{labels[at]}: {counts[at]:,}") for at in np.flatnonzero(counts).tolist()}
        parts = (f'<i style="flex:{counts[at]};background:{inks[at]}" title="{text}"></i>' for at, text in held.items())
        bar = f'<div role="img" aria-label="{", ".join(held.values())}">{"".join(parts)}</div>'
        return f"<span>{escape(str(name))} ({len(rows):,})</span>{bar}"

    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    if len(ranked) > _MOST_GROUPS:
        rest = [rows for _, rows in ranked[_MOST_GROUPS - 1 :]]
        ranked[_MOST_GROUPS - 1 :] = [(f"{len(rest):,} other groups", np.concatenate(rest))]
    return f'<div class="sociallearn-groups">{"".join(line(*group) for group in ranked)}</div>'


@solara.component
def Tally(model: SocialLearningModel, frame: int) -> None:
    """The table of predicted against present decisions."""
    rows = tally(model, lambda node: name_of(model.graph, node))
    solara.HTML(unsafe_innerHTML=markup.table(TallyRow._fields, rows), classes=["sociallearn-tally"])


@solara.component
def Summary(model: SocialLearningModel, frame: int) -> None:
    """The sentence that says where beliefs are heading."""
    ending = solara.use_memo(lambda: describe(model), [model, model.system])
    sentence = ending if try_predict(model).prediction else f"{standing(model)} {ending}"
    solara.Text(sentence, style="font-size: 17px; line-height: 1.35", classes=["sociallearn-summary"])
