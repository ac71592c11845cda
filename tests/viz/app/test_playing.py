"""Every control during Play, at the shortest interval, so that each frame takes longer than the pause before it."""

import signal
import tomllib

import pytest

from tests.viz.app.browser import Server, Tab, app, window

pytestmark = pytest.mark.slow


def play(tab):
    tab.pictures()
    tab.slide("Play Interval (ms)", 0.001)
    tab.button("▶").click()
    assert_plays_on(tab)


def assert_plays_on(tab):
    step = tab.step
    tab.page.wait_for_function(f"+document.body.innerText.match(/(?:Step|Time): (\\d+)/)[1] > {step + 1}")


def use(tab, action, *arguments):
    """Use a control, and check that it is answered with no error, no step lost and no end to Play."""
    step = tab.step
    with tab.answering():
        action(*arguments)
    assert tab.page.locator(".sociallearn-problem").all_inner_texts() == []
    assert tab.step >= step
    assert_plays_on(tab)


def saved(tab, kind):
    with tab.page.expect_download() as download:
        tab.button(kind).click()
    return download.value.path().read_bytes()


def test_every_control_of_learners_works_during_play(visit):
    tab = visit(app("misinformation", "--set=readers=500"))
    play(tab)
    use(tab, tab.slide, "reach", 0.5)
    use(tab, tab.slide, "readers", 0.5)
    assert 800 < int(tab.field("readers").input_value()) < 1250
    tab.field("seed").fill("")
    tab.field("seed").press_sequentially("12345", delay=40)
    use(tab, tab.field("seed").press, "Enter")
    tab.find("1234")
    tab.wait_for_text("Chosen: 1234")
    for button in ("Recruit", "Undo", "Silence", "Suggest a plan", "Apply the plan"):
        use(tab, tab.button(button).click)
    tab.wait_for_text("Predicted in the long run")
    use(tab, tab.choose, "rule", "linear")
    assert tomllib.loads(saved(tab, "Scenario (TOML)").decode())["seed"] == 12345
    assert saved(tab, "Figure (PDF)").startswith(b"%PDF")

    tab.type("seed", "many")
    tab.wait_for_text("seed must be a whole number")
    assert_plays_on(tab)
    assert "'many'" in tab.page.inner_text(".sociallearn-problem")
    assert tab.field("seed").input_value() == "12345"

    tab.button("Reset").click()
    tab.wait_for_step(0)
    tab.page.wait_for_timeout(400)
    assert tab.step == 0
    assert tab.button("▶").is_visible()


def test_every_control_of_spins_works_during_play_and_a_reload_keeps_the_settings(visit):
    tab = visit(app())
    with tab.answering():
        tab.choose("scenario", "ising-lattice")
    play(tab)
    use(tab, tab.type, "side", "16")
    use(tab, tab.slide, "temperature", 0.1)
    use(tab, tab.slide, "field", 0.999)
    tab.wait_for_text("magnetisation +1.00")
    tab.find("5")
    use(tab, tab.button("Hold −1").click)
    tab.wait_for_text("magnetisation +0.99")
    use(tab, tab.button("Release").click)
    tab.slide("Render Interval (steps)", 0.1)
    assert saved(tab, "Agents (CSV)").count(b"\n") == 1 + 16 * 16
    assert saved(tab, "Figure (PNG)").startswith(b"\x89PNG")
    tab.button("❚❚").click()
    tab.button("▶").wait_for()

    tab.page.reload()
    tab.pictures()
    assert (tab.field("side").input_value(), tab.field("field").input_value(), tab.step) == ("16", "1", 0)
    assert tab.button("Show or hide the controls").is_visible()


def test_a_long_replay_shows_itself_and_can_be_stopped_and_ctrl_c_ends_play(browser):
    with Server(app("ising-lattice", "--set=side=8")) as server, window(browser) as context:
        tab = Tab(context, server)
        tab.slide("Render Interval (steps)", 0.99)
        play(tab)
        tab.wait_for_step(r"([3-9]\d{3}|\d{5,})")
        tab.type("side", "512")
        tab.button("Stop here").click()
        tab.wait_for_text("The replay stopped at step")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(20) == 0
        assert "Traceback" not in server.output
