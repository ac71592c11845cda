"""Files as other programs and public collections write them: the right graph, or advice that leads to it."""

import gzip
import io
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from mesa_sociallearn import read_graph
from tests.tables.advice import follow
from tests.tables.helpers import edges, workbook

pytestmark = pytest.mark.filterwarnings("error")
LATER = {"source": 2, "target": 3, "weight": False}
PATH = {("a", "b"): 1, ("b", "c"): 1}
NOMINATIONS = {"format": "adjlist", "header": True}
FEW = [(1, 0), (1, 2), (2, 1), (2, 3), (2, 0)]


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def counts(pairs):
    return pd.Series(list(map(tuple, pairs))).value_counts().to_dict()


def mirrored(weights):
    return weights | {(v, u): weight for (u, v), weight in weights.items()}


def written(writer, graph):
    writer(graph, content := io.BytesIO())
    return content.getvalue()


PAIRS = np.array([np.random.default_rng(row).choice(60, 2, replace=False) for row in range(900)])
CLOCKS = {"seconds": 20 * (np.arange(900) // 3), "steps": np.arange(900) // 15, "unix": 10**9 + np.arange(900) ** 2}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("classes", [(), ("1A", "2B")])
def test_times_before_the_ends_do_not_become_nodes(write, clock, classes):
    path = write(lines((time, *pair, *classes) for time, pair in zip(CLOCKS[clock], PAIRS, strict=True)))
    assert edges(follow(partial(read_graph, path, "influences"), "may be a time", LATER)) == counts(PAIRS.tolist())


@pytest.mark.parametrize("times", [*CLOCKS.values(), 1990 + PAIRS[:, 0] % 7], ids=[*CLOCKS, "years"])
def test_times_after_the_ends_do_not_become_weights(write, times):
    read = partial(read_graph, write(lines(np.c_[PAIRS, times])), "influences")
    assert edges(follow(read, "looks like times", {"weight": False})) == counts(PAIRS.tolist())


@pytest.mark.parametrize("highest", [2, 5, 30, 1000])
def test_whole_weights_are_not_taken_for_ends(write, highest):
    rows = np.c_[PAIRS, np.random.default_rng(0).integers(1, highest, 900)]
    assert read_graph(write(lines(sorted(rows.tolist()))), "listens").adjacency.sum() == rows[:, 2].sum()


@pytest.mark.parametrize(
    ("content", "cause", "choice", "expected"),
    [
        ("09:00 a b\n09:05 b c\n09:30 c a\n", "may be a time", LATER, PATH | {("c", "a"): 1}),
        ("20 1 2\n20 2 3\n40 1 3\n40 3 4\n", "may be a time", LATER, {(1, 2): 1, (2, 3): 1, (1, 3): 1, (3, 4): 1}),
        ("a pp b c\nb pp c\nd\n", "a relation and its targets", {"format": "sif"}, PATH | {("a", "c"): 1}),
        ("a b c\nb a c\nc a b\n", "holds nodes", {"format": "adjlist"}, mirrored(PATH | {("a", "c"): 1})),
        ("a pp b\nb pp c\n", "relation", {"source": 1, "target": 3, "weight": False}, PATH),
        ("3 2\na b\nb c\n", "numbers of nodes and edges", {"skip": 1}, PATH),
        ("# n m\n4 3\n1 2\n2 3\n3 4\n", "Line 2.*numbers of", {"skip": 2}, {(1, 2): 1, (2, 3): 1, (3, 4): 1}),
        ("2 9\n11 12\n12 13\n", "numbers of", {"skip": 1}, {(11, 12): 1, (12, 13): 1}),
        ("9 9 2\n1 3 5\n3 4 7\n", "numbers of", {"skip": 1}, {(1, 3): 5, (3, 4): 7}),
        ("3 2\n5 6\n6 7\n", "numbers of", {"header": False}, {(3, 2): 1, (5, 6): 1, (6, 7): 1}),
        ("0,1\n5,6\n6,7\n5,7\n", "pandas", {"skip": 1}, {(5, 6): 1, (6, 7): 1, (5, 7): 1}),
        (pd.DataFrame(PAIRS).to_csv(index=False), "pandas", {"skip": 1}, counts(PAIRS.tolist())),
        ("0,1\n0,2\n1,2\n", "pandas", {"skip": 1}, {(0, 2): 1, (1, 2): 1}),
        ("0,1\n0,2\n1,2\n", "pandas", {"header": False}, {(0, 1): 1, (0, 2): 1, (1, 2): 1}),
        ("0\t1\n0\t1\n1\t2\n", "pandas", {"skip": 1}, {(0, 1): 1, (1, 2): 1}),
        ("0 1\n0 1\n1 2\n", "pandas", {"skip": 1}, {(0, 1): 1, (1, 2): 1}),
        ("0 1\n5 6\n6 7\n", "pandas", {"skip": 1}, {(5, 6): 1, (6, 7): 1}),
        ("0 1 2\n0 2 0.5\n1 2 1.5\n", "pandas", {"skip": 1}, {(0, 2): 0.5, (1, 2): 1.5}),
        (pd.DataFrame(FEW).to_csv(header=False), "row number", LATER, counts(FEW)),
        (
            pd.DataFrame(FEW).assign(weight=0.5).to_csv(header=False),
            "row number",
            LATER | {"weight": 4},
            dict.fromkeys(FEW, 0.5),
        ),
        ("7,3,9\n0,2,0\n0,0,1\n0,0,0\n", "matrix or", {"format": "matrix"}, {(7, 3): 2, (3, 9): 1}),
        (lines([[7, 3, 9, 1, 4], [0, 2, 0, 0, 0], *[[0] * 5] * 4]), "matrix or", {"format": "matrix"}, {(7, 3): 2}),
        (",0,1\n0,5,6\n1,6,7\n", "matrix or an edge list", {"format": "edges"}, {(5, 6): 1, (6, 7): 1}),
        ("name,friend1,friend2\na,b,c\nb,c,\nc,,\n", "neighbours", NOMINATIONS, PATH | {("a", "c"): 1}),
        ("id,Q_1,Q_2\n1,2,3\n2,3,\n", "neighbours", NOMINATIONS, {(1, 2): 1, (1, 3): 1, (2, 3): 1}),
        ("a b c\nb c\nc\n", "neighbours", {"format": "adjlist"}, PATH | {("a", "c"): 1}),
        ("a\tb\tx\nb\tc\tx\t#y z\n", "first two", {"source": 1, "target": 2}, PATH),
        ("1 2\n2 NA\n3 1\n", "Line 2 has 'NA'", {"missing": ["NA"]}, {(1, 2): 1, (3, 1): 1}),
        ("1 2\n2 NA\n3 1\n", "'NA'", {"missing": [""]}, {("1", "2"): 1, ("2", "NA"): 1, ("3", "1"): 1}),
        ("from,to,weight\na,b,1\nb,c,1\nd,,\n", "Line 4.*empty end", {"missing": [""]}, PATH),
        ("from,to\nИван,Ян\n".encode("cp1251"), "not text in", {"encoding": "cp1251"}, {("Иван", "Ян"): 1}),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_advice_leads_to_the_right_graph(write, content, cause, choice, expected):
    assert edges(follow(partial(read_graph, write(content), "influences"), cause, choice)) == expected


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("0,1\n1,2\n2,0\n", "e", {(0, 1): 1, (1, 2): 1, (2, 0): 1}),
        ("0,1\n0,2\n1,0\n2,0\n", "e", mirrored({(0, 1): 1, (0, 2): 1})),
        ("0 1\n0 2\n1 2\n", "e", {(0, 1): 1, (0, 2): 1, (1, 2): 1}),
        ("# A trial\n0,1\n0,2\n1,2\n", "e", {(0, 1): 1, (0, 2): 1, (1, 2): 1}),
        ('"from","to"\n7,2e+05\n200000,1.5e+07\n', "e", {(7, 200_000): 1, (200_000, 15_000_000): 1}),
        (
            written(lambda rows, out: np.savetxt(out, rows), [[10, 2], [2, 3], [3, 7]]),
            "e",
            {(10, 2): 1, (2, 3): 1, (3, 7): 1},
        ),
        (pd.DataFrame(list(PATH)).to_csv(), "e", PATH),
        (pd.DataFrame([(0, 1, 2.5), (1, 2, 3)]).to_csv(), "e", {(0, 1): 2.5, (1, 2): 3}),
        (pd.DataFrame(PAIRS).to_csv(), "e", counts(PAIRS.tolist())),
        (pd.DataFrame([[0, 2], [3, 0]]).to_csv(), "m", {(0, 1): 2, (1, 0): 3}),
        ('"","V1","V2"\n"1","a","b"\n"2","b","c"\n', "e", PATH),
        ('"","V1","V2","V3"\n"1",0,4,0\n"2",0,0,1\n"3",0,0,0\n', "m", {(1, 2): 4, (2, 3): 1}),
        ('"","Ann.Lee","Bo"\n"Ann Lee",0,2\n"Bo",0,0\n', "m", {("Ann Lee", "Bo"): 2}),
        ("a pp b c\na pp b\nb pd c\nd\n", "ties.sif", PATH | {("a", "c"): 1}),
        (gzip.compress(b"Ann Lee\tlikes a lot\tBo\n"), "ties.SIF.gz", {("Ann Lee", "Bo"): 1}),
        ("1 2 3\n2 3 1\n", "regular.adjlist", {(1, 2): 1, (1, 3): 1, (2, 3): 1, (2, 1): 1}),
        ("a: b\nb: c, a\nc:\n", "typed.adjlist", PATH | {("b", "a"): 1}),
        (written(nx.write_adjlist, nx.DiGraph(list(PATH))), "e", PATH),
        (
            written(nx.write_multiline_adjlist, nx.DiGraph([(1, 2, {"weight": 2.5}), (1, 3)])),
            "e",
            {(1, 2): 2.5, (1, 3): 1},
        ),
        ("%%MatrixMarket matrix coordinate real general\n  % a\n2 2 1\n% b\n2 1 +3e+1\n", "e", {(2, 1): 30}),
        ("*Vertices 3 1\n*Matrix\n2 0\n", "e", {(1, 2): 2}),
        ("*Vertices 2\n1 a [1-3]\n2 b [2-*]\n*Arcs\n1 2 [2]\n", "e", {("a", "b"): 1}),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_ordinary_files_are_read(write, content, name, expected):
    assert edges(read_graph(write(content, name), "influences")) == expected


def test_a_row_with_a_missing_end_keeps_its_other_node(write):
    assert read_graph(write("1 2\n3 NA\n"), "listens", missing=["NA"]).nodes == [1, 2, 3]


def test_named_ends_allow_rows_of_any_length_and_keep_their_weights(write):
    read = partial(read_graph, direction="influences", source=1, target=2)
    assert edges(read(write("a,b,2\nb,c,3,x,y\nc,a,4,z\n"))) == {("a", "b"): 2, ("b", "c"): 3, ("c", "a"): 4}
    with pytest.raises(ValueError, match="Line 1 has 2 values"):
        read(write("a b\nb c 3\nc a 4 x\n"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b\nb a\na b\nb c\nc d\nd c\n", {("a", "b"): 3, ("b", "c"): 1, ("c", "d"): 2}),
        ("a b 1\nb a 1\na b 1\n", {("a", "b"): 3}),
        ("a b\nb a\nb c\n", PATH),
        ("a b\nb a\na b\nb a\nb c\nc b\n", {("a", "b"): 2, ("b", "c"): 1}),
        ("a b\nb a\nb c\nc c\nc c\n", PATH | {("c", "c"): 2}),
        ("% sym positive\n1 2 1 1000000000\n2 1 1 1000000001\n", {(1, 2): 2}),
    ],
    ids=["events", "events of weight 1", "one returned", "all both ways", "a repeated loop", "declared events"],
)
def test_events_add_up_and_an_edge_listed_both_ways_counts_once(write, text, expected):
    assert edges(read_graph(write(text), "both")) == mirrored(expected)


@pytest.mark.parametrize(("combine", "weight"), [("sum", 8), ("mean", 4), ("max", 5), ("min", 3)])
def test_unequal_weights_combine_as_chosen(write, combine, weight):
    read = partial(read_graph, write("a b 3\nb a 5\nb c 2\nc c 7\n"), "both")
    assert edges(read(combine=combine)) == mirrored({("a", "b"): weight, ("b", "c"): 2, ("c", "c"): 7})
    assert follow(read, "'a' 'b' has the weight 3", {"combine": "sum"}).edges == 3
    with pytest.raises(ValueError, match="needs direction='both'"):
        read_graph(write("a b 3\nb c 1\n"), "listens", combine=combine)


@pytest.mark.parametrize("names", [[2, 0, 1], [1, 2, 3], ["x", "y", "z"], [1, "y", 0]])
def test_gml_from_networkx_joins_its_node_table_by_the_true_ids(write, names):
    path = write(written(nx.write_gml, nx.path_graph(names, nx.DiGraph)))
    table = write(lines([("id", "place"), *sorted(zip(names, "abc", strict=True), key=str)], ","), "nodes.csv")
    graph = read_graph(path, "influences", nodes=table)
    assert (list(map(str, graph.nodes)), graph.attributes["place"]) == (list(map(str, names)), ["a", "b", "c"])


@pytest.mark.parametrize(("named_by", "places"), [("id", ["a", "b"]), ("label", ["b", "a"])])
def test_a_table_that_fits_both_ids_and_labels_needs_a_choice(write, named_by, places):
    path = write(
        'Creator "x"\ngraph [ node [ id 1 label "2" ] node [ id 2 label "1" ] edge [ source 1 target 2 ] ]', "g"
    )
    read = partial(read_graph, path, nodes=write("id,place\n1,a\n2,b\n"))
    assert follow(read, "both the ids and the labels", {"node_names": named_by}).attributes["place"] == places


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ("0 7\n1 7\n2 9\n", "column 2"),
        ("# index, name, floor\n0,2,7\n1,0,7\n2,1,9\n", "floor"),
        ("#node\tfloor\n2\t9\n0\t7\n1\t7\n", "floor"),
        ("Vertex,floor,ID\n0,7,1\n1,7,2\n2,9,3\n", "floor"),
        ("0,1\n0,7\n1,7\n2,9\n", "column 2"),
        ("id,floor\n0e+00,7\n1,7\n2,9\n", "floor"),
    ],
)
def test_node_tables_in_other_forms(write, table, name):
    graph = read_graph(write("0 1\n1 2\n"), "listens", nodes=write(table, "nodes"))
    assert (graph.nodes, graph.attributes[name]) == ([0, 1, 2], [7, 7, 9])


def test_a_node_table_without_a_header_may_start_with_an_isolated_node(write):
    graph = read_graph(write("a b\nb c\n"), "listens", nodes=write("z,red\na,red\nb,blue\nc,blue\n", "nodes"))
    assert dict(zip(graph.nodes, graph.attributes["column 2"], strict=True))["z"] == "red"


def graphml(keys, inside):
    return f'<graphml>{keys}<graph edgedefault="directed"><node id="a"/><node id="b"/>{inside}</graph></graphml>'


def gexf(node="", edge="", space="http://gexf.net/1.3", times=""):
    declared = '<attributes class="node" mode="dynamic"><attribute id="0" title="age" type="integer"/></attributes>'
    return (
        f'<gexf xmlns="{space}" xmlns:viz="{space}/viz"><graph defaultedgetype="directed" mode="dynamic">{declared}'
        f'<nodes><node id="a" {times}>{node}</node><node id="b"/></nodes>'
        f'<edges><edge source="a" target="b" {times}>{edge}</edge></edges></graph></gexf>'
    )


def changing(name, *values):
    return "<attvalues>" + "".join(f'<attvalue for="{name}" value="{v}" start="{v}"/>' for v in values) + "</attvalues>"


@pytest.mark.parametrize("space", ["http://www.gexf.net/1.2draft", "http://gexf.net/1.3", "http://www.gexf.net/1.3"])
@pytest.mark.parametrize("times", ['start="1"', 'start="2020-01-01T00:00:00" endopen="2021-01-01"', 'timestamp="2.5"'])
def test_gexf_as_gephi_writes_it(write, space, times):
    node = '<viz:color hex="#ff0000"/><viz:size value="2.5"/><spells><spell end="3"/></spells>' + changing(0, 40)
    graph = read_graph(write(gexf(node, changing("weight", 3, 3), space, times)), "influences")
    assert (edges(graph), graph.attributes["age"]) == ({("a", "b"): 3}, [40, None])
    assert graph.attributes["viz"][0] == {"color": {"hex": "#ff0000"}, "size": 2.5}


def test_a_weight_that_changes_is_refused(write):
    read = partial(read_graph, write(gexf(edge=changing("weight", 3, 7))), "influences")
    assert edges(follow(read, "changes over time", {"weight": False})) == {("a", "b"): 1}


def test_graphml_defaults_and_booleans(write):
    keys = (
        '<key id="w" for="all" attr.name="weight" attr.type="double"><default>0.5</default></key>'
        '<key id="g" for="node" attr.name="group"><default/></key><key id="m" attr.name="member" attr.type="boolean"/>'
    )
    inside = '<node id="c"><data key="m">\n True </data></node><edge source="a" target="b"/>'
    graph = read_graph(write(graphml(keys, inside)), "influences")
    assert (edges(graph), graph.attributes["member"], graph.groups) == ({("a", "b"): 0.5}, [None, None, True], {})


@pytest.mark.parametrize(
    "text",
    [
        graphml("", '<node id="c"/><edge source="a" target="b"/><edge source="b" target="c" directed="0"/>'),
        'graph [ directed 1 node [ id "a" ] node [ id "b" ] node [ id "c" ] edge [ source "a" target "b" ] '
        'edge [ source "b" target "c" directed 0 ] ]',
    ],
    ids=["graphml", "gml"],
)
def test_one_edge_does_not_set_the_direction_of_all(write, text):
    with pytest.raises(ValueError, match=r"both directed and undirected.*direction='both'"):
        read_graph(write(text), "influences")
    assert edges(read_graph(write(text), "both")) == mirrored(PATH)


def test_a_pajek_project_gives_its_partitions_and_vectors(write):
    network = '*Network n\n*Vertices 2\n1 "a" ic red 0.5 0.25 box\n2 "b"\n*Arcs\n1 2\n'
    graph = read_graph(
        write(network + "*Partition floor\n*Vertices 2\n1\n2\n*Vector age\n*Vertices 2\n30.5\n41\n"), "both"
    )
    drawn = {"ic": ["red", None], "x": [0.5, None], "y": [0.25, None], "shape": ["box", None]}
    assert (graph.nodes, graph.attributes) == (["a", "b"], {**drawn, "floor": [1, 2], "age": [30.5, 41]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("// ties\n/* a\nb */\nstrict digraph {\n a -> b\n}\n", "Graphviz"),
        ("# ties\ngraph G {\n a -- b\n}\n", "Graphviz"),
        ('"","V1","V2","V3"\n"1",0,1,0\n"2",0,0,1\n"3",1,0,0\n"4",0,1,0\n', "4 rows and 3 columns"),
        ("c a comment\np edge 2 1\ne 1 2\n", "DIMACS"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(40), r"\.xls"),
        (gzip.compress(b"X\n\0\0\0\x03"), "R's own format"),
        (written(lambda values, out: np.save(out, values), np.eye(2)), "NumPy"),
        ("%%MatrixMarket matrix coordinate pattern general\n% 3 3 1\n2 1\n", "Line 3.*sizes"),
        ("*Vertices 2\n*Arcs\n1 2\n*Network b\n*Vertices 2\n*Arcs\n2 1\n", "2 networks"),
        (graphml("", '<hyperedge><endpoint node="a"/></hyperedge>'), "hyperedges"),
        (graphml("", '<node id="a"/>'), "'a' more than once"),
        (workbook(M=[[None, "a", "b"], ["a", 0, "=1+1"], ["b", 1, 0]]), "formula in C2"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_the_true_cause_is_named(write, content, cause):
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_graph(write(content), "influences")


def test_a_parquet_file_can_hold_edges(write):
    content = pd.DataFrame({"from": ["007", "7"], "to": ["7", "8"], "weight": [1.5, 2]}).to_parquet()
    assert edges(read_graph(write(content), "influences")) == {("007", "7"): 1.5, ("7", "8"): 2}


@pytest.mark.parametrize(("saved", "encoding"), [("cp1250", None), ("cp1250", "cp1250"), ("mac_latin2", None)])
def test_a_name_in_two_code_pages_is_not_two_nodes(tmp_path, saved, encoding):
    ties, people = tmp_path / "ties.csv", tmp_path / "people.csv"
    ties.write_text("from,to\nPaweł,Ann\n", encoding=saved)
    people.write_text("id,age\nAnn,30\nPaweł,40\n", encoding="utf-8")
    with pytest.raises(ValueError, match="Save both as UTF-8"):
        read_graph(ties, "listens", nodes=people, encoding=encoding)
    people.write_text("id,age\nAnn,30\nPaweł,40\n", encoding=saved)
    assert read_graph(ties, "listens", nodes=people, encoding=encoding).attributes["age"] == [40, 30]


def test_neither_the_header_nor_the_padding_of_nominations_is_a_node(write):
    read = partial(read_graph, write("name,friend1,friend2\na,b,NA\nb,c,NA\nc,NA,NA\n"), "influences", format="adjlist")
    with pytest.raises(ValueError, match="header=True"):
        read()
    assert edges(follow(partial(read, header=True), "Line 2 has 'NA'", {"missing": ["NA"]})) == PATH


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"pupil": [3, 1, 2], "side": list("cab")}).to_csv(),
        pd.DataFrame([(3, "c"), (1, "a"), (2, "b")]).to_csv(),
        pd.DataFrame([(3, "c"), (1, "a"), (2, "b")]).to_csv(index=False),
        pd.DataFrame({"age": [1, 40, 7], "side": list("cab")}, [3, 1, 2]).to_csv(),
        '"","V1","V2"\n"1",1,"a"\n"2",2,"b"\n"3",3,"c"\n',
    ],
)
def test_the_numbers_of_a_node_tables_rows_and_columns_are_not_nodes(write, table):
    graph = read_graph(write("from,to\n1,2\n2,3\n"), "listens", nodes=write(table, "nodes.csv"))
    assert (graph.nodes, [*graph.attributes.values()][-1]) == ([1, 2, 3], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("ties", "table", "cause"),
    [
        ("1,2\n2,3\n", '"","V1","V2"\n"1",3,"c"\n"2",1,"a"\n"3",2,"b"\n', "Name the one that does 'id'"),
        ("1,2\n2,3\n", "0,1\n1,7\n2,7\n3,9\n", "pandas"),
        ("1,2.0\n4,3.0\n", "id,age\n1,30\n2,31\n3,32\n4,33\n", "the graph has 2.0"),
    ],
)
def test_a_node_table_that_may_join_the_wrong_nodes_is_refused(write, ties, table, cause):
    with pytest.raises(ValueError, match=cause):
        read_graph(write(f"from,to\n{ties}"), "listens", nodes=write(table, "nodes.csv"))


@pytest.mark.parametrize("above", ["", "Class 4b\n\n", "sep=,\n", "# Class 4b\n"])
def test_nominations_start_below_their_header(write, above):
    path = write(f"{above}name,friend1,friend2\na,b,\nb,c,\nx;y,,\n")
    graph = read_graph(path, "influences", **NOMINATIONS)
    assert (graph.nodes, edges(graph)) == (["a", "b", "c", "x;y"], PATH)


def test_numbered_neighbours_are_no_header(write):
    assert read_graph(write("hub n1 n2\nn1 n2\n", "star.adjlist"), "influences").edges == 3
