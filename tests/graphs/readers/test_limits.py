import gzip
import subprocess
import sys

import pytest

from mesa_sociallearn import read_graph
from mesa_sociallearn.tables import source

MARKET = "%%MatrixMarket matrix "
ENTITIES = '<?xml version="1.0"?><!DOCTYPE g [<!ENTITY a "aaaa">]><graphml><graph><node id="&a;"/></graph></graphml>'
UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from mesa_sociallearn import read_graph
for path in sys.argv[1:]:
    try:
        print(read_graph(path, "listens"))
    except ValueError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: MARKET + "coordinate real general\n2000000000 2000000000 1\n1 2 1\n", "2,000,000,000 nodes"),
        (lambda: MARKET + "coordinate real general\n4 4 99999999999\n1 2 1\n", "99,999,999,999 entries"),
        (lambda: MARKET + "array real general\n400000 400000\n1\n", "entries, more than it holds"),
        (lambda: "*Vertices 999999999\n*Arcs\n1 2\n", "999,999,999 nodes"),
        (lambda: "1 2\n" + "1," * 2_100_000, "Line 2 is longer than the limit of 4 MB"),
        (lambda: "1," * 100_000 + "1\n", "100,001 columns"),
        (lambda: ENTITIES, "entities"),
    ],
    ids=["nodes", "entries", "array", "pajek", "line", "columns", "entities"],
)
def test_a_size_past_its_limit_is_refused(write, make, cause):
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_graph(write(make()), "listens")


def test_the_size_limit_applies_to_the_unpacked_content(write, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="larger than the limit"):
        read_graph(write(gzip.compress(b"1 2\n" * 251)), "listens")
    assert read_graph(write(gzip.compress(b"1 2\n" * 250)), "listens").adjacency.sum() == 250


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on the address space")
def test_what_would_not_fit_under_a_memory_cap_is_refused(write):
    bomb = write(gzip.compress(b"1 2\n" * 2**20) * 1000, "bomb.gz")
    declared = write(MARKET + "coordinate real general\n40000000 40000000 1\n1 2 1\n", "declared.mtx")
    command = [sys.executable, "-c", UNDER_A_CAP, bomb, declared, write("1 2\n")]
    unpacked, nodes, small = subprocess.check_output(command, text=True).splitlines()
    assert all("more than half of the" in message for message in (unpacked, nodes))
    assert "2 nodes" in small


def test_a_file_longer_than_a_block_keeps_its_line_numbers_and_ids(write):
    rows = "".join(f"{n}  {n + 1} \n" if n > 200_000 else f"{n} {n + 1}\n" for n in range(300_000))
    graph = read_graph(write(rows + "007 7\n"), "influences")
    assert (len(graph), graph.edges, graph.nodes[-1]) == (300_002, 300_001, "007")
    with pytest.raises(ValueError, match="Line 300001 has 3 values"):
        read_graph(write(rows + "1 2 3\n"), "influences")
