import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl

READERS = {"gexf": nx.read_gexf, "graphml": nx.read_graphml}


@pytest.mark.parametrize("ending", READERS)
def test_a_prediction_is_read_back_by_networkx_and_by_read_graph(ending, tmp_path):
    graph = nx.DiGraph([("<a> & é", (1, 2)), ("b", (1, 2)), ("b", 7, {"weight": 2.5})])
    nx.set_node_attributes(graph, {"b": {"start": 3, "pos": (0, 1), "mixed": 1}, 7: {"mixed": "x\x00", "label": 7}})
    model = sl.SocialLearningModel(graph, sl.Gaussian([0, 1]), [0, 0, 1, 1], prior={7: [0, 1]})
    path = tmp_path / f"out.{ending}"
    sl.write_graph(model.graph, path, model.predict(), model.influence()[::-1], {"flag": {"b": np.True_}})
    read = READERS[ending](path)
    assert dict(read.nodes(data="winner")) == {"<a> & é": 0, "(1, 2)": None, "b": 1, "7": 1}
    assert read.nodes["(1, 2)"]["tied"] == "0, 1"
    assert read.nodes["7"]["rate"] > 1e308
    assert [value for _, value in read.nodes(data="influence")] == model.influence().tolist()
    assert [read.nodes["b"][name] for name in ("start_", "mixed", "flag")] == [3, "1", True]
    assert (sl.read_graph(path, "influences").adjacency != model.graph.adjacency).nnz == 0


@pytest.mark.parametrize(
    ("name", "results", "message"),
    [
        ("out.csv", [], "End it in .gexf"),
        ("out.gexf", [pd.Series([1, 2])], "needs a name"),
        ("out.gexf", [{"x": [1]}], "a value for each of 2"),
        ("out.gexf", [{"x": {"stranger": 1}}], "'stranger'"),
    ],
)
def test_what_cannot_be_written_leaves_no_file(name, results, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        sl.write_graph(nx.path_graph(2), tmp_path / name, *results)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "find"), [("strong", nx.strongly_connected_components), ("weak", nx.weakly_connected_components)]
)
def test_the_largest_component_is_that_of_networkx(kind, find):
    graph = nx.gnm_random_graph(80, 120, 0, directed=True)
    nx.set_node_attributes(graph, {node: -node for node in graph}, "value")
    nodes, found = sorted(max(find(graph), key=len)), sl.largest_component(graph, kind)
    assert (found.nodes, found.attributes["value"]) == (nodes, [-node for node in nodes])
    assert set(found.to_networkx().edges) == set(graph.subgraph(nodes).edges)
