"""The app in a real browser. The fixture ``visit`` also fails on any error, and on any request to another host."""

import sys
from pathlib import Path

import psutil
import pytest

import mesa_sociallearn as sl
from tests.viz.app.browser import PICTURE, Server, app, solara_run

MODELS = Path(__file__).parents[3] / "models"
SCENARIO_FILE = """
description = "<i>Plain</i> {{ 1 + 1 }}"
hypotheses = ["<b>low</b>", '$\\high{$']
likelihood = { family = "gaussian", mean = [0, 1], sd = %s }
truth = "<b>low</b>"
graph = { direction = "influences", edges = [["<img src=x>", '$\\oops{$'], ["<img src=x>", "{{ 6 * 7 }}"]] }
"""


def assert_fits_the_window(tab):
    # Measured in one go, since a frame that is still on its way replaces the table.
    boxes = tab.page.evaluate(
        "selector => [...document.querySelectorAll(selector)].map(part => part.getBoundingClientRect().toJSON())",
        f"{PICTURE}, table, .sociallearn-summary",
    )
    assert len(boxes) >= 3
    assert all(box["x"] + box["width"] <= 1366 and box["y"] + box["height"] <= 768 for box in boxes), boxes
    for position, first in enumerate(boxes):
        for second in boxes[:position]:
            shared = [
                min(first[start] + first[size], second[start] + second[size]) - max(first[start], second[start])
                for start, size in (("x", "width"), ("y", "height"))
            ]
            assert min(shared) <= 0.5


def reset(tab):
    tab.button("Step").click()
    tab.page.wait_for_function("!/(Step|Time): 0/.test(document.body.innerText)")
    tab.button("Reset").click()
    tab.wait_for_step(0)


def test_the_page_draws_steps_and_resets(visit):
    tab = visit(app("belief-collapse"))
    start = tab.pictures()
    tab.wait_for_text("The receivers are in discord")
    tab.press_for_pictures("Step")
    tab.wait_for_step(1)
    assert all(now != before for now, before in zip(tab.pictures(), start, strict=True))
    tab.press_for_pictures("Reset")
    assert tab.pictures() == start


@pytest.mark.slow
def test_every_scenario_draws_and_survives_every_control_and_reset(visit):
    tab = visit(app())
    for name in sorted(sl.scenario_names()):
        tab.choose("scenario", name)
        scenario = sl.get_scenario(name)
        tab.wait_for_text(scenario.description)
        before = tab.pictures()
        tab.press_for_pictures("Step")
        assert tab.pictures()[0] != before[0]
        assert_fits_the_window(tab)
        for key, parameter in scenario.parameters.items():
            label = key.replace("_", " ")
            if parameter.choices:
                tab.choose(label, str(parameter.choices[1]))
            elif isinstance(parameter.default, bool):
                tab.page.get_by_label(label).click()
            elif parameter.low is None or parameter.high is None:
                tab.type(label, str(parameter.default))
            else:
                tab.slide(label, 0.05)
            reset(tab)
            assert tab.page.locator(".v-alert").all_inner_texts() == []
        tab.type("seed", "5")
        reset(tab)


@pytest.mark.slow
def test_weight_and_rule_change_the_outcome_in_one_tab_only(visit):
    tab, other = (visit(app("truth-in-between")) for _ in range(2))
    untouched = other.pictures()
    tab.page.bring_to_front()
    tab.wait_for_text("Truth in between")
    tab.button("▶").click()
    tab.wait_for_step(r"([2-9]\d|\d{3,})")
    tab.button("❚❚").click()
    tab.button("▶").wait_for()
    tab.slide("weight", 0.95)
    tab.wait_for_text("Mind control")
    assert tab.step >= 20
    tab.choose("rule", "linear")
    tab.wait_for_text("Mind control", state="hidden")
    tab.choose("Agent", str(sl.get_scenario("truth-in-between").build().nodes[0]))

    tab.type("seed", "many")
    tab.wait_for_text("'many'")
    assert tab.field("seed").input_value() == "0"
    tab.press_for_pictures("Step")

    other.page.bring_to_front()
    assert (other.step, other.pictures()) == (0, untouched)
    other.press_for_pictures("Step")
    other.wait_for_step(1)
    other.wait_for_text("Truth in between")


@pytest.mark.slow
def test_sliders_act_on_running_spins_and_clusters_can_be_shown(visit):
    tab = visit(app("ising-lattice", "--set", "side=16"))
    tab.pictures()
    tab.button("▶").click()
    tab.slide("temperature", 0.28)
    for fraction, magnetisation in ((0.999, "+1.00"), (0.001, "-1.00")):
        tab.slide("field", fraction)
        tab.wait_for_text(f"magnetisation {magnetisation}")
    tab.button("❚❚").click()
    tab.control("Random clusters").locator("label").click()
    # The largest cluster is vermilion, and neither spin is.
    tab.page.wait_for_function(
        """selector => {
            const image = document.querySelector(selector), pen = new OffscreenCanvas(9, 9).getContext("2d");
            if (!image.complete || !image.naturalWidth) return false;
            pen.drawImage(image, 0, 0, 9, 9);
            return [213, 94, 0].every((part, at) => Math.abs(pen.getImageData(4, 4, 1, 1).data[at] - part) < 8);
        }""",
        arg=PICTURE,
    )
    reset(tab)


@pytest.mark.slow
def test_a_bad_file_can_be_mended_and_its_labels_stay_text(visit, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(SCENARIO_FILE % "-1")
    tab = visit(app(path))
    assert "sd" in tab.page.locator(".v-alert").inner_text()
    assert tab.button("Step").is_disabled()
    path.write_text(SCENARIO_FILE % "1")
    tab.button("Reset").click()
    tab.pictures()
    tab.choose("Agent", "<img src=x>")
    tab.press_for_pictures("Step")
    text = tab.page.inner_text("body")
    assert all(label in text for label in ("<img src=x>", "<b>low</b>", "{{ 6 * 7 }}", "<i>Plain</i> {{ 1 + 1 }}"))
    assert tab.page.locator(".v-alert, img[src=x]").count() == 0


@pytest.mark.slow
@pytest.mark.parametrize("real", [False, True])
def test_a_large_graph_file_opens_and_plays(real, visit, tmp_path, request):
    path = request.getfixturevalue("reference") / "graphs" / "Wiki-Vote.txt" if real else tmp_path / "tree.txt"
    if not real:
        path.write_text("".join(f"{node} {node // 3}\n" for node in range(1, 3000)))
    tab = visit(app(path, "--direction", "listens"))
    tab.pictures()
    tab.button("▶").click()
    tab.wait_for_step(r"\d{2,}")
    tab.button("❚❚").click()
    assert_fits_the_window(tab)
    tab.type("Agent", "nobody")
    tab.wait_for_text("Unknown agent 'nobody'")
    tab.type("Agent", "30")
    assert len(tab.pictures()) == 2


@pytest.mark.slow
def test_the_components_work_in_a_page_of_ones_own(visit):
    tab = visit(solara_run(MODELS / "app_own_page.py"))
    tab.pictures()
    tab.press_for_pictures("Step")
    tab.slide("left's share", 0.99)
    tab.press_for_pictures("Reset")
    tab.page.get_by_role("tab", name="Page 1").click()
    tab.wait_for_text("Mind control: 12 receivers end at left wins")
    assert "0 of 12" in tab.page.inner_text("table")


@pytest.mark.slow
def test_the_server_listens_on_this_machine_only_and_has_telemetry_off():
    # Starting telemetry is replaced by a report of whether it is on, so that this test can never send anything.
    script = """
import sys
from solara.server import settings, telemetry
from mesa_sociallearn.cli import main
settings.telemetry.mixpanel_enable = True
telemetry.track = lambda *_: None
telemetry.server_start = lambda: print("telemetry", settings.telemetry.mixpanel_enable, settings.main.mode, flush=True)
main(["app", "--no-open", *sys.argv[1:]])
"""
    with Server([sys.executable, "-c", script]) as server:
        server.wait_until_ready()
        sockets = psutil.Process(server.process.pid).net_connections()
        assert {entry.laddr.ip for entry in sockets} == {"127.0.0.1"}
        assert "telemetry False production" in server.output
