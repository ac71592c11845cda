"""``sociallearn list``: the scenarios and their parameters, or one scenario as a file to start from."""

import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from ..console import note, say
from .target import Settings, parse_settings

if TYPE_CHECKING:
    from ...scenarios.scenario import Parameter


def command(
    name: Annotated[str | None, typer.Argument(help="A scenario to print as a TOML file.")] = None,
    settings: Settings = None,
) -> None:
    """List the scenarios and their parameters, or print one as a file to start from."""
    from ...scenarios.files import FileScenario
    from ...scenarios.registry import get_scenario, scenario_names

    if name is not None:
        scenario = get_scenario(name).with_values(parse_settings(settings))
        if not isinstance(scenario, FileScenario):
            raise ValueError(f"{name} is written in Python, so it has no file to print.")
        say(scenario.to_toml().rstrip().expandtabs(4))
        return
    if settings:
        raise ValueError("--set needs the name of a scenario to print.")
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    for listed in scenario_names():
        try:
            scenario = get_scenario(listed)
        except ValueError as error:
            note(str(error))
            continue
        say(f"{listed}  ({scenario.steps:,} steps)")
        say(textwrap.fill(scenario.description, width, initial_indent="  ", subsequent_indent="  "))
        for key, parameter in scenario.parameters.items():
            start = f"    {key} = {_spelled(parameter.default)}".ljust(28) + " "
            say(textwrap.fill(_meaning(parameter), width, initial_indent=start, subsequent_indent=" " * 29) or start)
        say()
    say("Run one:        sociallearn run NAME --set KEY=VALUE")
    say("Start from one: sociallearn list NAME > mine.toml")


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)


def _meaning(parameter: "Parameter") -> str:
    if parameter.choices:
        return f"{parameter.help} ({', '.join(map(_spelled, parameter.choices))})"
    if parameter.low is not None and parameter.high is not None:
        return f"{parameter.help} ({parameter.low:,.10g} to {parameter.high:,.10g})"
    return parameter.help
