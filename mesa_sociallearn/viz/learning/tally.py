"""Predicted against present decisions, in a table whose size does not depend on the network's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.types import IntArray, Label
from ...learning.engine.beliefs import decisions
from ...learning.model import SocialLearningModel
from .expectations import try_predict

_MOST_ROWS = 5
_MOST_NAMES = 4


class TallyRow(NamedTuple):
    """The agents that share a role and a predicted winner."""

    agents: str
    role: str
    predicted: str
    now: str
    agree: str


def tally(model: SocialLearningModel, name: Callable[[Label], str] = str) -> list[TallyRow]:
    """Return a row for each role and predicted winner. Past five rows, the smallest sets share the last."""
    prediction = try_predict(model).prediction
    chosen, names = decisions(model.log_beliefs), [*map(str, model.hypotheses), "tied"]

    def row(members: IntArray, role: str, predicted: str) -> TallyRow:
        listed = len(members) <= _MOST_NAMES
        agents = ", ".join(name(model.nodes[member]) for member in members) if listed else f"{len(members):,} agents"
        choices, counts = np.unique(chosen[members], return_counts=True)
        shares = [f"{names[choices[at]]} ({counts[at]:,})" for at in np.argsort(-counts, kind="stable")[:2]]
        now = names[choices[0]] if len(choices) == 1 else ", ".join(shares + ["…"] * (len(choices) > 2))
        if prediction is None:
            return TallyRow(agents, role, predicted, now, "–")
        agreeing = np.count_nonzero(chosen[members] == prediction.winner_index[members])
        return TallyRow(agents, role, predicted, now, f"{agreeing:,} of {len(members):,}")

    if prediction is None:
        kinds = chosen
    else:
        kinds = np.where(prediction.structure.sends, 0, len(names)) + prediction.winner_index % len(names)
    values, first, sizes = np.unique(kinds, return_index=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: _MOST_ROWS - (len(values) > _MOST_ROWS)]
    rows = []
    for at in sorted(largest, key=lambda at: (values[at] >= len(names), first[at])):
        role = prediction.role[first[at]] if prediction else "–"
        predicted = names[prediction.winner_index[first[at]]] if prediction else "none"
        rows.append(row(np.flatnonzero(kinds == values[at]), role, predicted))
    if len(rest := np.flatnonzero(~np.isin(kinds, values[largest]))):
        rows.append(row(rest, "others", "various" if prediction else "none"))
    return rows
