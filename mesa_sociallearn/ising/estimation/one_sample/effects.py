"""What a fitted network regression implies for take-up, with intervals by the delta method."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ....core.display import as_html
from ....core.errors import option, unknown
from ....core.types import FloatArray, Label, Progress
from ..binary import Table
from ..reporting import normal_quantile
from .features import feature_table
from .fitted import FittedModel

if TYPE_CHECKING:
    from ...distribution import IsingDistribution
    from .take_up import MeanSpins

#: Gives every node's chance of +1 under a field.
Chances = Callable[[FloatArray], FloatArray]
# Half the width of a central difference in the field, with and without noise to overcome.
_SAMPLED_STEP, _EXACT_STEP = 0.03, 1e-4


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Counterfactual:
    """The result of ``NetworkLogit.counterfactual``. Take-up is the expected share of all nodes at +1.

    Attributes:
        before: The model's own take-up, with the features as they were.
        after: Take-up with the changed features, once neighbours have responded to each other.
        change: The difference.
        direct: The part of it that each node's change in field would bring about at that node alone.
        se: The standard error of ``change``, from that of the estimates.
        low: The lower end of its interval, which is cut off where take-up would pass 0 or 1.
        high: The upper end.
        nodes: Each node's chance of +1, ``before`` and ``after``.
        distribution: The distribution with the changed features.
    """

    before: float
    after: float
    change: float
    direct: float
    se: float
    low: float
    high: float
    nodes: pd.DataFrame
    distribution: "IsingDistribution"

    def to_dataframe(self) -> pd.DataFrame:
        """Return the numbers as one row."""
        names = ("before", "after", "change", "direct", "se", "low", "high")
        return pd.DataFrame({name: [getattr(self, name)] for name in names})

    def __repr__(self) -> str:
        change = f"{100 * self.change:+.3g} points ({100 * self.low:+.3g} to {100 * self.high:+.3g})"
        return f"<Counterfactual: take-up from {self.before:.1%} to {self.after:.1%}, {change}>"

    def _repr_html_(self) -> str:
        return as_html(repr(self)[1:-1], self.to_dataframe())


def _errors(
    model: FittedModel,
    by: "MeanSpins",
    covariance: FloatArray,
    measure: Callable[[FittedModel, Chances], FloatArray],
    progress: Progress | None,
) -> FloatArray:
    """Return the standard errors of some measures, from their slopes along each axis of the estimates' error."""
    scales = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    step, variance = 1e-3 if by.is_exact else 0.5, np.zeros(1)
    for axis in (scales[:, None] * vectors * np.sqrt(np.maximum(values, 0))).T:
        ends = (model.deviated(side * step * axis) for side in (1, -1))
        up, down = (measure(end, _chances(end, by, precise=False)) for end in ends)
        variance = variance + ((up - down) / (2 * step)) ** 2
        if progress:
            progress(1)
    return np.sqrt(variance)


def _chances(model: FittedModel, by: "MeanSpins", precise: bool) -> Chances:
    return functools.partial(model.chances, by=by, precise=precise)


def _level_fields(model: FittedModel, rows: range) -> Iterator[FloatArray]:
    """Yield the field with every node at each level of a categorical in turn, the baseline first."""
    own = model.terms.own.copy()
    for row in (-1, *rows):
        own[rows] = (np.array(rows) == row)[:, None]
        yield model.field(own)


def _alone(chances: FloatArray, shift: FloatArray) -> FloatArray:
    """Return each node's chance if its own field, and no other, is shifted. That multiplies its odds, exactly."""
    return np.asarray(expit(logit(np.clip(chances, 0, 1)) + 2 * shift))


def _margins(model: FittedModel, chances: Chances, step: float) -> FloatArray:
    """Return each own term's direct effect, then each one's total effect, and last the logarithm of the multiplier."""
    terms, field = model.terms, model.field()

    def respond(shift: FloatArray) -> tuple[float, FloatArray]:
        size = step / np.abs(shift).max(initial=1e-300)
        up, down = chances(field + size * shift), chances(field - size * shift)
        return float(np.mean(up - down) / (2 * size)), (up + down) / 2

    together, now = respond(np.ones(len(field)))
    alone = np.mean(2 * now * (1 - now))
    direct, total = (response * model.slopes[: len(terms.own)] for response in (alone, together))
    for name, rows in terms.positions.items():
        if name in terms.levels and rows:
            baseline, *others = (chances(each).mean() for each in _level_fields(model, rows))
            total[rows], present = np.array(others) - baseline, model.slopes[rows] @ terms.own[rows]
            direct[rows] = [
                np.mean(_alone(now, slope - present) - _alone(now, -present)) for slope in model.slopes[rows]
            ]
        elif rows and rows[0] in terms.averaged:
            own = terms.own.copy()
            own[rows] += 1.0
            total[rows] = respond(model.field(own) - field)[0]
    if not len(direct):
        direct, total = np.array([alone]), np.array([together])
    return np.concatenate([direct, total, [np.log(together / alone)]])


def _rows(model: FittedModel) -> list[Label]:
    """With no features, the effect of the intercept carries the multiplier."""
    return model.terms.names or ["intercept"]


def margins(model: FittedModel, covariance: FloatArray, alpha: float, progress: Progress | None) -> pd.DataFrame:
    """Return the table of ``NetworkLogit.margins``."""
    reach = normal_quantile(alpha)
    model.check.distribution  # noqa: B018
    categoricals = [rows for name in model.terms.levels if (rows := model.terms.positions[name])]
    by = model.mean_spins_under(
        (field for rows in categoricals for field in _level_fields(model, rows)),
        "If every node has the same level of a categorical feature",
        "Compare smaller changes as counterfactuals.",
    )
    measure = functools.partial(_margins, step=_EXACT_STEP if by.is_exact else _SAMPLED_STEP)
    values = measure(model, _chances(model, by, precise=True))
    errors = _errors(model, by, covariance, measure, progress)
    count = len(names := _rows(model))
    columns: dict[str, FloatArray] = {}
    for name, part in (("direct", slice(count)), ("total", slice(count, -1)), ("multiplier", -1)):
        middle, width = values[part], reach * errors[part]
        scale = np.exp if name == "multiplier" else np.asarray
        columns |= {name: scale(middle), f"{name}_low": scale(middle - width), f"{name}_high": scale(middle + width)}
    return pd.DataFrame(columns, index=pd.Index(names, name="feature", tupleize_cols=False))


def changed_features(model: FittedModel, features: Table, groups: pd.Series | None) -> FloatArray:
    """Return the model's own terms with a table's values in place of theirs."""
    terms = model.terms
    categorical: list[Label] = [*terms.levels, *([] if groups is None else [groups.name])]
    if isinstance(features, Mapping):
        features = {name: [new] * len(model.graph) if np.isscalar(new) else new for name, new in features.items()}
    table = feature_table(features, model.graph, categorical, all_present=False)
    if groups is not None and groups.name in table and groups.name not in terms.positions:
        given = table.pop(groups.name)
        if (given.astype(str) != groups.astype(str))[given.notna()].any():
            raise ValueError(f"{groups.name!r} holds the groups, and nodes cannot be moved between them.")
    for name in table:
        if name not in terms.positions:
            raise unknown("feature", name, list(terms.positions))
    # A held node does not respond, and its level may have been set aside.
    for name in terms.levels.keys() & set(table):
        table[name] = table[name].mask(model.selection.held != 0)
    return terms.changed(table)


def counterfactual(
    model: FittedModel, covariance: FloatArray, own: FloatArray, alpha: float, progress: Progress | None
) -> Counterfactual:
    """Return take-up with these own terms, beside the model's own baseline."""
    reach, distribution = normal_quantile(alpha), model.check.distribution.replace(field=model.field(own))

    def measure(each: FittedModel, chances: Chances) -> FloatArray:
        return np.array([np.mean(chances(each.field(own)) - chances(each.field()))])

    by = model.mean_spins_under(
        [distribution.field], "With these features", "A smaller or a larger change may have one."
    )
    chances = _chances(model, by, precise=True)
    before, after = chances(model.field()), chances(distribution.field)
    change, se = float(np.mean(after - before)), float(_errors(model, by, covariance, measure, progress)[0])
    index = pd.Index(model.graph.nodes, name="node", tupleize_cols=False)
    return Counterfactual(
        before=float(before.mean()),
        after=float(after.mean()),
        change=change,
        direct=float(np.mean(_alone(before, distribution.field - model.field()) - before)),
        se=se,
        low=max(change - reach * se, -float(before.mean())),
        high=min(change + reach * se, 1 - float(before.mean())),
        nodes=pd.DataFrame({"before": before, "after": after}, index),
        distribution=distribution,
    )


def subsidy(model: FittedModel, own: FloatArray) -> FloatArray:
    """Return the rise in each node's field if it alone gets these own terms, or 0 where that is no rise."""
    terms = model.terms
    if shared := [terms.names[row] for row in terms.averaged if (own[row] != terms.own[row]).any()]:
        raise ValueError(
            f"A plan moves only the chosen nodes' own fields, but {shared[0]!r} also acts through "
            f"{option('neighbour_means')}. Fit without that, or compare choices of your own as counterfactuals."
        )
    shift = np.maximum(model.slopes[: len(own)] @ (own - terms.own), 0.0) * (model.selection.held == 0)
    if not shift.any():
        raise ValueError("By the estimates, this change of features makes no node likelier to take up.")
    return np.asarray(shift)
