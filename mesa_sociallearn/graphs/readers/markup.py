"""GraphML and GEXF.

NetworkX's readers are not used: they refuse much of what Gephi and yEd write, and drop some defaults without a word.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...core.errors import listing, look_up
from ...tables.layout import is_number
from ...tables.source import check_size
from ..options import GraphFormat
from .records import MARKUP_MEMORY, Changing, Data, Edge, Records, attributed_records

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_TYPES: dict[str, Callable[[str], object]] = {
    "boolean": lambda text: _BOOLEANS[text.strip().lower()],
    **dict.fromkeys(("int", "integer", "long", "short", "byte", "biginteger"), int),
    **dict.fromkeys(("float", "double", "bigdecimal"), float),
}
_UNDIRECTED = ("undirected", "mutual", "false", "0")


class _Key(NamedTuple):
    """The declaration of an attribute."""

    name: str
    kind: str

    def value(self, text: str | None) -> object:
        if text is None or not text.strip():
            return None
        try:
            return _TYPES.get(self.kind, str)(text)
        except (KeyError, ValueError):
            raise ValueError(f"It declares {self.name!r} as {self.kind}, but holds {text[:60]!r}. Mend it.") from None


def _graph(text: str) -> tuple[Element, Element]:
    """Return the root and its one graph, without namespaces, on which programs do not agree."""
    check_size(len(text), MARKUP_MEMORY)
    if "<!ENTITY" in text:
        raise ValueError("It defines XML entities, which can expand without limit. Save it without them.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"It is not well formed: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if len(graphs := root.findall("graph")) != 1:
        raise ValueError(f"It holds {len(graphs)} graphs. Save one graph a file.")
    return root, graphs[0]


def _required(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise ValueError(f"A <{element.tag}> has no {name}, only {listing(element.attrib) or 'its tag'}. Mend it.")
    return value


def _defaults(declarations: list[tuple[Element, _Key]]) -> Data:
    given = ((key.name, key.value(element.findtext("default"))) for element, key in declarations)
    return {name: value for name, value in given if value is not None}


def read_graphml(text: str, wanted: GraphFormat) -> Records:
    """Return the records of a GraphML file. Graphs inside nodes, which are yEd's groups, join the outer one."""
    root, graph = _graph(text)
    if graph.find(".//hyperedge") is not None:
        raise ValueError("It has hyperedges, which join more than two nodes. Write each as edges between pairs.")
    declared = [
        (key, _Key(key.get("attr.name") or key.get("yfiles.type") or _required(key, "id"), key.get("attr.type", "")))
        for key in root.findall("key")
    ]
    keys = {element.get("id"): key for element, key in declared}
    defaults = {
        owner: _defaults([entry for entry in declared if entry[0].get("for", "all") in (owner, "all")])
        for owner in ("node", "edge")
    }

    def data(owner: Element) -> Data:
        found = dict(defaults[owner.tag])
        for element in owner.findall("data"):
            key = look_up("key", element.get("key"), keys)
            if len(element):
                found |= _drawing(element)
            elif (value := key.value(element.text)) is not None:
                found[key.name] = value
        return found

    edges = [
        Edge(
            _required(edge, "source"), _required(edge, "target"), edge.get("directed", usual) in _UNDIRECTED, data(edge)
        )
        for part in graph.iter("graph")
        for usual in [part.get("edgedefault", "directed")]
        for edge in part.findall("edge")
    ]
    nodes = [(_required(node, "id"), data(node)) for node in graph.iter("node")]
    return attributed_records("GraphML", nodes, edges, graph.get("edgedefault") == "undirected", wanted)


def _drawing(element: Element) -> Iterator[tuple[str, object]]:
    """Yield the label, the place and the shape that yEd keeps with its drawing."""
    for part in element.iter():
        if part.tag in ("NodeLabel", "EdgeLabel") and (part.text or "").strip():
            yield "label", part.text
        elif part.tag == "Geometry":
            yield from (("x", part.get("x")), ("y", part.get("y")))
        elif part.tag == "Shape":
            yield "shape_type", part.get("type")


def read_gexf(text: str, wanted: GraphFormat) -> Records:
    """Return the records of a GEXF file: every node and edge that exists at any time."""
    _, graph = _graph(text)
    keys, defaults = {}, {}
    for owner in ("node", "edge"):
        declared = [
            (key, _Key(key.get("title") or _required(key, "id"), key.get("type", "")))
            for key in graph.findall(f"attributes[@class='{owner}']/attribute")
        ]
        keys[owner], defaults[owner] = {element.get("id"): key for element, key in declared}, _defaults(declared)
    # Gephi keeps a weight that changes under this id, which it need not declare.
    keys["edge"]["weight"] = _Key("weight", "double")

    def data(owner: Element) -> Data:
        found = dict(defaults[owner.tag])
        for name in ("weight", "label", "pid", "start", "end"):
            if (value := owner.get(name)) is not None:
                found[name] = value if name in ("label", "pid") else _number(value)
        history: dict[str, Changing] = {}
        for part in owner:
            if part.tag == "attvalues":
                for entry in part:
                    key = look_up("attribute", entry.get("for", entry.get("id")), keys[owner.tag])
                    history.setdefault(key.name, Changing()).append((key.value(entry.get("value")), *_times(entry)))
            elif part.tag == "spells":
                found["spells"] = [_times(spell) for spell in part]
        if owner.tag == "node" and (look := dict(_appearance(owner))):
            found["viz"] = look
        for name, values in history.items():
            if (held := values if len({value for value, *_ in values}) > 1 else values[0][0]) is not None:
                found[name] = held
        return found

    usual = graph.get("defaultedgetype", "undirected")
    edges = [
        Edge(_required(edge, "source"), _required(edge, "target"), edge.get("type", usual) in _UNDIRECTED, data(edge))
        for edge in graph.iter("edge")
    ]
    nodes = [(_required(node, "id"), data(node)) for node in graph.iter("node")]
    return attributed_records("GEXF", nodes, edges, usual in _UNDIRECTED, wanted)


def _number(text: str) -> float | str:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?\d*\.?\d*([eE][-+]?\d+)?", text) and is_number(text) else text


def _times(element: Element) -> tuple[object, object]:
    start, end = (element.get(name, element.get("timestamp")) for name in ("start", "end"))
    return start and _number(start), end and _number(end)


def _appearance(node: Element) -> Iterator[tuple[str, object]]:
    for part in node:
        if part.tag in ("color", "position"):
            yield part.tag, {name: text if name == "hex" else _number(text) for name, text in part.items()}
        elif part.tag in ("size", "shape"):
            yield part.tag, _number(part.get("value", ""))
