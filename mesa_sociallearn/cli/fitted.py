"""The part of ``sociallearn fit`` that uses the fitted distribution: its check, interventions, plans and scenario."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import note, progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from ..ising.estimation.checks import FitCheck
    from ..ising.estimation.many_samples.result import IsingFit

Check = Annotated[
    bool, typer.Option("--check", help="Compare the model's means, correlations and sum with the data's.")
]
CheckFigure = Annotated[Path | None, typer.Option(metavar="FILE", help="Save that comparison as a figure.")]
Interventions = Annotated[
    bool, typer.Option("--interventions", help="Show what treating each node does to the others.")
]
Hold = Annotated[int | None, typer.Option(metavar="1|-1", help="Treat a node by holding it here; -1 by default.")]
Shift = Annotated[float | None, typer.Option(metavar="H", help="Treat a node by adding this to its field instead.")]
InterventionsOut = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the interventions as CSV.")]
InterventionsFigure = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the interventions as a figure.")]
Budget = Annotated[int | None, typer.Option(metavar="N", min=1, help="Choose the best N nodes to treat together.")]
ScenarioOut = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the model as a .toml scenario, for run, study and app.")
]


@dataclasses.dataclass
class FittedReport:
    """What is added to the command's lines, warnings, tables and JSON document."""

    lines: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    tables: list["pd.DataFrame"] = dataclasses.field(default_factory=list)
    document: dict[str, object] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class FittedRequest:
    """The flags, checked. ``exports`` says that the fields are written elsewhere, and so must be checked too."""

    check: bool
    check_figure: Path | None
    interventions: bool
    hold: int | None
    shift: float | None
    interventions_out: Path | None
    interventions_figure: Path | None
    plan: int | None
    scenario_out: Path | None
    exports: bool

    def __post_init__(self) -> None:
        if self.hold not in (None, 1, -1) or None not in (self.hold, self.shift):
            raise ValueError("Give --hold 1, --hold -1 or --shift, and only one of them.")
        if (self.hold, self.shift) != (None, None) and not (self._intervenes or self.plan):
            raise ValueError("--hold and --shift say how nodes are treated, so they need --interventions or --plan.")
        if self.scenario_out and self.scenario_out.suffix.lower() != ".toml":
            raise ValueError(f"A scenario file's name ends in .toml, but --scenario-out is {self.scenario_out}.")

    @property
    def _intervenes(self) -> bool:
        return bool(self.interventions or self.interventions_out or self.interventions_figure)

    def answer(self, fit: "IsingFit", seed: int) -> FittedReport:
        """Work out what was asked, and write its files."""
        report, simulates = FittedReport(), self._intervenes or self.plan or self.scenario_out or self.exports
        if not (simulates or self.check or self.check_figure):
            return report
        with progress_bar("Checking the model", None) as advance:
            check = fit.check(progress=advance)
        self._show_check(check, report)
        if not simulates:
            return report
        distribution = check.distribution
        if self._intervenes:
            with progress_bar("Interventions", None) as advance:
                self._show_effects(
                    distribution.interventions(self.hold, self.shift, rng=seed, progress=advance), report
                )
        if self.plan:
            with progress_bar("Planning", self.plan) as advance:
                plan = distribution.plan(self.plan, self.hold, self.shift, rng=seed, progress=advance)
            report.lines.append(repr(plan)[1:-1])
            kept = ("actions", "treatment", "before", "after", "se", "optimal")
            report.document["plan"] = {name: getattr(plan, name) for name in kept}
        if self.scenario_out:
            from ..scenarios.writing import write_scenario

            write_scenario(distribution, self.scenario_out, f"{fit.describe()[0]}, from {fit.rows_used:,} rows.")
            note(f"Wrote {self.scenario_out}.")
        return report

    def _show_check(self, check: "FitCheck", report: FittedReport) -> None:
        report.lines += check.describe()
        report.notes += check.notes
        table = check.to_dataframe()
        report.tables += [table] * self.check
        report.document["check"] = {"passed": check.passed, "draws": check.draws, "tables": table.to_dict("records")}
        if self.check_figure:
            from matplotlib.figure import Figure

            from ..viz.style import save

            save(check.plot(list(Figure((11, 3.7), layout="constrained").subplots(1, 3))), self.check_figure)
            note(f"Wrote {self.check_figure}.")

    def _show_effects(self, effects: "pd.DataFrame", report: FittedReport) -> None:
        from ..core.output import write_csv

        table = effects.sort_values("others", key=abs, ascending=False, kind="stable").reset_index()
        report.lines.append(f"Interventions: each node {effects.attrs['treatment']}, against the model's own baseline")
        report.tables.append(table)
        report.document["interventions"] = table.to_dict("records")
        if self.interventions_out:
            write_csv(table, self.interventions_out)
            note(f"Wrote {self.interventions_out}.")
        if self.interventions_figure:
            from matplotlib.figure import Figure

            from ..viz.ising.checks import plot_interventions
            from ..viz.style import save

            figure = Figure((6.4, 1.2 + 0.22 * min(len(table), 30)), layout="constrained")
            plot_interventions(effects, figure.subplots())
            save(figure, self.interventions_figure)
            note(f"Wrote {self.interventions_figure}.")
