"""The built-in scenarios: the files in this folder, and one whose parameters each move several values."""

import tomllib
from pathlib import Path

from ..documents import Document
from ..files import FileScenario
from ..scenario import Parameter


def built_in(name: str) -> FileScenario:
    """Return the built-in scenario with this name."""
    if name != "truth-in-between":
        text = Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8")
        return FileScenario.of(name, tomllib.loads(text), text=text)
    parameters = {
        "weight": Parameter(0.5, "The first sender's share of what the audience hears", 0, 1, 0.01),
        "distance": Parameter(2.0, "How far apart the senders' truths are, in standard deviations", 0.1, 6, 0.1),
        "vagueness": Parameter(1.0, "The standard deviation that a draw predicts; A and B predict 1", 1, 3, 0.1),
    }
    return FileScenario.of(name, _truth_in_between, parameters)


def _truth_in_between(weight: float, distance: float, vagueness: float) -> Document:
    return {
        "description": "One sender backs A and the other B. Unless one has three quarters of the weight, "
        "the audience bets on a draw, which nobody promotes.",
        "steps": 300,
        "hypotheses": ["A", "draw", "B"],
        "likelihood": {"mean": [-distance / 2, 0.0, distance / 2], "sd": [1.0, vagueness, 1.0]},
        "truth": {"first": "A", "second": "B", "audience": "A"},
        "graph": {
            "senders": {"first": 3, "second": 3},
            "receivers": {"audience": 3},
            "links": {"first": {"audience": weight / 2}, "second": {"audience": (1 - weight) / 2}},
        },
    }
