import csv
import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import mmwrite

import mesa_sociallearn as sl
from tests.tables.helpers import edges, workbook

NAMES = ["007", "7", "NA", "Zoë", "李", "O'Neil", "Lee, Ann", "a;b", "=x", "1e3", "Node 1", "Node 2", "$a$", "[red]"]
WEIGHTS = st.floats(-1e6, 1e6).filter(lambda weight: abs(weight) > 1e-9)


@st.composite
def graphs(draw):
    labels = st.sampled_from(NAMES) if draw(st.booleans()) else st.integers(-5, 10**19)
    nodes = draw(st.lists(labels, min_size=2, max_size=6, unique=True))
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph]))()
    graph.add_nodes_from(nodes)
    ends = st.sampled_from(nodes)
    graph.add_weighted_edges_from(draw(st.lists(st.tuples(ends, ends, WEIGHTS), min_size=1, max_size=10)))
    return graph


def write_edges(graph, path, separator):
    for rows, target in (
        ([("source", "target", "weight"), *graph.edges(data="weight")], path),
        ([("id", "group"), *((node, "a") for node in graph)], path.with_name("nodes")),
    ):
        with open(target, "w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter=separator).writerows(rows)
    return {"nodes": path.with_name("nodes"), "decimal": "."}


def write_market(graph, path):
    with open(path, "wb") as stream:
        mmwrite(stream, nx.to_scipy_sparse_array(graph))


WRITERS = {
    "commas": lambda graph, path: write_edges(graph, path, ","),
    "semicolons": lambda graph, path: write_edges(graph, path, ";"),
    "tabs": lambda graph, path: write_edges(graph, path, "\t"),
    "spaces": lambda graph, path: write_edges(graph, path, " "),
    "matrix": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "pajek": nx.write_pajek,
    "gml": lambda graph, path: nx.write_gml(graph, path) or {"node_names": "label"},
    "mtx": write_market,
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "given.dat"


@pytest.mark.parametrize("form", WRITERS)
@given(graph=graphs())
def test_writing_then_reading_returns_the_same_graph(path, form, graph):
    options = WRITERS[form](graph, path) or {}
    if form == "mtx":
        graph = nx.convert_node_labels_to_integers(graph, first_label=1)
    read = sl.read_graph(path, "influences" if graph.is_directed() else "both", **options)
    assert set(read.nodes) == set(graph)
    assert edges(read) == {(u, v): weight for u, v, weight in graph.to_directed().edges(data="weight")}


@pytest.fixture(scope="module")
def samples(path):
    graph = nx.DiGraph([("a", "b", {"weight": 1.5}), ("b", "c", {"weight": 2.0}), ("c", "a", {"weight": 0.25})])
    contents = []
    for write in WRITERS.values():
        write(graph, path)
        contents.append(path.read_bytes())
    return [*contents, gzip.compress(contents[0], mtime=0), workbook(A=[["id", "x"], ["a", 1], ["b", 0]])]


JUNK = st.sampled_from([*(bytes([byte]) for byte in b'"\n,; \t#-.0\0\xff[<*'), b"9" * 30, b"nan", b""]) | st.binary()
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 5, 10_000]), JUNK), min_size=1, max_size=3)


@settings(max_examples=300)
@given(data=st.data(), edits=EDITS)
def test_a_mangled_file_gives_a_result_or_an_error_that_names_it(path, samples, data, edits):
    content = data.draw(st.sampled_from(samples))
    for place, length, junk in edits:
        start = int(place * len(content))
        content = content[:start] + junk + content[start + length :]
    path.write_bytes(content)
    for read in (lambda: sl.read_graph(path, "listens"), lambda: sl.read_table(path)):
        try:
            outcome = read()
        except ValueError as error:
            outcome = error
        if isinstance(outcome, ValueError):
            assert str(outcome).startswith(str(path))
        else:
            assert len(outcome) > 0


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), order=st.permutations(range(7)))
def test_relabelling_and_reordering_only_permute_a_prediction(path, seed, order):
    rng = np.random.default_rng(seed)
    links = [(0, 1), (1, 0), (2, 3), (3, 2), (0, 4), (2, 5), (4, 5), (5, 6), (6, 4), (3, 6)]
    records = [(u, v, rng.uniform(0.1, 3)) for u, v in links]
    truths = rng.integers(3, size=7).tolist()

    def divergences(names, rows):
        path.write_text("".join(f"{names[u]},{names[v]},{weight}\n" for u, v, weight in rows))
        graph, truth = sl.read_graph(path, "influences"), dict(zip(names, truths, strict=True))
        prediction = sl.SocialLearningModel(graph, sl.Gaussian(mean=[0, 1, 3], sd=1), truth=truth).predict()
        return np.asarray(prediction.divergence)[[graph.row(name) for name in names]]

    shuffled = [records[row] for row in rng.permutation(len(records))]
    np.testing.assert_allclose(
        divergences([f"n{k}" for k in order], shuffled), divergences(range(7), records), 1e-8, 1e-10
    )


@pytest.mark.parametrize("method", ["logistic", "lasso"])
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), order=st.permutations("abcd"))
def test_relabelling_and_reordering_only_permute_a_fit(path, method, seed, order):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame((rng.normal(size=(300, 4)) + rng.normal(size=(300, 1)) > 0) * 1, columns=list("abcd"))
    frame[order].rename(columns=str.upper).sample(frac=1, random_state=seed).to_csv(path, index=False)
    plain, mixed = sl.fit_ising(frame, method=method), sl.fit_ising(sl.read_table(path), method=method)
    np.testing.assert_allclose(mixed.coupling.loc[list("ABCD"), list("ABCD")], plain.coupling, atol=1e-4)
    np.testing.assert_allclose(mixed.field[list("ABCD")], plain.field, atol=1e-4)
