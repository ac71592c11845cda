"""Who sways the network in the next steps, and which senders hold it in the long run, as ``predict`` prints it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import counted
from ...core.types import BoolArray, FloatArray, Label
from ...graphs.limit.horizon import DEFAULT_HORIZON, influence_under
from ...graphs.limit.shares import Limit
from ..console import print_table, say
from .reports import identities, paragraph

_MOSTLY = 0.5


class NearTerm(NamedTuple):
    """Each agent's influence at a horizon beside its long-run share, and which agents listen to nobody at all."""

    horizon: int
    influence: FloatArray
    share: FloatArray
    dead_ends: BoolArray

    @classmethod
    def of(cls, limit: Limit, horizon: int | None) -> "NearTerm":
        """Work them out."""
        graph, steps = limit.structure.graph, horizon or DEFAULT_HORIZON
        influence = influence_under(graph, limit.matrix, steps, None, None).to_numpy()
        sources = np.bincount(graph.adjacency.indices, minlength=len(graph)) - (graph.adjacency.diagonal() != 0)
        return cls(steps, influence, limit.to_dataframe()["share"].to_numpy(), sources == 0)

    def facts(self) -> dict[str, object]:
        """Return what the JSON document says of them, beside each agent's row."""
        return {"horizon": self.horizon, "dead_end_share": self.share[self.dead_ends].sum()}


def point_to_table(table: Path | None) -> None:
    """Say where every agent's row is, or how to get it."""
    say(f"Every agent's row is in {table}." if table else "Add --out FILE.csv for every agent's row.")


def network_columns(limit: Limit, near: NearTerm) -> dict[str, Sequence[object]]:
    """Return who each agent is, and its place in the network."""
    frame = limit.to_dataframe()
    return (
        identities(limit.structure.graph)
        | {name: frame[name].tolist() for name in frame}
        | {"influence": near.influence.tolist()}
    )


def list_senders(limit: Limit, winners: list[Label] | None) -> list[dict[str, Any]]:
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


def print_network(limit: Limit, senders: list[dict[str, Any]], near: NearTerm, top: int) -> None:
    """Print the ``top`` senders, how long their word takes to spread, and who sways most until then."""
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
    say()
    _print_near_term(limit, near, top)


def _print_near_term(limit: Limit, near: NearTerm, top: int) -> None:
    graph, held = limit.structure.graph, near.share[near.dead_ends].sum()
    paragraph(f"Influence is an agent's weight in the mean agent's belief after {counted(near.horizon, 'step')}.")
    say()
    listeners, labels = (
        np.diff(graph.adjacency.indptr) - (graph.adjacency.diagonal() != 0),
        graph.attributes.get("label"),
    )
    rows = [
        [str(graph.nodes[row]), f"{near.influence[row]:9.1%}", f"{near.share[row]:14.1%}", int(listeners[row])]
        + ([labels[row]] if labels else [])
        for row in np.argsort(-near.influence.round(12), kind="stable")[:top].tolist()
    ]
    print_table(["agent", "influence", "long-run share", "listeners", *(["label"] if labels else [])], rows)
    if held > _MOSTLY and not limit.structure.sends.all():
        say()
        count, soon = counted(near.dead_ends.sum(), "agent"), near.influence[near.dead_ends].sum()
        paragraph(
            f"The long-run shares rest on dead ends: {held:.0%} goes to {count} with no sources, against {soon:.0%} of "
            "the influence. If that is only where the data stop, go by influence, or add --largest strong."
        )
