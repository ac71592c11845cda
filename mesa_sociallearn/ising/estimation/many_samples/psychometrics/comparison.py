"""Whether two groups have the same network, by refitting under permuted labels (van Borkulo et al. 2022)."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .....core.errors import check_count, listing
from .....core.seeds import as_seed
from .....core.threads import one_blas_thread
from .....core.types import Array, FloatArray, Label, Progress, Seed
from ...binary import BinaryData, Table, Thresholds, code_columns
from ...columns import as_columns, id_columns, labelled
from ...missing import check_policy, usable_rows
from ...reporting import Summarised, Summary, summary
from ..fit import fit_table
from ..methods import choose_method
from ..refit import refit, repeat
from ..result import IsingFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Statistics this close are equal but for the solver's rounding.
_TIE = 1e-6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class IsingComparison(Summarised):
    """The result of ``compare_ising``. Weights are those of the 0/1 coding, 4J, and a difference is a − b.

    Attributes:
        p_structure: The p-value of ``largest_difference``.
        p_strength: The p-value of the difference between the ``strengths``.
        edges: For every pair: ``source``, ``target``, its weights ``a`` and ``b``, their ``difference``, its
            ``p_value``, and ``p_adjusted``, which allows for testing all pairs. The largest difference is first.
        nodes: The same for each ``node``'s strength.
        largest_difference: The largest difference in an edge, in size.
        strengths: Each group's Σ|w| over its edges.
        replicates: The ``structure`` and ``strength`` statistics under each permutation.
        fits: Each group's ``IsingFit``.
        groups: The groups' names.
        paired: Whether the rows were paired.
        failures: The number of permutations that had no estimate, by cause.
        notes: Warnings about the result.
    """

    p_structure: float
    p_strength: float
    edges: pd.DataFrame
    nodes: pd.DataFrame
    largest_difference: float
    strengths: tuple[float, float]
    replicates: pd.DataFrame
    fits: tuple[IsingFit, IsingFit]
    groups: tuple[Label, Label]
    paired: bool
    failures: dict[str, int]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Comparison of networks: p = {self.p_structure:.3g} for structure, {self.p_strength:.3g} for strength>"

    def describe(self) -> list[str]:
        """Return lines that state the groups and the two overall tests."""
        sizes = [
            f"Group {side}{f' is {name!r}' * (name != side)}: {len(fit.edges):,} edges. {fit._data.report()[0]}"
            for side, name, fit in zip("ab", self.groups, self.fits, strict=True)
        ]
        return [
            f"Comparison by {len(self.replicates):,} permutations{' within pairs' * self.paired}, on weights01",
            *sizes,
            f"Structure: an edge differs by up to {self.largest_difference:.3g}, p = {self.p_structure:.3g}",
            f"Global strength: {self.strengths[0]:.4g} against {self.strengths[1]:.4g}, p = {self.p_strength:.3g}",
        ]

    def summary(self, most: int = 10) -> Summary:
        """Return the tests and the ``most`` edges that differ most, as text."""
        return summary(self.describe(), self.notes, self.edges.head(most))

    def plot(self, axes: "Sequence[Axes] | None" = None, **options: Any) -> "Sequence[Axes]":
        """Draw both networks in one layout, with the options of ``viz.plot_comparison``, and return the two axes."""
        from .....viz.ising.networks import plot_comparison

        return plot_comparison(self, axes, **options)


def compare_ising(
    a: Table,
    b: Table,
    permutations: int = 1000,
    rng: Seed = None,
    *,
    paired: bool = False,
    method: str = "lasso",
    threshold: Thresholds = None,
    positive: object = None,
    missing: str | None = None,
    missing_values: object = None,
    fields: bool = True,
    groups: tuple[Label, Label] = ("a", "b"),
    progress: Progress | None = None,
    **options: object,
) -> IsingComparison:
    """Test whether two groups have the same network, by fitting both again with their rows dealt out at random.

    The other arguments, and the method's options, are those of ``fit_ising``.

    Args:
        a: One group's data.
        b: The other's, with the same columns in any order.
        permutations: How often the rows are dealt out. The smallest p-value is 1 / (permutations + 1).
        rng: A seed or generator. The result does not depend on the number of threads.
        paired: Whether the same people answered twice. Rows are matched by a column of ids or else by the index, and
            each pair is swapped or not.
        groups: The groups' names, for messages and figures.
        progress: Called with 1 after each permutation.

    Examples:
        >>> result = sl.compare_ising(survey[treated], survey[~treated], rng=0)
        >>> result.p_structure, result.edges.query("p_adjusted < 0.05")
    """
    permutations, seed = check_count("permutations", permutations, 2), as_seed(rng)
    chosen = choose_method(method, bool(fields), 0, options)
    check_policy(missing)
    frame, split, ids = _stacked(a, b, groups, threshold, paired)
    both = code_columns(as_columns(frame), ids, threshold, positive, missing_values)
    tables = _usable(both, split, groups, missing, paired)
    names, pooled, size = both.names, np.hstack([table.spins for table in tables]), tables[0].spins.shape[1]
    fits = []
    for name, table in zip(groups, tables, strict=True):
        with _in_group(name):
            fits.append(fit_table(table.without_rare_columns(constant_too=True), chosen))
    notes = [f"In {name!r}: {note}" for name, fit in zip(groups, fits, strict=True) for note in fit.notes]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    pairs = np.triu_indices(len(names), 1)

    def measures(rows: Array) -> FloatArray:
        """Return the edges' weights, the nodes' strengths and the global strength."""
        weights = 4 * refit(chosen, pooled.take(rows, axis=1), names).coupling
        strengths = np.abs(weights).sum(axis=1)
        return np.concatenate([weights[pairs], strengths, [strengths.sum() / 2]])

    def permute(_: int, generator: np.random.Generator) -> FloatArray:
        order = np.arange(pooled.shape[1])
        order = (generator.permuted(order.reshape(2, -1), axis=0) if paired else generator.permutation(order)).ravel()
        return np.abs(measures(order[:size]) - measures(order[size:]))

    with one_blas_thread():
        seen = np.array([measures(rows) for rows in np.split(np.arange(pooled.shape[1]), [size])])
    found, failures, lost = repeat(permute, permutations, "permutations", 32 * seen.shape[1], seed, progress)
    chance, count, labels = np.array(found), len(pairs[0]), pd.Index(names, tupleize_cols=False)
    edges = _tests(seen[:, :count], chance[:, :count], source=labels[pairs[0]], target=labels[pairs[1]])
    return IsingComparison(
        p_structure=float(edges["p_adjusted"].iloc[0]),
        p_strength=float(_tests(seen[:, -1:], chance[:, -1:])["p_value"].iloc[0]),
        edges=edges,
        nodes=_tests(seen[:, count:-1], chance[:, count:-1], node=labels),
        largest_difference=float(abs(edges["difference"].iloc[0])),
        strengths=(float(seen[0, -1]), float(seen[1, -1])),
        replicates=pd.DataFrame({"structure": chance[:, :count].max(axis=1), "strength": chance[:, -1]}),
        fits=(fits[0], fits[1]),
        groups=groups,
        paired=bool(paired),
        failures=failures,
        notes=notes + lost,
    )


@contextlib.contextmanager
def _in_group(name: Label) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {name!r}: {error}") from error


def _tests(seen: FloatArray, chance: FloatArray, **labels: pd.Index) -> pd.DataFrame:
    """Return each difference's p-value, and its adjustment by Westfall and Young's step-down maximum."""
    difference = seen[0] - seen[1]
    order = np.argsort(-np.abs(difference), kind="stable")
    chance, bar = chance[:, order], np.abs(difference[order]) - _TIE
    # Each difference is set against the largest that chance gives among itself and all smaller ones.
    largest = np.maximum.accumulate(chance[:, ::-1], axis=1)[:, ::-1]
    single, joint = ((1 + np.sum(values >= bar, axis=0)) / (1 + len(chance)) for values in (chance, largest))
    columns = {**labels, "a": seen[0], "b": seen[1], "difference": difference}
    ordered = {name: values[order] for name, values in columns.items()}
    return pd.DataFrame({**ordered, "p_value": single, "p_adjusted": np.maximum.accumulate(joint)})


def _stacked(
    a: Table, b: Table, groups: tuple[Label, Label], threshold: Thresholds, paired: bool
) -> tuple[pd.DataFrame, int, list[Label]]:
    """Return both groups as one table, so that they are coded alike; where the second starts; and the id columns."""
    frames, ids = [], []
    for data in map(labelled, (a, b)):
        if isinstance(data, IsingFit):
            raise ValueError("compare_ising takes the two groups' data, since it fits them again, and not their fits.")
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(as_columns(data))
        own = id_columns(as_columns(frame), threshold)
        frames.append(frame.set_index(own[0]).drop(columns=own[1:]) if own else frame)
        ids += [name for name in own if name not in ids]
    first, second = frames
    if lone := first.columns.symmetric_difference(second.columns, sort=False).tolist():
        raise ValueError(f"{groups[0]!r} and {groups[1]!r} need the same columns, but only one has {listing(lone)}.")
    if paired:
        lone = first.index.symmetric_difference(second.index, sort=False).tolist()
        if not first.index.equals(second.index) and (lone or not (first.index.is_unique and second.index.is_unique)):
            cause = f"only one group has {listing(lone, 4)}" if lone else "some ids are repeated"
            raise ValueError(
                f"Paired rows are matched by id, but {cause}. Keep the people who are in both, once each, and index "
                "the rows by person."
            )
        second = second if first.index.equals(second.index) else second.loc[first.index]
    frame = pd.concat([first, second[first.columns]], ignore_index=True)
    if (labels := first.attrs.get("value_labels")) and labels == second.attrs.get("value_labels"):
        frame.attrs["value_labels"] = labels
    return frame, len(first), ids


def _usable(
    both: BinaryData, split: int, groups: tuple[Label, Label], missing: str | None, paired: bool
) -> list[BinaryData]:
    """Return each group's rows under the policy for missing values. A pair is used whole or not at all."""
    parts, verdicts = np.split(both.spins, [split], axis=1), []
    for name, part in zip(groups, parts, strict=True):
        with _in_group(name):
            if part.shape[1] < 2:
                raise ValueError(f"A fit needs at least two rows, but there are {part.shape[1]}.")
            verdicts.append(usable_rows(part, both.names, missing))
    return [
        dataclasses.replace(
            both,
            spins=part.compress(verdicts[0][0] & verdicts[1][0] if paired else used, axis=1),
            rows_given=part.shape[1],
            notes=tuple(notes),
        )
        for part, (used, notes) in zip(parts, verdicts, strict=True)
    ]
