"""A control for each parameter that a scenario declares."""

import math
from collections.abc import Callable
from typing import Any

import solara

from ...scenarios.documents import parse_value
from ...scenarios.scenario import Parameter


def slider_step(parameter: Parameter) -> float:
    """Return the parameter's own step, or a power of ten that gives over 100 positions; finer, to reach its default."""
    low, high, whole = parameter.low or 0, parameter.high or 0, isinstance(parameter.default, int)
    step = parameter.step or (1 if whole else 10.0 ** math.floor(math.log10((high - low or 1) / 100)))
    for finer in (step, 1) if whole else (step / 10**digits for digits in range(5)):
        if abs(math.remainder(parameter.default - low, finer)) < 1e-6 * finer:
            break
    return finer


@solara.component
def Control(label: str, parameter: Parameter, value: Any, on_value: Callable[[object], None]) -> None:
    """A menu for choices, a box for a truth value, a slider for a range, and otherwise a field to type in."""
    kind = type(parameter.default)
    with solara.v.Html(tag="div", class_="sociallearn-control", attributes={"title": parameter.help}):
        if parameter.choices:
            solara.Select(label, list(parameter.choices), value, on_value, dense=True)
        elif kind is bool:
            solara.Checkbox(label=label, value=value, on_value=on_value)
        elif None not in (parameter.low, parameter.high, value):
            Slider(label, parameter, value, lambda position: on_value(kind(position)))
        else:
            solara.InputText(
                label, str(value), lambda text: on_value(text if kind is str else parse_value(text)), dense=True
            )


@solara.component
def Slider(label: str, parameter: Parameter, value: float, on_value: Callable[[float], None]) -> None:
    """A slider that acts when it is let go, since each position would otherwise queue up a model of its own."""
    position, set_position = solara.use_state(value)
    with solara.Row(gap="0", style="align-items: center"):
        slider = solara.v.Slider(
            label=label,
            v_model=position,
            on_v_model=set_position,
            min=parameter.low,
            max=parameter.high,
            step=slider_step(parameter),
            dense=True,
        )
        solara.Text(f"{position:,.8g}", style="min-width: 3.2em; text-align: right")
    solara.v.use_event(slider, "change", lambda _widget, _event, released: on_value(released))
