import json
from pathlib import Path

import pandas as pd
import pytest

# c gives a three times the weight that it gives b, and d hears only c.
FOLLOWS = "source,target,weight\nc,a,3\nc,b,1\nd,c,1\n"
GRAPH = ("follows.csv", "--direction", "listens")


@pytest.fixture(autouse=True)
def follows(tmp_path):
    (tmp_path / "follows.csv").write_text(FOLLOWS)


def test_the_main_job_prints_its_table_and_saves_its_figure(sociallearn):
    status, out, _ = sociallearn()
    assert status == 0
    assert ["7", "magenta", "receiver", "θ2", "θ4", "θ4"] in [line.split()[:6] for line in out.splitlines()]
    assert "9 of 9 decisions match" in out
    assert max(map(len, out.splitlines())) <= 80
    assert Path("belief-collapse.png").read_bytes().startswith(b"\x89PNG")


def test_json_is_one_document_and_the_figure_does_not_change_it(sociallearn):
    out = sociallearn("run", "belief-collapse", "--json").out
    assert not list(Path().glob("*.png"))
    agents = json.loads(out)["agents"]
    assert [(agent["node"], agent["decision"], agent["predicted"]) for agent in agents[6:]] == [
        (7, "θ4", "θ4"),
        (8, "θ4", "θ4"),
        (9, "θ3", "θ3"),
    ]
    assert agents[0]["predicted_rate"] == pytest.approx(1 / (2 * 2**2))
    assert [agent["measured_rate"] for agent in agents] == pytest.approx(
        [agent["predicted_rate"] for agent in agents], abs=0.012
    )
    assert sociallearn("run", "belief-collapse", "--json", "--figure", "f.svg").out == out
    assert sociallearn("run", "belief-collapse", "--json", "--seed", 1).out != out


def test_predict_on_a_graph_gives_each_senders_share(sociallearn):
    status, out, _ = sociallearn("predict", *GRAPH, "--out", "all.csv")
    assert status == 0
    assert "4 agents: 2 in 2 senders, and 2 receivers" in out
    shares = pd.read_csv("all.csv", index_col="node").share
    assert shares.to_dict() == pytest.approx({"a": (1 + 2 * 0.75) / 4, "b": (1 + 2 * 0.25) / 4, "c": 0, "d": 0})
    assert "62.5%" in out


def test_truths_on_a_graph_give_winners_and_the_run_agrees(sociallearn):
    given = (*GRAPH, "--means", "low=0,mid=3,high=4", "--truth", "a=high", "--truth", "b=low", "--json")
    expected = {"a": "high", "b": "low", "c": "mid", "d": "mid"}
    assert {
        row["node"]: row["predicted"] for row in json.loads(sociallearn("predict", *given).out)["agents"]
    } == expected
    run = json.loads(sociallearn("run", *given).out)
    assert {row["node"]: row["decision"] for row in run["agents"]} == expected
    assert run["agreement"] == 1


def test_a_run_on_a_bare_graph_says_that_its_truths_are_random(sociallearn):
    status, out, err = sociallearn("run", *GRAPH, "--no-figure")
    assert status == 0
    assert "drawn at random" in err
    assert "match the prediction" in out


def test_a_run_too_short_to_agree_says_so(sociallearn):
    out = sociallearn("run", "mind-control", "--set", "attention=0.001", "--steps", 300, "--no-figure").out
    assert "3 of 12 decisions match" in out
    assert "--steps" in out


def test_a_rule_without_a_theory_runs_but_is_not_predicted(sociallearn):
    assert "No prediction" in sociallearn("run", "drifting-truth", "--no-figure").out
    assert sociallearn("predict", "drifting-truth").status == 1


def test_spins_run_and_small_systems_are_predicted_exactly(sociallearn, tmp_path):
    assert "64 spins" in sociallearn("run", "ising-lattice", "--set", "side=8", "--steps", 20).out
    assert Path("ising-lattice.png").exists()
    (tmp_path / "s.toml").write_text(
        'model = "ising"\ncoupling = 0.5\nclamped = { 0 = 1 }\n[graph]\ntopology = "star"\nsize = 2'
    )
    means = [row["mean_spin"] for row in json.loads(sociallearn("predict", "s.toml", "--json").out)["agents"]]
    assert means == pytest.approx([1, 0.462117, 0.462117], abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "mind-contol"), "Did you mean 'mind-control'"),
        (("run", "truth-in-between", "--set", "wieght=0.2"), "Did you mean 'weight'"),
        (("run", "truth-in-between", "--set", "weight=2"), "at most 1"),
        (("run", "truth-in-between", "--set", "weight"), "KEY=VALUE"),
        (("run", "mind-control", "--set", "likelihood.sdd=1"), "Did you mean 'sd'"),
        (("run", "mind-control", "--set", "rule=lineer"), "Did you mean 'linear'"),
        (("run", "mind-control", "--direction", "both"), "do not apply"),
        (("run", "mind-control", "--figure", "f.pgn"), "figure format"),
        (("run", "absent.toml"), "absent.toml"),
        (("run", "follows.csv"), "--direction"),
        (("run", *GRAPH, "--out", "follows.csv"), "is an input"),
        (("predict", *GRAPH, "--out", "follows.csv"), "is an input"),
        (("predict", *GRAPH, "--truth", "a=A"), "Nothing is given for 'b'"),
        (("predict", *GRAPH, "--means", "0,1"), "without the senders' truths"),
    ],
)
def test_bad_input_ends_in_one_message_and_writes_nothing(sociallearn, arguments, message):
    status, out, err = sociallearn(*arguments)
    assert (status, out) == (1, "")
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["follows.csv"]
    assert Path("follows.csv").read_text() == FOLLOWS


def test_predict_says_how_fast_a_large_network_is_won(sociallearn):
    Path("chain.txt").write_text("".join(f"{node + 1} {node}\n" for node in range(31)))
    out = sociallearn("predict", "chain.txt", "--direction", "listens", "--means", "no=0,yes=3", "--truth", "0=yes").out
    # The rate is the divergence 3² / 2. Each of 31 receivers keeps half, so word takes two steps a link.
    assert ["yes", "1", "31", "4.5", "4.5"] in [line.split() for line in out.splitlines()]
    assert "32.0 steps on average to reach the median receiver, and 62.0" in " ".join(out.split())


def test_the_political_blogs_are_predicted_on_a_screen_for_each_horizon_and_simulated(sociallearn, reference):
    blogs = (reference / "graphs" / "polblogs.mtx", "--direction", "listens")
    out = sociallearn("predict", *blogs).out
    assert "427 senders" in out
    long_run, near_term = out.split("Influence is")
    assert max(len(long_run.splitlines()), len(near_term.splitlines())) <= 24
    assert "rest on dead ends: 99%" in near_term
    assert json.loads(sociallearn("run", *blogs, "--json", "--steps", 5000).out)["agreement"] > 0.98
