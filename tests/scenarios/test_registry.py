import subprocess
import sys

import networkx as nx
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios import registry
from mesa_sociallearn.scenarios.scenario import Parameter


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def ring(rng, size=5, sd=1.0):
    """Agents in a ring."""
    return sl.SocialLearningModel(nx.cycle_graph(size), sl.Gaussian([0, 1], sd), truth=1, rng=rng)


def test_a_registered_function_is_listed_built_and_run(sociallearn):
    sl.register("ring", parameters={"size": Parameter(7, "How many", 3, 50)}, steps=40)(ring)
    assert len(sl.get_scenario("ring").build().nodes) == 7
    assert "ring  (40 steps)\n  Agents in a ring.\n    size = 7" in sociallearn("list").out
    assert "ring: 4 agents, 40 steps" in sociallearn("run", "ring", "--set", "size=4", "--no-figure").out
    assert "written in Python" in sociallearn("list", "ring").err


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sise": 4}, "Did you mean 'size'"),
        ({"size": 2}, "at least 3 and at most 50"),
        ({"size": 4.5}, "whole number"),
        ({"size": True}, "finite number"),
    ],
)
def test_a_bad_value_is_named(values, message):
    sl.register("ring", parameters={"size": Parameter(7, "How many", 3, 50)})(ring)
    with pytest.raises(ValueError, match=message):
        sl.get_scenario("ring").build(**values)


def test_a_misspelled_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'belief-collapse'"):
        sl.get_scenario("belief_colapse")


def test_bad_registrations_are_refused():
    with pytest.raises(ValueError, match="built-in"):
        sl.register("mind-control")
    with pytest.raises(ValueError, match="must take an argument rng"):
        sl.register("seedless")(lambda size: None)
    with pytest.raises(ValueError, match="Did you mean 'size'"):
        sl.register("ring", parameters={"sizes": Parameter(3)})(ring)


def test_another_package_adds_scenarios_through_an_entry_point(tmp_path, monkeypatch, sociallearn):
    (tmp_path / "guest_scenarios.py").write_text(
        "import mesa_sociallearn as sl\n"
        "@sl.register('guest', steps=7)\n"
        "def pair(rng):\n"
        "    return sl.SpinModel(sl.IsingDistribution(sl.star(1)), rng=rng)\n"
    )
    (info := tmp_path / "guest-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: guest\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[mesa_sociallearn.scenarios]\nguest = guest_scenarios:pair\nbroken = guest_scenarios:absent\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert sl.get_scenario("guest").steps == 7
    listed = sociallearn("list")
    assert "guest  (7 steps)" in listed.out
    assert "'broken' could not be loaded" in listed.err


@pytest.mark.parametrize("argument", ["list", "--help"])
def test_listing_and_help_import_nothing_heavy(argument):
    script = (
        "import atexit, sys; from mesa_sociallearn.cli import main; "
        "atexit.register(lambda: print({'mesa', 'numba', 'numpy'} & set(sys.modules))); main(sys.argv[1:])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, argument], text=True)
    assert "belief-collapse" in printed
    assert printed.endswith("set()\n")
