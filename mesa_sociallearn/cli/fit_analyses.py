"""What ``sociallearn fit`` adds for a paper on a symptom network: its flags, and a section of the report for each."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from ..core.errors import check_choice, counted, listing
from .console import note, progress_bar, say
from .estimating import print_report

if TYPE_CHECKING:
    import pandas as pd

    from ..core.types import Label
    from ..ising.estimation.many_samples.bootstrap import IsingBootstrap
    from ..ising.estimation.many_samples.result import IsingFit

_STUDIES = 100

Centrality = Annotated[bool, typer.Option("--centrality", help="Add centralities and predictability.")]
Communities = Annotated[
    str | None, typer.Option(metavar="FILE|auto", help="A table of node and community, for bridge forms and colours.")
]
Labels = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of node and label, for the figure.")]
Stability = Annotated[
    int | None, typer.Option(metavar="N", min=10, help="Add case-dropping stability from N subsamples.")
]
Differences = Annotated[
    list[str] | None,
    typer.Option(
        metavar="MEASURE", help="With --bootstrap, test whether edges, or a centrality such as strength, differ."
    ),
]
Group = Annotated[str | None, typer.Option(metavar="COLUMN", help="Compare the networks of this column's two groups.")]
Compare = Annotated[Path | None, typer.Option(metavar="FILE", help="Compare the network with this second table's.")]
Paired = Annotated[bool, typer.Option("--paired", help="With --compare, both tables are of the same people.")]
Permutations = Annotated[int | None, typer.Option(metavar="N", min=2, help="For a comparison; 1,000 by default.")]
Recovery = Annotated[
    list[int] | None,
    typer.Option(metavar="SIZE", min=4, help=f"Simulate {_STUDIES} studies of this many rows. May be repeated."),
]
Tables = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Write those analyses and their replicates as CSV.")
]


class FigurePart(NamedTuple):
    """Part of the figure: a function that draws on one axes, or on a row of two."""

    draw: Callable[[Any], object]
    is_pair: bool = False


@dataclasses.dataclass
class Section:
    """One analysis, as the command prints, stores and draws it.

    Attributes:
        tables: By name. They are printed, and go into the JSON document and the folder of ``--tables``.
        replicates: Long tables, which go into that folder only.
        facts: Further entries for the JSON document.
    """

    lines: list[str]
    notes: list[str]
    tables: dict[str, "pd.DataFrame"]
    panels: list[FigurePart] = dataclasses.field(default_factory=list)
    replicates: dict[str, "pd.DataFrame"] = dataclasses.field(default_factory=dict)
    facts: dict[str, object] = dataclasses.field(default_factory=dict)

    def print(self, most: int) -> None:
        """Print the lines, and the first rows of each table."""
        say()
        print_report(self.lines, [], *(table.head(most) for table in self.tables.values()))
        if any(len(table) > most for table in self.tables.values()):
            note(f"Only the first {most:,} rows are shown: see --top, --tables and --json.")


@dataclasses.dataclass(frozen=True)
class Analyses:
    """The analyses that the command line asks for."""

    centrality: bool
    communities: str | None
    labels: Path | None
    stability: int | None
    differences: Sequence[str]
    group: str | None
    compare: Path | None
    paired: bool
    permutations: int | None
    recovery: Sequence[int]

    @property
    def inputs(self) -> list[Path | None]:
        """The files that these options read."""
        return [self.labels, self.compare, None if self.communities in (None, "auto") else Path(str(self.communities))]

    def table_files(self, folder: Path | None, bootstrap: int | None) -> list[Path]:
        """Return the files that ``--tables`` writes."""
        asked = {
            "centrality": self.centrality or self.communities,
            "bootstrap": bootstrap,
            "stability subsamples": self.stability,
            "recovery studies": self.recovery,
            "comparison_edges comparison_nodes permutations": self.group or self.compare,
            **{f"differences_{measure}": True for measure in self.differences},
        }
        names = [name for names, wanted in asked.items() if wanted for name in names.split()]
        if folder and not names:
            raise ValueError("--tables writes the analyses, such as --centrality, but none is asked for. See --out.")
        return [folder / f"{name}.csv" for name in names] if folder else []

    def check(self, bootstrap: int | None) -> None:
        """Refuse options that do not go together, before any work is done."""
        from ..ising.estimation.many_samples.psychometrics.centrality import BRIDGE_MEASURES, MEASURES

        compares = self.group is not None or self.compare is not None
        for is_wrong, message in (
            (self.differences and not bootstrap, "--differences needs --bootstrap."),
            (self.group and self.compare, "Pass --group or --compare, not both."),
            (self.paired and not self.compare, "--paired needs --compare, with a second table of the same ids."),
            (self.permutations is not None and not compares, "--permutations needs --group or --compare."),
            ({*self.differences} & {*BRIDGE_MEASURES} and not self.communities, "Bridge forms need --communities."),
        ):
            if is_wrong:
                raise ValueError(message)
        for measure in self.differences:
            check_choice("measure", measure, ("edges", *MEASURES, *BRIDGE_MEASURES))

    def style(self, columns: Sequence["Label"]) -> dict[str, Any]:
        """Return the communities and the labels, as the keywords of a network's figure."""
        labels = self.labels and _by_node(self.labels, "label", columns)
        if self.communities is None or self.communities == "auto":
            return {"communities": self.communities, "labels": labels}
        return {"communities": _by_node(Path(self.communities), "community", columns), "labels": labels}

    def of_fit(
        self, fit: "IsingFit", resampled: "IsingBootstrap | None", communities: Any, seed: int
    ) -> Iterator[Section]:
        """Yield the sections that need only the fit."""
        if self.centrality or self.communities:
            table = fit.centrality(communities).join(fit.predictability()["predictability"])
            yield Section(
                ["Centrality, on weights for data coded 0/1"], [], {"centrality": table.reset_index(names="node")}
            )
        if resampled:
            for measure in self.differences:
                table = resampled.differences(measure, communities=communities)
                line = f"Differences in {measure}: {table['significant'].sum():,} of {len(table):,} are significant"
                yield Section([line], [], {f"differences_{measure}": table})
        if self.stability:
            with progress_bar("Stability", self.stability) as advance:
                stability = fit.stability(self.stability, communities=communities, rng=seed, progress=advance)
            tables, replicates = (
                {"stability": stability.coefficients.reset_index()},
                {"subsamples": stability.correlations},
            )
            yield Section(stability.describe(), stability.notes, tables, [FigurePart(stability.plot)], replicates)
        if self.recovery:
            with progress_bar("Recovery", _STUDIES * len(set(self.recovery))) as advance:
                recovery = fit.recovery(self.recovery, _STUDIES, rng=seed, progress=advance)
            tables, replicates = {"recovery": recovery.table.reset_index()}, {"studies": recovery.studies}
            yield Section(recovery.describe(), recovery.notes, tables, [FigurePart(recovery.plot)], replicates)

    def comparison(
        self, groups: Mapping["Label", "pd.DataFrame"], settings: Mapping[str, Any], style: Mapping[str, Any]
    ) -> Section:
        """Return the section that compares two groups, each fitted with these arguments of ``fit_ising``."""
        from ..ising.estimation.many_samples.psychometrics.comparison import compare_ising

        (one, a), (other, b) = groups.items()
        count = self.permutations or 1000
        with progress_bar("Comparison", count) as advance:
            result = compare_ising(a, b, count, paired=self.paired, groups=(one, other), progress=advance, **settings)
        kept = ("groups", "paired", "p_structure", "p_strength", "largest_difference", "strengths", "failures")
        return Section(
            result.describe(),
            result.notes,
            {"comparison_edges": result.edges, "comparison_nodes": result.nodes},
            [FigurePart(functools.partial(result.plot, **style), is_pair=True)],
            {"permutations": result.replicates},
            {"comparison": {name: getattr(result, name) for name in kept}},
        )


def bootstrap_section(resampled: "IsingBootstrap") -> Section:
    """Return the bootstrap's part, beside the intervals that join the fit's own tables."""
    couplings = resampled.couplings
    couplings.columns = [f"{source} -- {target}" for source, target in couplings.columns]
    counts = {name: getattr(resampled, name) for name in ("replicates", "failed", "failures", "alpha")}
    panels = [FigurePart(resampled.plot)]
    return Section(resampled.describe(), resampled.notes, {}, panels, {"bootstrap": couplings}, {"bootstrap": counts})


def save_panels(path: Path, panels: Sequence[FigurePart], nodes: int) -> None:
    """Save the panels two to a row, each large enough for a network of this many nodes."""
    from matplotlib.figure import Figure

    from ..viz.ising.networks import figure_size
    from ..viz.style import save

    cells, (width, height) = sum(1 + panel.is_pair for panel in panels), figure_size(nodes)
    columns, rows = min(cells, 2), math.ceil(cells / 2)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    # Parts of their own keep one panel's long tick labels from squeezing the network above it.
    parts = iter(figure.subfigures(rows, columns, squeeze=False).flat)
    for panel in sorted(panels, key=lambda panel: not panel.is_pair):
        ax = next(parts).subplots()
        panel.draw([ax, next(parts).subplots()] if panel.is_pair else ax)
    save(figure, path)
    note(f"Wrote {path}.")


def two_groups(data: "pd.DataFrame", column: "pd.Series") -> dict["Label", "pd.DataFrame"]:
    """Return the rows of each of the column's two values."""
    values = sorted(column.dropna().unique().tolist(), key=str)
    if len(values) != 2:
        raise ValueError(f"--group needs a column of two values, but {column.name!r} holds {listing(values)}.")
    if absent := int(column.isna().sum()):
        note(f"{counted(absent, 'row')} with no {column.name!r} will be left out of the comparison.")
    shown = (f"{value:g}" if isinstance(value, float) else value for value in values)
    return {f"{column.name} = {name}": data[column == value] for name, value in zip(shown, values, strict=True)}


def _by_node(path: Path, wanted: str, nodes: Sequence["Label"]) -> dict["Label", str]:
    """Return a table's column of this name, or else its second, by the nodes in its first."""
    from ..tables.documents import open_document
    from ..tables.options import TableFormat
    from ..tables.reader import read_named_cells
    from ..tables.source import naming

    known, found = {str(node).strip().casefold(): node for node in nodes}, {}
    with naming(path):
        # A header is told from a row by not naming a node.
        cells = read_named_cells(open_document(path, TableFormat(header=False)))[1]
        rows = list(zip(*(column.to_pylist() for column in cells.columns), strict=True))
        if len(cells.columns) < 2 or not any(row[0].casefold() in known for row in rows[1:] or rows):
            raise ValueError(f"It needs a first column of nodes, such as {nodes[0]!r}, and then their {wanted}.")
        header = [] if rows[0][0].casefold() in known else [name.casefold() for name in rows.pop(0)]
        column = header.index(wanted, 1) if wanted in header[1:] else 1
        for row in (row for row in rows if row[column]):
            if (node := known.get(row[0].casefold(), row[0])) in found:
                raise ValueError(f"It lists {node!r} more than once. Give each node one {wanted}.")
            found[node] = row[column]
    # "Mood" and "mood" are one community.
    spellings = {value.casefold(): value for value in reversed(found.values())}
    return {node: spellings[value.casefold()] for node, value in found.items()}
