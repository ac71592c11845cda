import json
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

# a has three readers, of whom r1 and r2 hear each other, and b has one.
FOLLOWS = "source,target\nr1,a\nr2,a\nr3,a\nr4,b\nr1,r2\nr2,r1\n"
GRAPH = ("follows.csv", "--direction", "listens")
PLAN = ("plan", *GRAPH, "--truth", "others=C", "--goal", "A")


@pytest.fixture(autouse=True)
def follows(tmp_path):
    (tmp_path / "follows.csv").write_text(FOLLOWS)


def words(out):
    return " ".join(out.split())


def test_a_plan_is_listed_compared_confirmed_and_drawn(sociallearn):
    status, out, _ = sociallearn(*PLAN, "--budget", 1, "--out", "plan.csv")
    assert status == 0
    assert "With 1 recruit, 4 of 6 agents favour 'A' in the long run, up from 0." in words(out)
    assert "PageRank 4 66.7%" in words(out)
    assert "4 favour 'A' on average, as planned" in words(out)
    assert pd.read_csv("plan.csv")[["node", "adds"]].to_numpy().tolist() == [["a", 4]]
    assert Path("follows-plan.png").read_bytes().startswith(b"\x89PNG")


def test_a_plan_takes_an_audience_costs_and_a_share(sociallearn):
    Path("nodes.csv").write_text("id,fee\na,9\nb,1\nr1,2\nr2,2\nr3,3\nr4,2\n")
    asked = ("--nodes", "nodes.csv", "--cost", "fee", "--audience", "receivers", "--share", 0.25, "--horizon", 9)
    found = json.loads(sociallearn(*PLAN, *asked, "--json", "--out", "plan.gexf").out)
    assert [(action["node"], action["cost"]) for action in found["actions"]] == [("b", 1)]
    assert (found["audience"], found["after"], found["simulation"]["won"]) == (4, 1, 1)
    assert nx.read_gexf("plan.gexf").nodes["r4"]["after"] == "A"


def test_a_plan_that_finds_nothing_says_so(sociallearn):
    status, out, _ = sociallearn(*PLAN, "--budget", 2, "--action", "cut")
    assert (status, out.partition(":")[0]) == (0, "No cut was found that helps")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (PLAN, "--budget"),
        ((*PLAN, "--budget", 1, "--goal", "D"), "Unknown hypothesis"),
        ((*PLAN, "--budget", 1, "--out", "follows.csv"), "is an input"),
        (("plan", "ising-lattice", "--goal", "A", "--budget", 1), "for social learning"),
    ],
)
def test_what_cannot_be_planned_is_one_message(sociallearn, arguments, message):
    status, _, error = sociallearn(*arguments)
    assert status == 1
    assert message in error


def test_predict_shows_near_term_influence_and_warns_of_dead_ends(sociallearn):
    out = words(sociallearn("predict", *GRAPH, "--horizon", 1, "--out", "shares.graphml").out)
    # In one step a has all of its own ear, half of r3's and a third of r1's and r2's.
    assert "a 36.1% 66.7% 3" in out
    assert "rest on dead ends: 100% goes to 2 agents" in out
    assert nx.read_graphml("shares.graphml").nodes["a"]["influence"] == pytest.approx(13 / 36)


@pytest.mark.parametrize(("kind", "agents"), [("strong", 2), ("weak", 4)])
def test_a_graph_is_cut_to_its_largest_component(sociallearn, kind, agents):
    out = sociallearn("predict", *GRAPH, "--largest", kind).out
    assert out.startswith(f"{agents} agents")
    assert ("dead ends" in out) == (kind == "weak")
