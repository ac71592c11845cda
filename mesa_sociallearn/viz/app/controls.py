"""What the sidebar is told of each parameter, and what its answers mean."""

import contextlib
import math

from ...scenarios.documents import parse_value
from ...scenarios.scenario import Parameter

# A positive range that spans this factor slides on a log scale.
_WIDE = 200


def slider_step(parameter: Parameter) -> float:
    """Return the parameter's own step, or a power of ten that gives over 100 positions; finer, to reach its default."""
    low, high, whole = parameter.low or 0, parameter.high or 0, isinstance(parameter.default, int)
    step = parameter.step or (1 if whole else 10.0 ** math.floor(math.log10((high - low or 1) / 100)))
    for finer in (step, 1) if whole else (step / 10**digits for digits in range(5)):
        if abs(math.remainder(parameter.default - low, finer)) < 1e-6 * finer:
            break
    return finer


def describe_control(name: str, parameter: Parameter, value: object) -> dict[str, object]:
    """Return a menu for choices, a box for a truth value, or else a field to type in, with a slider for a range."""
    control: dict[str, object] = {"name": name, "label": name.replace("_", " "), "help": parameter.help}
    low, high, whole = parameter.low, parameter.high, isinstance(parameter.default, int)
    if parameter.choices:
        return control | {"choices": [str(choice) for choice in parameter.choices], "text": str(value)}
    if isinstance(parameter.default, bool):
        return control | {"ticked": value}
    if low is not None and high is not None and isinstance(value, int | float):
        log = low > 0 and high >= _WIDE * low
        control["range"] = {"low": low, "high": high, "step": slider_step(parameter), "log": log, "whole": whole}
    return control | {"text": f"{value:.12g}" if isinstance(value, float) else str(value)}


def read_control(parameter: Parameter, answer: str | bool) -> object:
    """Return the value that a control's answer stands for."""
    if parameter.choices:
        return {str(choice): choice for choice in parameter.choices}.get(str(answer), answer)
    if isinstance(answer, bool) or isinstance(parameter.default, str):
        return answer
    value = parse_value(text := answer.strip().replace("−", "-"))
    if isinstance(value, str) and isinstance(parameter.default, int | float):
        # People type .5 and 007, which TOML refuses.
        with contextlib.suppress(ValueError):
            value = int(text) if text.isdecimal() else float(text)
    return float(value) if type(value) is int and isinstance(parameter.default, float) else value
