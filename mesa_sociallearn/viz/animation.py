"""A run as an animated GIF."""

import copy
import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..abm.model import NetworkModel
from ..core.errors import check_count, check_number
from ..core.output import atomic_path
from ..core.types import Progress
from ..ising.model import SpinModel
from ..learning.model import SocialLearningModel
from .ising.spins import SpinPanel
from .learning.decisions import DecisionPanel
from .learning.shares import SharePanel
from .panel import LiveFigure, Panel, StepLabel

MOST_FRAMES = 500


def _learners(model: SocialLearningModel, figure: Figure) -> Sequence[Panel[SocialLearningModel]]:
    network, shares = figure.add_axes((0.02, 0.14, 0.52, 0.8)), figure.add_axes((0.65, 0.2, 0.32, 0.7))
    shares.set(xlabel="step", ylabel="share of agents")
    return [DecisionPanel(model, network), SharePanel(model, shares, growing=True), StepLabel(figure, "step")]


def _spins(model: SpinModel, figure: Figure) -> Sequence[Panel[SpinModel]]:
    return [SpinPanel(model, figure.add_axes((0.03, 0.09, 0.94, 0.85))), StepLabel(figure, "sweep")]


def animate(
    model: NetworkModel,
    steps: int,
    path: str | os.PathLike[str],
    *,
    frames: int = 60,
    seconds: float = 6.0,
    progress: Progress | None = None,
) -> None:
    """Save a GIF of a model's next steps. It runs a copy, so ``model.run(steps)`` afterwards takes the same path.

    Args:
        model: A learning or spin model.
        steps: How many steps to show.
        path: The file, which ends in ``.gif``.
        frames: The most pictures, which are spread evenly over the steps; up to 500.
        seconds: How long it plays, before a pause on the last picture.
        progress: Called with the number of steps just taken.

    Example:
        ``sl.viz.animate(sl.get_scenario("echo-chambers").build(), 200, "chambers.gif")``
    """
    if not os.fspath(path).lower().endswith(".gif"):
        raise ValueError(f"An animation is a GIF, so its name must end in .gif, and {os.fspath(path)!r} does not.")
    frames = int(check_number("frames", check_count("frames", frames), 2, MOST_FRAMES))
    stops = np.unique(np.linspace(0, check_count("steps", steps), frames).round().astype(int))
    pause = max(round(100 * check_number("seconds", seconds, 0, strict=True) / len(stops)), 2) * 10
    if not isinstance(model, SocialLearningModel | SpinModel):
        raise ValueError(f"animate draws a learning or a spin model, not a {type(model).__name__}.")
    live: LiveFigure[Any] = (
        LiveFigure(_spins, (420, 440)) if isinstance(model, SpinModel) else LiveFigure(_learners, (720, 380))
    )
    twin, pictures = copy.deepcopy(model), []
    for stride in np.diff(stops, prepend=0).tolist():
        twin.run(stride, progress)
        pictures.append(Image.open(io.BytesIO(live.frame(twin))).quantize(255, Image.Quantize.FASTOCTREE))
    with atomic_path(path) as draft:
        durations = [pause] * (len(pictures) - 1) + [1500]
        pictures[0].save(draft, "gif", save_all=True, append_images=pictures[1:], duration=durations, loop=0)
