import pytest

from mesa_sociallearn import read_graph
from tests.tables.helpers import edges, workbook

MARKET = "%%MatrixMarket matrix "
GML = "graph [ {} node [ id 1 ] node [ id 2 ] {} ]"
GRAPHML = (
    '<?xml version="1.0"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    '<key id="w" for="edge" attr.name="Weight" attr.type="double"><default>4</default></key>'
    '<key id="g" for="node" attr.name="Group" attr.type="string"><default>blue</default></key>'
    '<graph edgedefault="{}"><node id="1"><data key="g">red</data></node><node id="2"/>{}</graph></graphml>'
)
GEXF = (
    '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2"><graph {}>'
    '<nodes><node id="1" label="Ann"/><node id="2" label="Bob"/></nodes><edges>{}</edges></graph></gexf>'
)
THERE, BACK = '<edge id="e" source="1" target="2"/>', '<edge id="e" source="2" target="1"/>'


@pytest.mark.parametrize(
    "content",
    [
        ",a,b,c\na,0,1.5,0\nb,0,0,2\nc,3,0,0\n",
        "name;C;A;B\na;;-;1,5\nb;2;;-\nc;-;3;\n",
        '"a" "b" "c"\n"a" 0 1.5 0\n"b" 0 0 2\n"c" 3 0 0\n',
        "   a  b    c\na  0  1.5  0\nb  0  0    2\nc  3  0    0\n",
        "Advice\n\n,a,b,c\nc,3,0,0\nb,0,0,2\na,0,1.5,0\n",
        workbook(M=[[None, *"abc"], ["a", 0, 1.5], ["b", 0, 0, 2], ["c", 3]]),
    ],
    ids=["pandas", "typed", "r", "printed", "titled", "xlsx"],
)
def test_a_matrix_entry_is_the_record_row_column(write, content):
    assert edges(read_graph(write(content), "influences")) == {("a", "b"): 1.5, ("b", "c"): 2, ("c", "a"): 3}


def test_a_matrix_keeps_its_isolated_nodes(write):
    graph = read_graph(write(",X1,X2,X3\n1,0,1,0\n2,0,0,0\n3,0,0,0\n"), "listens")
    assert (graph.nodes, edges(graph)) == ([1, 2, 3], {(2, 1): 1})


def test_a_matrix_without_labels_counts_from_zero(write):
    assert edges(read_graph(write("0 0 0 0 2\n" + "0 0 0 0 0\n" * 4), "influences")) == {(0, 4): 2}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MARKET + "coordinate integer general\n% a\n2 2 3\n1 2 1\n1 2 2\n2 1 1.5", {(1, 2): 3, (2, 1): 1.5}),
        (MARKET + "coordinate pattern general\n2 2 1\n2 1\n", {(2, 1): 1}),
        (MARKET + "coordinate real skew-symmetric\n2 2 1\n2 1 3\n", {(2, 1): 3, (1, 2): -3}),
        (MARKET + "array real general\n2 2\n0\n5\n7\n0\n", {(2, 1): 5, (1, 2): 7}),
        (GML.format("directed 1", "edge [ source 1 target 2 value 2 ] " * 2), {(1, 2): 4}),
        (GML.format("directed 1", "edge [ source 1 target 2 weight 1e-05 ]"), {(1, 2): 1e-5}),
        (GML.format("directed 1", "edge [ source 1 target 2 weight 2.5e2 ]"), {(1, 2): 250}),
        (GRAPHML.format("directed", THERE * 2), {(1, 2): 8}),
        (GEXF.format('defaultedgetype="directed"', THERE * 2 + BACK), {(1, 2): 2, (2, 1): 1}),
        (GEXF.format("", '<edge source="2" target="1" type="directed" weight="3"/>'), {(2, 1): 3}),
        ("*Vertices 3\n*Arcs\n1 2 2 c Blue\n*Edges\n2 3 5\n", {(1, 2): 2, (2, 3): 5, (3, 2): 5}),
        ("*Vertices 3\n*Arcslist\n1 2 3\n*Edges\n", {(1, 2): 1, (1, 3): 1}),
        ('*Vertices 2\n1 "A b"\n2 "C"\n*Matrix\n0 1.5\n0 0\n', {("A b", "C"): 1.5}),
        ('% two Anns\n*vertices 2\n1 "Ann"\n2 "Ann"\n*arcs\n1 2\n', {(1, 2): 1}),
    ],
)
def test_directed_formats_need_a_direction(write, text, expected):
    assert edges(read_graph(write(text), "influences")) == expected
    with pytest.raises(ValueError, match="direction="):
        read_graph(write(text))


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        (MARKET + "coordinate real symmetric\n2 2 1\n2 1 3\n", 3),
        (MARKET + "coordinate real symmetric\n2 2 2\n2 1 3\n1 2 3\n", 3),
        (MARKET + "array real symmetric\n2 2\n0\n3\n0\n", 3),
        (GML.format("", "edge [ source 1 target 2 ] edge [ source 2 target 1 ]"), 1),
        (GML.format("directed 0 multigraph 1", "edge [ source 1 target 2 ] " * 2), 2),
        (GRAPHML.format("undirected", THERE + BACK), 4),
        (GEXF.format("", THERE), 1),
        ("*Vertices 2\n*Arcs\n*Edges\n1 2 3\n", 3),
    ],
)
def test_undirected_formats_need_none(write, text, weight):
    graph = read_graph(write(text))
    assert not graph.directed
    assert edges(graph) == {(1, 2): weight, (2, 1): weight}


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ('graph [ node [ id 5 label "graph [ directed 1" ] node [ id 6 ] ]', {"label": ["graph [ directed 1", None]}),
        (GRAPHML.format("undirected", THERE), {"group": ["red", "blue"]}),
        (GEXF.format("", THERE), {"label": ["Ann", "Bob"]}),
        (
            '*Vertices 1\n1 "a" 0.1 0.2 box group red\n*Edges\n',
            {"group": ["red"], "x": [0.1], "y": [0.2], "shape": ["box"]},
        ),
    ],
)
def test_node_attributes_are_kept(write, text, attributes):
    assert read_graph(write(text)).attributes == attributes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",a,b,c\na,0,1,0\nb,0,0,1\nd,1,0,0\n", "'c', 'd'"),
        (",a,b,c\na,0,1,0\nb,0,0,1\n", "2 rows and 3 columns"),
        (",a,b\na,0,NA\nb,1,0\n", "Line 2 has 'NA' under 'b'"),
        ("0 1 0 0 1\n1 0 0 0 1\n0 1 0 0 1\n0 1 0 0 1\n", "two ends"),
        (MARKET + "coordinate real general\n2 3 1\n1 2 1\n", "square"),
        (MARKET + "coordinate real general\n2 2 1\n1 2 1,5\n", "Line 3"),
        (MARKET + "coordinate real general\n2 2 2\n1 2 1\n", "Truncated"),
        (MARKET + "coordinate real general\n2 2 1\n0 1 1\n", "Line 3"),
        (MARKET + "coordinate complex general\n2 2 1\n1 2 1 1\n", "Complex"),
        (GML.format("", "edge [ source 1 target 3 ]"), "undefined target 3"),
        (GML.format("", 'edge [ source 1 target 2 weight "much" ]'), "'much', not a number"),
        (GRAPHML.format("directed", '<edge source="1" target="3"/>'), "unlisted node"),
        (GRAPHML.format("directed", THERE + '<edge source="2" target="1" directed="false"/>'), "both directed and"),
        (GRAPHML.format("directed", THERE)[:-20], "not well formed"),
        ("*Vertices 2\n*Arcs\n1 3\n", "Line 3.*'3' is not a vertex"),
        ("*Vertices 2\n*Arcs\n1 2 1,5\n", "Line 3"),
    ],
)
def test_faults_are_named(write, text, cause):
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_graph(write(text), "influences")
