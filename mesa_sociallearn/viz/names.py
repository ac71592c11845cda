"""What agents are called: by their ``label`` attribute where they have one, and otherwise by their node."""

import collections
import weakref

from ..core.types import Label
from ..graphs.graph import Graph

_known: weakref.WeakKeyDictionary[Graph, list[str]] = weakref.WeakKeyDictionary()


def names(graph: Graph) -> list[str]:
    """Return each node's name. Where several have the same label, the node follows it in brackets."""
    if graph not in _known:
        if "label" not in graph.attributes:
            _known[graph] = list(map(str, graph.nodes))
        else:
            pairs = zip(graph.nodes, graph.attributes["label"], strict=True)
            texts = [str(node if label is None or label == "" else label) for node, label in pairs]
            counts = collections.Counter(texts)
            _known[graph] = [
                f"{text} ({node})" if counts[text] > 1 else text for text, node in zip(texts, graph.nodes, strict=True)
            ]
    return _known[graph]


def name_of(graph: Graph, node: Label) -> str:
    """Return one node's name."""
    return names(graph)[graph.row(node)] if "label" in graph.attributes else str(node)


def find_agents(graph: Graph, text: str) -> list[Label]:
    """Return the nodes that have this name, or else this id; failing those, all whose name holds the text."""
    for known in (names(graph), map(str, graph.nodes)):
        if exact := [node for node, name in zip(graph.nodes, known, strict=True) if name in (text, text.strip())]:
            return exact
    wanted = text.strip().casefold()
    found = {row: name for row, name in enumerate(map(str.casefold, names(graph))) if wanted in name}
    same = [row for row, name in found.items() if name == wanted]
    return [graph.nodes[row] for row in same or sorted(found, key=lambda row: len(found[row]))]
