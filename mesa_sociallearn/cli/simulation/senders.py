"""Who sends, and how much of the network each sender holds, as ``predict`` prints it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import counted
from ...core.types import Label
from ...graphs.limit.shares import Limit
from ..console import print_table, say
from .reports import identities, paragraph


def point_to_table(table: Path | None) -> None:
    """Say where every agent's row is, or how to get it."""
    say(f"Every agent's row is in {table}." if table else "Add --out FILE.csv for every agent's row.")


def network_columns(limit: Limit) -> dict[str, Sequence[object]]:
    """Return who each agent is, and its place in the network."""
    frame = limit.to_dataframe()
    return identities(limit.structure.graph) | {name: frame[name].tolist() for name in frame}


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


def print_network(limit: Limit, senders: list[dict[str, Any]], top: int) -> None:
    """Print the ``top`` senders, and how long their word takes to spread."""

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
