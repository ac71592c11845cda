"""Whose evidence counts under a model's own weights and rule."""

from typing import TYPE_CHECKING

from ...graphs.limit.horizon import influence_under
from ..process.process import LearningProcess
from .assumptions import NoPrediction

if TYPE_CHECKING:
    import pandas as pd


def model_influence(
    process: LearningProcess, horizon: float | None, forgetting: float | None, audience: object
) -> "pd.Series":
    """See ``SocialLearningModel.influence``."""
    stages = process.rule.stages(process.hypotheses)
    if not stages.is_linear_in_logs:
        raise NoPrediction(
            f"influence describes LogLinear and Adaptive, not {type(process.rule).__name__}. "
            "For the graph alone, use sl.influence(model.graph)."
        )
    forgetting = 1 - stages.keep_and_gain[0] if forgetting is None else forgetting
    return influence_under(process.graph, process.matrix, horizon, forgetting, audience)
