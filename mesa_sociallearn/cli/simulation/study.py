"""``sociallearn study``: run a study file into a folder of results."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.errors import counted
from ..console import note, print_table, progress_bar, say
from .reports import MOST_LISTED
from .target import Settings, parse_settings

_MOST_MEASURES = 6


def command(
    file: Annotated[Path, typer.Argument(help="A study file: scenario, steps, replicates, seed and [sweep].")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FOLDER", help="Results; by default, FILE-results.")
    ] = None,
    settings: Settings = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Local cores to use; all by default.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
) -> None:
    """Sweep a scenario's parameters. The same command resumes, and computes only what the folder lacks."""
    from ...studies.runner import run_study

    out = out or Path(f"{file.stem}-results")
    values = parse_settings(settings)
    run: dict[str, Any] = {key: values.pop(key) for key in ("steps", "replicates", "seed") if key in values}
    try:
        with contextlib.ExitStack() as stack:
            result = run_study(
                file,
                out,
                values=values,
                workers=workers,
                client=scheduler,
                progress=lambda total: stack.enter_context(progress_bar("Runs", total)),
                **run,
            )
    except KeyboardInterrupt:
        note(f"Stopped. Finished runs are kept in {out}; the same command resumes.")
        raise typer.Exit(130) from None

    summary, failed = result.summary, sum(failure.runs for failure in result.failures)
    if 0 < len(summary) <= MOST_LISTED:
        bounds = [f"{name}_{end}" for name in summary for end in ("low", "high")]
        shown = summary.drop(columns=bounds, errors="ignore").dropna(axis=1, how="all")
        shown = shown.iloc[:, : shown.columns.get_loc("replicates") + 1 + _MOST_MEASURES]
        print_table(list(shown.columns), shown.astype(object).itertuples(index=False))
        say()
    say(f"{counted(result.computed, 'run')} computed, {result.reused:,} already there, {failed:,} failed.")
    if len(summary):
        say(f"Summary: {out / 'summary.csv'}\nFigure:  {out / 'summary.png'}")
        say(f"Every run: mesa_sociallearn.load_results({str(out)!r})")
    if failed:
        raise ValueError(f"{counted(failed, 'run')} failed; {out / 'failures.csv'} lists them.")
