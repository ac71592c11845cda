"""``sociallearn predict``: who sends, who holds how much of the network, and what everyone will believe."""

import collections
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.errors import counted
from ...core.output import check_output
from ..console import print_table, say
from ..inputs import GraphOptions, with_graph_options
from .reports import (
    MOST_LISTED,
    RATE_MEANING,
    deliver,
    identities,
    paragraph,
    prediction_columns,
    print_agents,
    rounded_rate,
)
from .target import (
    AsJson,
    GroupBy,
    Means,
    Settings,
    Table,
    Target,
    Truths,
    input_files,
    is_graph_file,
    learning_values,
    open_scenario,
    parse_settings,
)

_MOST_EXACT_SPINS = 20


@with_graph_options
def command(
    target: Target,
    settings: Settings = None,
    truths: Truths = None,
    means: Means = None,
    group_by: GroupBy = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many senders to list.")] = 10,
    table: Table = None,
    as_json: AsJson = False,
    *,
    graph_options: GraphOptions,
) -> None:
    """Say who sends, which senders hold the network, and, given truths, what everyone will believe."""
    values = learning_values(truths, means, group_by)
    keys = [*values, *parse_settings(settings)]
    if is_graph_file(target) and not any(key.startswith("truth") for key in keys):
        if unused := [key for key in keys if key not in ("weights", "self_weight", "graph.group_by")]:
            raise ValueError(f"{unused[0]} has no effect without the senders' truths. Add --truth WHO=HYPOTHESIS.")
        check_output(table, *input_files(target, None, graph_options))
        _predict_structure(target, graph_options, values | parse_settings(settings), top, table, as_json)
        return
    scenario = open_scenario(target, graph_options, settings, values)
    check_output(table, *input_files(target, scenario, graph_options))
    model = scenario.build(collect_every=None)
    if hasattr(model, "spins"):
        _predict_spins(scenario.name, model, table, as_json)
    elif hasattr(model, "predict"):
        _predict_beliefs(scenario.name, model, top, table, as_json)
    else:
        raise ValueError(f"There is no theory for {scenario.name}, whose model is a {type(model).__name__}.")


def _predict_structure(
    target: str, graph_options: GraphOptions, values: dict[str, Any], top: int, table: Path | None, as_json: bool
) -> None:
    from ...graphs.limit.shares import network_limit
    from ...scenarios.files import graph_scenario

    recipe: Any = graph_scenario(graph_options.read(Path(target)), Path(target).name).with_values(values).recipe()
    limit = network_limit(recipe.graph, recipe.spec.weights, recipe.spec.self_weight)
    senders = _senders(limit, None)
    deliver(_network_columns(limit), {"scenario": Path(target).name, "senders": senders}, table, as_json)
    if not as_json:
        _print_network(limit, senders, top)
        say()
        say("Add --truth WHO=HYPOTHESIS to see what everyone will believe.")
        _point_to_table(table)


def _predict_beliefs(name: str, model: Any, top: int, table: Path | None, as_json: bool) -> None:
    from ...viz.learning.expectations import describe, outlook

    prediction, refusal = outlook(model)
    if prediction is None:
        raise ValueError(f"{name}: {refusal} To simulate it, use: sociallearn run")
    senders = _senders(prediction.limit, prediction.winner)
    columns = _network_columns(prediction.limit) | prediction_columns(prediction)
    limits = {
        f"limit_{label}": belief.tolist() for label, belief in zip(model.hypotheses, prediction.beliefs.T, strict=True)
    }
    facts = {"scenario": name, "hypotheses": model.hypotheses, "discord": prediction.discord, "senders": senders}
    deliver(columns | limits, facts, table, as_json)
    if as_json:
        return
    _print_network(prediction.limit, senders, top)
    say()
    if len(model.nodes) <= MOST_LISTED:
        print_agents(columns, ("node", "group", "role", "predicted", "tied", "predicted_rate", "effect"))
    else:
        _print_outcomes(prediction, model.hypotheses, top)
    say()
    paragraph(describe(model))
    if any(rate > 0 for rate in columns["predicted_rate"]):
        say(RATE_MEANING)
    if len(model.nodes) > MOST_LISTED or table:
        _point_to_table(table)


def _print_outcomes(prediction: Any, hypotheses: list[Any], top: int) -> None:
    """Print how many agents end at each hypothesis, and how fast."""
    import numpy as np

    sends, rows = prediction.structure.sends, []
    for winner, _ in collections.Counter(prediction.winner_index.tolist()).most_common(top):
        members = prediction.winner_index == winner
        rates = (rounded_rate(summary(prediction.rate[members])) for summary in (np.median, np.min))
        counts = (int(np.sum(members & role)) for role in (sends, ~sends))
        rows.append(("tied" if winner < 0 else str(hypotheses[winner]), *counts, *rates))
    print_table(("will believe", "sending agents", "receivers", "median rate", "slowest rate"), rows)


def _point_to_table(table: Path | None) -> None:
    say(f"Every agent's row is in {table}." if table else "Add --out FILE.csv for every agent's row.")


def _network_columns(limit: Any) -> dict[str, Any]:
    frame = limit.to_dataframe()
    return identities(limit.structure.graph) | {name: frame[name].tolist() for name in frame}


def _senders(limit: Any, winners: list[Any] | None) -> list[dict[str, Any]]:
    """Return the senders, from the largest share of the network to the smallest."""
    structure, shares = limit.structure, limit.shares()["share"].tolist()
    labels = structure.graph.attributes.get("label")
    senders = [
        {"sender": name, "size": len(members), "share": share, "members": members}
        | ({"label": labels[first]} if labels else {})
        | ({"predicted": winners[first]} if winners else {})
        for name, members, share, first in zip(
            structure.names, structure.senders, shares, structure.first_rows, strict=True
        )
    ]
    return sorted(senders, key=lambda sender: -round(sender["share"], 12))


def _print_network(limit: Any, senders: list[dict[str, Any]], top: int) -> None:
    import numpy as np

    sends, adjacency = limit.structure.sends, limit.structure.graph.adjacency
    alone = np.count_nonzero(sends & (np.diff(adjacency.indptr) == (adjacency.diagonal() != 0)))
    paragraph(
        f"{counted(len(sends), 'agent')}: {np.count_nonzero(sends):,} in {counted(len(senders), 'sender')}, and "
        f"{counted(np.count_nonzero(~sends), 'receiver')}. A sender is an agent or a group that listens to nobody "
        "outside; its share is its long-run weight in the mean agent's belief."
        + (f" Nobody listens to {alone:,} of the senders." if alone and len(senders) > 1 else "")
    )
    say()
    extra = [name for name in ("label", "predicted") if name in senders[0]]
    rows, total = [], 0.0
    for sender in senders[:top]:
        total += sender["share"]
        members = ", ".join(map(str, sender["members"][:4])) + (", ..." if sender["size"] > 4 else "")
        shares = [f"{share:6.1%}" for share in (sender["share"], total)]
        rows.append([str(sender["sender"]), *shares, sender["size"], members, *(sender[name] for name in extra)])
    if rest := senders[top:]:
        share, size = (sum(sender[key] for sender in rest) for key in ("share", "size"))
        rows.append([f"{len(rest):,} more", f"{share:6.1%}", "100.0%", size, "", *("" for _ in extra)])
    print_table(["sender", " share", "so far", "agents", "members", *extra], rows)
    if not sends.all():
        delay = limit.delay[~sends]
        say()
        paragraph(
            f"Word from the senders takes {np.median(delay):,.1f} steps on average to reach the median receiver, "
            f"and {delay.max():,.1f} to reach the last."
        )


def _predict_spins(name: str, model: Any, table: Path | None, as_json: bool) -> None:
    from ...scenarios.outcomes import branching_number

    distribution, columns = model.distribution, identities(model.graph)
    facts = {"scenario": name, "dobrushin": distribution.dobrushin, "branching": branching_number(distribution)}
    if is_exact := len(model.nodes) <= _MOST_EXACT_SPINS:
        columns["mean_spin"] = distribution.exact().means.round(12).tolist()
    elif table:
        raise ValueError(f"Exact means need at most {_MOST_EXACT_SPINS} spins. For draws, use: sociallearn sample")
    deliver(columns, facts, table, as_json)
    if as_json:
        return
    say(f"{name}: {counted(len(model.nodes), 'spin')} at temperature {distribution.temperature:g}")
    verdict = "below 1, so the spins cannot order" if facts["dobrushin"] < 1 else "1 or more, so the spins may order"
    paragraph(f"Dobrushin's coefficient is {facts['dobrushin']:.3g}: {verdict}.")
    paragraph(
        f"The branching number is {facts['branching']:.3g}. A sparse random graph with positive couplings and no "
        "field orders above 1; a graph with short loops, such as a lattice, needs more."
    )
    if is_exact:
        say()
        print_agents(columns, ("node", "group", "mean_spin"))
