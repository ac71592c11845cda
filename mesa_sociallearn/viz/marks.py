"""The steps at which something changed, which traces mark."""

import weakref
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..abm.model import NetworkModel
from ..learning.model import SocialLearningModel
from .style import GREY, INK, as_text

#: Earlier marks than these are dropped, since more would hide the curves.
MOST_MARKS = 60


class Mark(NamedTuple):
    """A step, and a few words on what changed there."""

    step: int
    text: str


class _TruthSeen(NamedTuple):
    tick: int
    phase: int
    text: str
    marks: list[Mark]


_seen: weakref.WeakKeyDictionary[NetworkModel, _TruthSeen] = weakref.WeakKeyDictionary()


def marks_of(model: NetworkModel, edits: Iterable[tuple[int, str]] = ()) -> list[Mark]:
    """Return the changes of a model's truth together with these edits, one mark a step, oldest first."""
    texts: dict[int, list[str]] = {}
    for step, text in (*edits, *(_truth_marks(model) if isinstance(model, SocialLearningModel) else ())):
        texts.setdefault(step, []).append(text)
    return [Mark(step, "; ".join(texts[step])) for step in sorted(texts)[-MOST_MARKS:]]


def _truth_marks(model: SocialLearningModel) -> list[Mark]:
    """Follow the truth from the step at which the model was last looked at, since no history records it."""
    if (truth := model.system.truth) is None:
        return []

    def describe(phase: int) -> str:
        labels = truth.labels[phase]
        is_common = len(labels) and labels.min() == labels.max() >= 0
        return f"truth: {model.hypotheses[labels[0]]}" if is_common else "truths change"

    engine, tick = model._engine, model._tick
    now = int(engine.phase[0])
    seen = _seen.get(model) or _TruthSeen(0, truth.phase_at(0, model.hypotheses), "", [])
    marks = list(seen.marks)
    if truth.changes is None:
        if seen.text and seen.text != describe(now) != "truths change":
            marks.append(Mark(model.steps, describe(now)))
    elif tick > seen.tick and seen.phase < len(truth.labels):
        ahead = engine.observation_source.phases(engine.noise, np.array([seen.phase]), seen.tick, tick - seen.tick)
        path = np.append(seen.phase, np.asarray(ahead))
        # A path that ends elsewhere is not the one taken: the truth or the seed was replaced on the way.
        if path[-1] == now:
            changes = np.flatnonzero((path[1:] != path[:-1]) & (path[:-1] >= 0))[-MOST_MARKS:] + 1
            marks += [Mark(model.steps - tick + seen.tick + at, describe(path[at])) for at in changes.tolist()]
    _seen[model] = _TruthSeen(tick, now, describe(now), marks[-MOST_MARKS:])
    return marks


def with_room(marks: Sequence[Mark], end: float) -> list[Mark]:
    """Return the marks that have room for a label on an axis from 0 to ``end``. Later ones come first to it."""
    kept: list[Mark] = []
    for mark in reversed(marks):
        if not kept or kept[-1].step - mark.step >= 0.05 * end:
            kept.append(mark)
    return kept[::-1]


def draw_marks(ax: Axes, marks: Sequence[Mark], *, words: bool = True) -> None:
    """Draw a dotted line at each mark, with its ``words`` along it."""
    place = ax.get_xaxis_transform()
    ax.vlines([mark.step for mark in marks], 0, 1, transform=place, colors=GREY, linewidths=1, linestyles=":")
    for step, text in with_room(marks, ax.get_xlim()[1]) if words else ():
        backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
        label = ax.text(step, 0.5, as_text(text, 40), transform=place, rotation=90, ha="right", va="center")
        label.set(fontsize=8, color=INK, bbox=backing, in_layout=False)
