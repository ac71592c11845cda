"""The app in a real browser. The fixture ``visit`` also fails on any error, and on any request to another host."""

import contextlib
import http.client
import sys

import psutil
import pytest

import mesa_sociallearn as sl
from tests.viz.app.browser import PICTURE, Server, app

SCENARIO_FILE = """
description = "<i>Plain</i> {{ 1 + 1 }}"
hypotheses = ["<b>low</b>", '$\\high{$']
likelihood = { family = "gaussian", mean = [0, 1], sd = %s }
truth = "<b>low</b>"
graph = { direction = "influences", edges = [["<img src=x>", '$\\oops{$'], ["<img src=x>", "{{ 6 * 7 }}"]] }
"""


def assert_fits_the_window(tab):
    """Nothing sticks out to the right, or lies under the controls."""
    left, right, boxes = tab.page.evaluate(
        """selector => [
            document.querySelector(".v-navigation-drawer").getBoundingClientRect().right,
            innerWidth,
            [...document.querySelectorAll(selector)].map(part => part.getBoundingClientRect().toJSON()),
        ]""",
        f"{PICTURE}, .sociallearn-summary",
    )
    assert len(boxes) >= 3
    assert left > 200
    assert all(left <= box["left"] and box["right"] <= right for box in boxes), boxes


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
def test_every_scenario_draws_and_steps_in_one_tab_only(visit):
    other, tab = (visit(app()) for _ in range(2))
    for name in sorted(sl.scenario_names(), reverse=True):
        with tab.answering():
            tab.choose("scenario", name)
        tab.wait_for_text(sl.get_scenario(name).description)
        tab.pictures()
        tab.press_for_pictures("Step")
        tab.wait_for_step(1)
        assert tab.page.locator(".v-alert").all_inner_texts() == []
        assert_fits_the_window(tab)
    for width, height in ((820, 1000), (1366, 650), (1920, 1080)):
        tab.page.set_viewport_size({"width": width, "height": height})
        tab.page.wait_for_timeout(600)
        assert_fits_the_window(tab)
    assert other.step == 0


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
    tab.find("<img src=x>")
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


@pytest.mark.slow
def test_the_server_listens_on_this_machine_only_refuses_other_sites_and_has_telemetry_off():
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

        def status(path, **headers):
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
                connection.request("GET", path, headers=headers)
                return connection.getresponse().status

        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="
        channel, other = "/jupyter/api/kernels/k/channels?session_id=s", f"other.example:{server.port}"
        assert status(channel, Origin=server.address, **upgrade) == 101
        assert status(channel, Origin="http://other.example", **upgrade) == 403
        assert status(channel, Origin=f"http://{other}", Host=other, **upgrade) == 403
        assert (status("/"), status("/", Host=other)) == (200, 403)


@pytest.mark.slow
def test_a_fit_that_failed_its_check_says_so_on_the_page(visit, tmp_path):
    path = tmp_path / "fitted.toml"
    path.write_text(
        'model = "ising"\ncaveat = "It misses <b>sad</b>."\ngraph = { direction = "both", edges = [["sad", "tired"]] }'
    )
    visit(app(path)).wait_for_text("It misses <b>sad</b>.")
