"""The pictures in a real browser: the pointer, the search box, labels, small windows, and a page of one's own."""

import itertools
from pathlib import Path

import pytest

from tests.viz.app.browser import app, solara_run

pytestmark = pytest.mark.slow

NAMES = [
    "人民日报",
    "Department of Health, northern office",
    "Department of Health, southern office",
    "<img src=x>",
    "{{ 6 * 7 }}",
]
SCENARIO_FILE = f"""
hypotheses = ["<b>安全</b>", "The committee's second proposal, as amended in March"]
likelihood = {{ family = "gaussian", mean = [0, 1] }}
truth = "<b>安全</b>"
graph = {{ direction = "influences", edges = {[[source, listener] for source in NAMES[:3] for listener in NAMES[3:]]} }}
"""
SCENE = ".sociallearn-scene[data-frame]"


def point_at(tab, across, down):
    box = tab.page.locator(SCENE).bounding_box()
    tab.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])


def click_pointed(tab):
    """Click the node under the pointer, and return its name once the card has it."""
    name = tab.page.inner_text(".sociallearn-hovered")
    tab.page.mouse.down()
    tab.page.mouse.up()
    return wait_for_card(tab, name)


def wait_for_card(tab, name):
    tab.page.locator(".sociallearn-card b").get_by_text(name, exact=True).wait_for()
    return name


def search(tab, text):
    tab.page.get_by_label("Find an agent").fill("")
    tab.page.keyboard.type(text, delay=20)
    tab.page.keyboard.press("Enter")


def test_labels_stay_whole_text_in_small_windows(visit, tmp_path):
    (path := tmp_path / "names.toml").write_text(SCENARIO_FILE, encoding="utf-8")
    tab = visit(app(path))
    tab.page.locator(SCENE).wait_for()
    for width, height in ((1366, 650), (820, 1000), (1920, 1080)):
        tab.page.set_viewport_size({"width": width, "height": height})
        tab.page.wait_for_timeout(700)
        labels = tab.page.locator(".sociallearn-label:visible")
        assert sorted(labels.all_inner_texts()) == sorted(NAMES)
        for first, second in itertools.combinations([label.bounding_box() for label in labels.all()], 2):
            assert any(
                max(first[start], second[start]) >= min(first[start] + first[size], second[start] + second[size]) - 3
                for start, size in (("x", "width"), ("y", "height"))
            )
        cut_off = """parts => parts.filter(part => part.scrollWidth > part.clientWidth + 1 ||
            part.getBoundingClientRect().right > innerWidth).map(part => part.innerText)"""
        assert (
            tab.page.eval_on_selector_all("td, .sociallearn-key, .sociallearn-agents, .sociallearn-card", cut_off) == []
        )
    search(tab, "department")
    tab.page.locator(".sociallearn-agents").first.get_by_role("button", name=NAMES[2]).click()
    wait_for_card(tab, NAMES[2])
    assert tab.page.locator("img[src=x]").count() == 0
    assert tab.page.get_by_role("img", name="The network of 5 agents").count() == 1


def test_a_blog_is_found_by_name_or_by_a_click_while_the_model_plays(visit, reference):
    tab = visit(app(reference / "graphs" / "polblogs.gml", "--direction", "listens"))
    tab.page.locator(SCENE).wait_for()
    tab.button("▶").click()
    search(tab, "dailykos.com")
    wait_for_card(tab, "dailykos.com")
    assert "id 155" in tab.page.inner_text(".sociallearn-card")
    tab.page.locator(".sociallearn-chosen").get_by_text("dailykos.com").wait_for()
    search(tab, "nobody at all")
    tab.wait_for_text("No agent is called “nobody at all”")
    point_at(tab, 0.6, 0.7)
    assert click_pointed(tab) != "dailykos.com"
    tab.wait_for_text("Most influential")


def test_each_cell_of_a_lattice_has_the_colour_of_its_spin(visit):
    tab = visit(app("ising-lattice", "--set", "side=5"))
    box = tab.page.locator(SCENE).bounding_box()
    cell, spins = min(box["width"], box["height"]) / 5, set()
    for row, column in itertools.product((0, 1, 4), (0, 3)):
        across, down = 0.5 + (column - 2) * cell / box["width"], 0.5 + (row - 2) * cell / box["height"]
        point_at(tab, across, down)
        assert click_pointed(tab) == str(5 * row + column)
        colour = tab.page.locator(".sociallearn-nodes").evaluate(
            "(it, [x, y]) => [...it.getContext('2d').getImageData(x * it.width, y * it.height, 1, 1).data]",
            [across, down],
        )
        spins.add(is_up := "spin +1" in tab.page.inner_text(".sociallearn-card"))
        assert colour == ([230, 159, 0, 255] if is_up else [0, 114, 178, 255])
    assert spins == {False, True}
    tab.page.get_by_text("Random clusters").click()
    # The largest cluster is vermilion, and neither spin is.
    tab.page.wait_for_function(
        """() => {
            const it = document.querySelector(".sociallearn-nodes");
            return it.getContext("2d").getImageData(0, 0, it.width, it.height).data.includes(213);
        }"""
    )


def test_the_components_work_in_a_page_of_ones_own(visit):
    tab = visit(solara_run(Path(__file__).parents[3] / "models" / "app_own_page.py"))
    tab.page.locator(SCENE).wait_for()
    tab.page.get_by_label("Find an agent").fill("half typed")
    tab.button("Step").dispatch_event("click")
    tab.page.locator(f"{SCENE}[data-step='1']").wait_for()
    assert tab.page.get_by_label("Find an agent").input_value() == "half typed"
    label = tab.page.locator(".sociallearn-label").get_by_text("2", exact=True).bounding_box()
    tab.page.mouse.move(label["x"] + label["width"] / 2, label["y"] + label["height"] / 2)
    assert click_pointed(tab) == "2"
    search(tab, "11")
    wait_for_card(tab, "11")
    tab.slide("left's share", 0.99)
    tab.button("Reset").click()
    tab.page.locator(f"{SCENE}[data-step='0']").wait_for()
    tab.page.get_by_role("tab", name="Page 1").click()
    tab.wait_for_text("Mind control: 12 receivers end at left wins")
    assert "0 of 12" in tab.page.inner_text("table")
