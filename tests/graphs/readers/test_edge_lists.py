import bz2
import gzip
import io
import lzma
import unicodedata
import zipfile

import pytest

from mesa_sociallearn import read_graph
from tests.tables.helpers import edges, workbook

CLEAN = "source,target,weight\nZoë,Bob Ray,1.5\nBob Ray,cy,2\ncy,Zoë,1200.25\n"
EXPECTED = {("Zoë", "Bob Ray"): 1.5, ("Bob Ray", "cy"): 2, ("cy", "Zoë"): 1200.25}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace("Bob Ray", '"Bob Ray"').replace(",", " ")
ROWS = [["source", "target", "weight"], *([*pair, weight] for pair, weight in EXPECTED.items())]


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": SPACED,
    "aligned with spaces and tabs": SPACED.replace(" 1", "   1").replace(" 2", "\t2").replace("\ncy", "\n  cy"),
    "spaces and decimal commas": SPACED.replace(".", ","),
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "space after separator": CLEAN.replace("Bob Ray", '"Bob Ray"').replace(",", ", "),
    "no-break space in a name": CLEAN.replace("Bob Ray", "Bob\u00a0Ray", 1),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accent": CLEAN.replace("ë", unicodedata.normalize("NFD", "ë"), 1),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "comments": "# wave 1, spring\n" + CLEAN.replace("\ncy", "\n% checked\ncy") + "# end\n",
    "commented header": "# " + CLEAN,
    "no header": CLEAN.split("\n", 1)[1],
    "title": "Friends in class\n" + CLEAN,
    "title in a spreadsheet": "Friends;;\n;;\n" + EUROPEAN,
    "export details": "Exported,2024-01-02,noon\nBy,me,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\ncy", "\n\n  \n,,\ncy") + ",,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("weight,", "weight"),
    "separator after header only": CLEAN.replace("weight", "weight,"),
    "header case and spaces": CLEAN.replace("source,target,weight", " SOURCE , Target ,Weight "),
    "other names": CLEAN.replace("source,target,weight", "Pupil,Best friend,Strength"),
    "columns reversed": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "pandas row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "pandas column numbers": CLEAN.replace("source,target,weight", "0,1,2"),
    "r row names": "".join((f'"{n}" ' if n else "") + f"{line}\n" for n, line in enumerate(SPACED.splitlines())),
    "remarks over two lines": 'source,target,weight,note\nZoë,Bob Ray,1.5,"a,\nb"\nBob Ray,cy,2,\ncy,Zoë,1200.25,c;d\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(edges=CLEAN),
    "xlsx": workbook(Notes=[["Collected in spring"]], Edges=[["Friends"], [], *ROWS]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_files_graph(write, form):
    graph = read_graph(write(SAME[form]), "influences")
    assert edges(graph) == EXPECTED
    assert graph.nodes == ["Zoë", "Bob Ray", "cy"]


@pytest.mark.parametrize(
    ("text", "direction", "expected"),
    [
        ("1 2\n1 3\n", "listens", {(2, 1): 1, (3, 1): 1}),
        ("1 2 1\n1 2 2.5\n2 1 4\n2 3 1\n", "influences", {(1, 2): 3.5, (2, 1): 4, (2, 3): 1}),
        ("1 2 3\n2 1 3\n2 3 1\n3 3 5\n", "both", {(1, 2): 3, (2, 1): 3, (2, 3): 1, (3, 2): 1, (3, 3): 5}),
        ("1 2 .1\n1 2 .2\n2 1 .3\n1 2 0\n", "both", {(1, 2): 0.3, (2, 1): 0.3}),
        ("% sym unweighted\n1 2\n", None, {(1, 2): 1, (2, 1): 1}),
        ("# Undirected graph: x\n1 2\n", "listens", {(1, 2): 1, (2, 1): 1}),
        ("Source,Target,Type,Id\na,b,Undirected,0\n", None, {("a", "b"): 1, ("b", "a"): 1}),
        ("1 2 {'colour': 'red', 'weight': 2.5}\n2 3 {}\n", "influences", {(1, 2): 2.5, (2, 3): 1}),
        ("Node 3,Node 4,5\nNode 1,Node 2,2\n", "influences", {("Node 3", "Node 4"): 5, ("Node 1", "Node 2"): 2}),
        ("root,1\n1,2\n", "influences", {("root", "1"): 1, ("1", "2"): 1}),
        ("Person,Friend\nann,bob\n", "influences", {("ann", "bob"): 1}),
        ("source,target,year\n1,2,1999\n", "influences", {(1, 2): 1}),
    ],
)
def test_records_mean_what_the_direction_says(write, text, direction, expected):
    assert edges(read_graph(write(text), direction)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        ("10 -2 3", [-2, 3, 10]),
        ("007 7 8", ["007", "7", "8"]),
        ("NA null 1", ["NA", "null", "1"]),
        ("1.1 1.10 2.5", ["1.1", "1.10", "2.5"]),
        ("1 0x10 +1", ["1", "0x10", "+1"]),
        ("1234567890123456789 1234567890123456788 1", [1, 1234567890123456788, 1234567890123456789]),
        ("9999999999999999999 9999999999999999998 1", [9999999999999999999, 9999999999999999998, 1]),
    ],
)
def test_ids_survive(write, ids, labels):
    a, b, c = ids.split()
    nodes = read_graph(write(f"from,to\n{a},{b}\n{b},{c}\n"), "listens").nodes
    assert [(type(node), node) for node in nodes] == [(type(label), label) for label in labels]


@pytest.mark.parametrize(
    ("content", "cause", "option", "expected"),
    [
        ("V1,V2\nV1,V3\n", "header=True", {"header": True}, {("V1", "V3"): 1}),
        ("ann,bob\ncy,di\n", "header=False", {"header": False}, {("ann", "bob"): 1, ("cy", "di"): 1}),
        ("from,to\na,b\n#c,a\n", "Line 3.*comments=False", {"comments": False}, {("a", "b"): 1, ("#c", "a"): 1}),
        ("from,to\na,b\n#c,a\n", "Line 3.*comments=True", {"comments": True}, {("a", "b"): 1}),
        ("1;2;1,250\n", "1,250.*decimal=", {"decimal": ","}, {(1, 2): 1.25}),
        ("1;2;1.250\n", "1.250.*decimal=", {"decimal": ","}, {(1, 2): 1250}),
        ("1 2 1,5\n2 3 2,5\n", "separator=", {"separator": "space"}, {(1, 2): 1.5, (2, 3): 2.5}),
        ("1 2 1082040961\n", "times.*weight=False", {"weight": False}, {(1, 2): 1}),
        ("from,to,count,score\n1,2,3,4\n", "weight=", {"weight": "Score"}, {(1, 2): 4}),
        ("from,to,calls\n1,2,3\n", "'calls'.*weight=", {"weight": "calls"}, {(1, 2): 3}),
        ("wave,a,b\n9,1,2\n", "source=", {"source": "b", "target": 2}, {(2, 1): 1}),
        ("3\n1 2\n2 3\n", "Line 1.*skip=1", {"skip": 1}, {(1, 2): 1, (2, 3): 1}),
        ("0,1,2\n0,1,0\n0,0,0\n0,0,0\n", "format='matrix'", {"format": "matrix"}, {(0, 1): 1}),
        ("0 1 0\n0 0 1\n1 0 0\n", "format='matrix'", {"format": "matrix"}, {(0, 1): 1, (1, 2): 1, (2, 0): 1}),
        ("from,to\nИван,Ян\n".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, {("Иван", "Ян"): 1}),
        (workbook(A=[[1, 2]], B=[[3, 4]]), "'A', 'B'.*sheet=", {"sheet": "B"}, {(3, 4): 1}),
    ],
    ids=lambda value: value if isinstance(value, str) and "--" in value else "",
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(write, content, cause, option, expected):
    path = write(content)
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_graph(path, "influences")
    assert edges(read_graph(path, "influences", **option)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("# a comment\n\n", "no data"),
        ("source,target\n", "no edges"),
        ("1\n2\n", "two columns"),
        ("# a\n1 2\n\n2 3\n3\n3 4\n4 5\n", "Line 5 has 1 value"),
        ("1 2\n2 3 5\n3 4 1\n4 1 2\n", "Line 1 has 2 values"),
        ("source target\n1 2 5\n2 3 1\n3 4 2\n", "Line 1 has 2 values"),
        ("from,to,weight\n1,2,3\n2,3,about 4\n", "Line 3.*'about 4'"),
        ("from,to,weight\n1,2,3\n2,3,\n", "Line 3.*missing"),
        ("from,to,weight\n1,2,inf\n", "Line 2.*finite"),
        ("1 2 1e308\n1 2 1e308\n", "not finite"),
        ("from,to\na,b\nc,\n", "Line 3.*empty end"),
        ("from,to\na,b\nfrom,to\nb,c\n", "Line 3 repeats the header"),
        ('from,to\na,b\nb,"c\nc,d\nd,e\n', "Line 3.*quotation mark"),
        ('from,to\na,b\nb,c\nc,"d\n', "Line 4.*quotation mark"),
        ('from,to\nb,"c\nc,d"\nd,e\nb,e\n', "Line 2.*quotation mark"),
        ("from,to\n1.23457E+18,5\n", "Line 2.*rounded"),
        ("from,to\n1,2.0\n2,3.0\n", "Line 2.*'2.0'"),
        ("from,to\na,b\n#N/A,b\n", "Line 3.*spreadsheet error"),
        ("1,2\n2,3 # new\n3,4\n", "Line 2.*comment"),
        ("% bip unweighted\n1 1\n", "bipartite"),
        ("Source,Target,Type\na,b,Undirected\nb,c,Directed\n", "both directed and undirected"),
        ('{"nodes": [], "links": []}', "JSON"),
        ("<!DOCTYPE html>\n<p>Not found</p>\n", "HTML"),
        (zipped(a="1 2", b="2 3"), "2 files"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "packed",
)
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(write, content, cause):
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_graph(write(content), "influences")


def test_a_missing_file_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        read_graph(tmp_path / "absent.csv", "listens")


def test_the_direction_is_never_guessed(write):
    with pytest.raises(ValueError, match=r"such as 1 2.*direction="):
        read_graph(write("1 2\n2 1\n"))
    with pytest.raises(ValueError, match="Did you mean 'listens'"):
        read_graph(write("1 2\n"), "listen")


@pytest.mark.parametrize("back", [2, 0])
def test_both_refuses_unequal_weights(write, back):
    with pytest.raises(ValueError, match=f"1 2 has the weight 3 but 2 1 has {back}"):
        read_graph(write(f"1 2 3\n2 1 {back}\n"), "both")


def test_negative_records_are_kept_unless_dropped(write):
    path = write("1 2 -3\n1 2 1\n2 3 -1\n3 1 2\n")
    assert edges(read_graph(path, "influences")) == {(1, 2): -2, (2, 3): -1, (3, 1): 2}
    graph = read_graph(path, "influences", drop_negative=True)
    assert edges(graph) == {(1, 2): 1, (3, 1): 2}
    assert "2 negative and dropped" in graph.report
    assert edges(read_graph(path, "influences", drop_negative=True, weight=False)) == {(1, 2): 1, (3, 1): 1}


def test_the_report_gives_sizes_columns_and_direction(write):
    report = read_graph(write("to;from;year\n1;2;1999\n1;2;2000\n3;1;2000\n"), "listens").report
    for fact in ("3 nodes, 2 edges", "u listens to v", "u in 'from', v in 'to'", "not used: 'year'", "1 repeat"):
        assert fact in report


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("".join(f"{n} {n + 1}\n" for n in range(12)) + "3 root\n", "except 'root'"),
        ("# Nodes: 9 Edges: 20\n1 2\n", "cut short"),
        ("from,to\nBob,cy\ncy,bob\n", "'Bob', 'bob' look alike"),
    ],
)
def test_signs_of_a_slip_are_logged(write, caplog, text, warning):
    read_graph(write(text), "listens")
    assert warning in caplog.text


def test_a_node_table_adds_attributes_and_isolated_nodes(write):
    nodes = write("Class of 2024\n\nAge; ID ;Group;zip\n31,5;3;NA;02139\nNA;1;EU;10001\n40;9;;10002\n", "nodes.csv")
    graph = read_graph(write("1 2\n2 3\n"), "influences", nodes=nodes)
    assert graph.nodes == [1, 2, 3, 9]
    assert edges(graph) == {(1, 2): 1, (2, 3): 1}
    assert graph.attributes == {
        "Age": [None, None, 31.5, 40],
        "group": ["EU", None, "NA", None],
        "zip": ["10001", None, "02139", "10002"],
    }
    assert "lacks 1" in graph.report


def test_one_workbook_can_hold_both_edges_and_nodes(write):
    path = write(workbook(Nodes=[["id", "group"], [1, "a"], [3, "b"]], Edges=[["from", "to"], [1, 2]]))
    graph = read_graph(path, "influences", nodes=path)
    assert (edges(graph), graph.attributes) == ({(1, 2): 1}, {"group": ["a", None, "b"]})


def test_one_text_id_in_the_node_table_makes_all_ids_text(write):
    nodes = write("id,group\n1,a\n007,b\n", "nodes.csv")
    assert read_graph(write("1 7\n"), "listens", nodes=nodes).nodes == ["1", "7", "007"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [("id,group\nx,a\n", "None of its ids"), ("id,group\n1,a\n1,b\n", "Line 3 repeats")],
)
def test_a_node_table_that_does_not_fit_is_refused(write, table, cause):
    with pytest.raises(ValueError, match=rf"nodes\.csv: .*{cause}"):
        read_graph(write("1 2\n"), "listens", nodes=write(table, "nodes.csv"))
