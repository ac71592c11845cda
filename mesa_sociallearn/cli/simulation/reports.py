"""What ``run`` and ``predict`` both print."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..console import print_json, print_table, say

#: Up to this many agents are listed one by one.
MOST_LISTED = 24
RATE_MEANING = "A rate is how fast the second-best belief decays, in nats a step."

#: A value for every agent, by column.
Columns = Mapping[str, Sequence[Any]]


def paragraph(text: str) -> None:
    """Print text in lines that fit a terminal."""
    say(textwrap.fill(text, 80, break_long_words=False, break_on_hyphens=False))


def rounded_rate(rate: float) -> float:
    """Return a rate to the three digits that tables show."""
    return float(f"{rate:.3g}")


def identities(graph: Any) -> dict[str, Sequence[Any]]:
    """Return the columns that say who each agent is."""
    return {"node": graph.nodes} | {key: graph.attributes[key] for key in ("label", "group") if key in graph.attributes}


def print_agents(columns: Columns, names: Sequence[str]) -> None:
    """Print the named columns that exist and hold something, with a row for each agent."""
    shown = [name for name in names if any(value is not None and value == value for value in columns.get(name, ()))]
    headers = ["agent" if name == "node" else name.replace("_", "\n") for name in shown]
    rates = {name: [rounded_rate(rate) for rate in columns[name]] for name in shown if name.endswith("rate")}
    print_table(headers, zip(*({**columns, **rates}[name] for name in shown), strict=True))


def deliver(columns: Columns, facts: Mapping[str, Any], table: Path | None, as_json: bool) -> None:
    """Write the agents' table if one was asked for, and print the JSON document if that was."""
    if table is not None:
        import pandas as pd

        from ...core.output import write_csv

        write_csv(pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()}), table)
    if as_json:
        agents = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        print_json({**facts, "agents": agents})


def prediction_columns(prediction: Any) -> dict[str, Sequence[Any]]:
    """Return each agent's predicted winner, the hypotheses tied for that, its collapse rate and the effect on it."""
    tied = [prediction.tied.get(node) for node in prediction.nodes]
    return {
        "predicted": prediction.winner,
        "tied": [labels and " or ".join(map(str, labels)) for labels in tied],
        "predicted_rate": prediction.rate.tolist(),
        "effect": prediction.effect,
    }
