"""Reading numbers that may carry labels or a mask, and putting them in a model's order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np

from ..core.errors import listing
from ..core.types import FloatArray, Label

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

#: The labels along each of an array's last axes, with None for an axis that has none.
AxisLabels: TypeAlias = tuple[list[Label] | None, ...]
# The order of these dimensions of a DataArray in every array of the package.
_DIMENSIONS = ("run", "step", "agent", "hypothesis")
_UNLABELLED = (np.ndarray, float, int)


class Axis(NamedTuple):
    """The labels that one axis must end up with.

    Attributes:
        kind: What they label, in the plural, for messages.
        labels: In the wanted order.
        spare: Whether input may have other labels too, as a table of a larger population does. If not, the order is
            the user's own, and so pandas' default 0, 1, 2, … stands for it where those are none of the labels.
    """

    kind: str
    labels: Sequence[Label]
    spare: bool = False


def node_axis(nodes: Sequence[Label]) -> Axis:
    """Return the axis of these nodes."""
    return Axis("nodes", nodes, spare=True)


def hypothesis_axis(hypotheses: Sequence[Label]) -> Axis:
    """Return the axis of these hypotheses."""
    return Axis("hypotheses", hypotheses)


class Labelled(NamedTuple):
    """Numbers with the labels that they came with, kept until the wanted order is known."""

    values: FloatArray
    labels: AxisLabels = ()

    def ordered(self, name: str, *axes: Axis | None) -> FloatArray:
        """Return the values in the order of these axes, matched from the last. None, or no axis, keeps the order."""
        values = self.values
        for place, (given, axis) in enumerate(zip(self.labels[::-1], axes[::-1], strict=False), 1):
            if given is not None and axis is not None and given != axis.labels:
                values = values.take(places(name, given, axis), -place)
        return values


def aligned(name: str, values: object, *axes: Axis | None) -> FloatArray:
    """Return a new array of floats whose last axes are in the order of ``axes``. The caller checks shape and NaN."""
    return labelled(name, values).ordered(name, *axes)


def labelled(name: str, values: object) -> Labelled:
    """Read numbers, a mapping, a Series, a DataFrame, a DataArray or rows of those. What is masked is NaN."""
    if isinstance(values, Labelled):
        return values
    labels: AxisLabels = ()
    if isinstance(values, Mapping):
        values, labels = list(values.values()), (list(values),)
    elif not isinstance(values, _UNLABELLED):
        values, labels = _split(values)
    if isinstance(values, list | tuple) and any(map(_may_have_labels, set(map(type, values)))):
        return _stacked(name, [labelled(name, row) for row in values], labels[0] if labels else None)
    try:
        array = np.array(unmasked(values), dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length.") from None
    return Labelled(array, labels and labels + (None,) * (array.ndim - len(labels)))


def unmasked(values: object) -> object:
    """Return a masked array with NaN, or None among text, where it was masked; anything else as it is."""
    if type(values) is np.ndarray or not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else np.array(None), values.data)


def as_mapping(name: str, values: object) -> Mapping[Label, object] | None:
    """Return a mapping, a Series or a labelled DataArray of one dimension as a mapping; anything else gives None."""
    if isinstance(values, Mapping):
        return values
    if getattr(values, "ndim", 0) != 1 or not (found := _split(values))[1] or found[1][0] is None:
        return None
    entries, (labels, *_) = found
    _refuse_repeats(name, cast(list[Label], labels))
    return dict(zip(cast(list[Label], labels), np.asarray(entries).tolist(), strict=True))


def places(name: str, given: Sequence[Label], axis: Axis) -> list[int]:
    """Return where each of the axis's labels stands among the given ones, or raise an error that names the odd ones."""
    _refuse_repeats(name, given)
    known = {label: place for place, label in enumerate(given)}
    found = [known.get(label, -1) for label in axis.labels]
    if -1 in found:
        # A file's header gives numbers as text.
        by_text = {str(label): place for label, place in known.items()}
        found = [by_text.get(str(label), -1) if at < 0 else at for label, at in zip(axis.labels, found, strict=True)]
    if not axis.spare and set(found) == {-1} and list(given) == list(range(len(found))):
        return list(given)
    remedy = f"Label it by the {axis.kind}, transpose it if need be, or pass a plain array in the order of the model."
    if missing := [label for label, at in zip(axis.labels, found, strict=True) if at < 0]:
        raise ValueError(
            f"{name} has no entry for the {axis.kind} {listing(missing)}; its labels are {listing(given)}. {remedy}"
        )
    if not axis.spare and len(given) > len(found):
        others = [given[place] for place in sorted(set(range(len(given))) - set(found))]
        raise ValueError(f"{name} has entries for {listing(others)}, which are not among the {axis.kind}. {remedy}")
    return found


def _refuse_repeats(name: str, labels: Sequence[Label]) -> None:
    if len(set(labels)) < len(labels):
        last = {label: place for place, label in enumerate(labels)}
        repeated = dict.fromkeys(label for place, label in enumerate(labels) if last[label] != place)
        raise ValueError(f"The labels of {name} repeat {listing(repeated)}. Give each one value.")


def _may_have_labels(kind: type) -> bool:
    return issubclass(kind, Mapping | np.ma.MaskedArray) or hasattr(kind, "iloc") or hasattr(kind, "indexes")


def _split(values: object) -> tuple[object, AxisLabels]:
    """Part a pandas or xarray object into plain values and labels, without importing either library."""
    if hasattr(values, "iloc"):
        table = cast("pd.DataFrame", values)
        kinds: Iterable[object] = table.dtypes if table.ndim > 1 else [table.dtype]
        plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
        entries = table.to_numpy() if plain else table.to_numpy(object, copy=True, na_value=np.nan)
        for column in entries.T if entries.ndim > 1 and not plain else ():
            # A column of names or dates may be one that nobody asks for. If it is asked for, its NaN is refused.
            try:
                column.astype(np.float64)
            except (TypeError, ValueError):
                column[:] = np.nan
        return entries, tuple(axis.tolist() for axis in table.axes)
    if hasattr(values, "indexes") and hasattr(values, "variable"):
        array = cast("xr.DataArray", values)
        known = iter(name for name in _DIMENSIONS if name in array.dims)
        array = array.transpose(*(next(known) if name in _DIMENSIONS else name for name in array.dims))
        return array.values, tuple(
            array.indexes[name].tolist() if name in array.indexes else None for name in array.dims
        )
    return values, ()


def _stacked(name: str, rows: list[Labelled], own: list[Label] | None) -> Labelled:
    """Stack rows that carry labels of their own, in the order of the first."""
    labels = rows[0].labels
    if len({tuple(axis is None for axis in row.labels) for row in rows}) > 1:
        raise ValueError(f"Some rows of {name} have labels and some have none. Give them all alike.")
    axes = [None if each is None else Axis("labels of its first row,", each) for each in labels]
    values = labelled(name, [row.ordered(name, *axes) for row in rows]).values
    return Labelled(values, (own, *(None,) * (values.ndim - 1 - len(labels)), *labels))
