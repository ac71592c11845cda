"""The page: Mesa's ``SolaraViz``, around the controls and pictures of a scenario."""

import logging
from collections.abc import Callable
from importlib import resources
from typing import Any

import solara
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter

from ...scenarios.families import family_of
from ...scenarios.scenario import Scenario
from .tab import Tab
from .views import VIEWS

#: The scenarios on offer, by name; the first is shown first. The server fills this before it starts.
sources: dict[str, Callable[[], Scenario]] = {}

_STYLE = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
_logger = logging.getLogger(__name__)


class Handle:
    """What ``SolaraViz`` holds in place of the model, which belongs to the tab's player and is often replaced."""

    tab: Tab

    def __init__(self) -> None:
        self.tab = Tab(sources)

    @property
    def steps(self) -> int:
        """The step that Mesa shows, under one name or the other."""
        model = self.tab.session.model
        return int(model.steps) if model else 0

    time = steps


@solara.component
def Page() -> None:
    """What Solara serves. Hooks keep their values for each tab, so that tabs share nothing."""
    handle = solara.use_memo(Handle, [])
    tab = handle.tab
    solara.use_effect(tab.player.start, [])
    with solara.Div(classes=["sociallearn-page"]):
        solara.Title(tab.name.value)
        solara.Style(_STYLE)
        SolaraViz(handle, components=[], name=tab.name.value, play_interval=50)
        with solara.Sidebar():
            Settings(tab)
        with solara.Div(classes=["sociallearn-dashboard"]):
            Messages(tab)
            Dashboard(tab)


@solara.component
def Transport(
    model: solara.Reactive[Handle],
    play_interval: solara.Reactive[int],
    render_interval: solara.Reactive[int],
    **_unused: object,
) -> None:
    """Reset, play and step, in the place of Mesa's ``ModelController``, whose loop does not wait for its frames."""
    tab = model.value.tab
    player, (playing, can_step) = tab.player, tab.playback.value
    player.interval, player.stride = play_interval.value / 1000, render_interval.value
    with solara.Row(justify="space-between"):
        solara.Button("Reset", tab.reset, color="primary")
        solara.Button(
            "❚❚ Pause" if playing else "▶ Play",
            lambda: player.play(not playing),
            color="primary",
            disabled=not can_step,
            style="width: 104px",
        )
        solara.Button("Step", player.step, color="primary", disabled=playing or not can_step)


@solara.component_vue("sidebar.vue")
def _Sidebar(shown: object, event_request: Callable[[list[Any]], None]) -> None: ...


@solara.component_vue("messages.vue")
def _Messages(
    status: object, sign: str, download: object, event_open: Callable[..., None], event_stop: Callable[..., None]
) -> None: ...


@solara.component_vue("receipt.vue")
def _Receipt(frame: int, answered: int, event_shown: Callable[[int], None]) -> None: ...


@solara.component
def Settings(tab: Tab) -> None:
    _Sidebar(shown=tab.sidebar.value, event_request=tab.request)


@solara.component
def Messages(tab: Tab) -> None:
    _Messages(
        status=tab.status.value,
        sign=tab.sign.value,
        download=tab.download.value,
        event_open=tab.open,
        event_stop=lambda _: tab.player.interrupt(),
    )


@solara.component
def Dashboard(tab: Tab) -> None:
    """Drawn again only by the player, so it alone may read the model."""
    frame, model = update_counter.value, tab.session.model
    failure, forget_failure = solara.use_exception()
    solara.use_effect(forget_failure, [tab.player.answered])
    solara.use_effect(lambda: _logger.error("A picture failed.", exc_info=failure) if failure else None, [failure])
    with solara.Div():
        if failure:
            solara.Error(f"This model cannot be drawn: {failure}", dense=True)
        elif model and (family := family_of(model)):
            View(family.name, model, frame).key(f"view {id(tab.session.scenario)}")
        elif tab.session.problem:
            solara.Text("Mend this, then press Reset.")
        _Receipt(frame=tab.player.frame, answered=tab.player.answered, event_shown=tab.player.shown).key("receipt")


@solara.component
def View(family: str, model: object, frame: int) -> None:
    """A component of its own, since ``Dashboard`` can catch only its children's errors."""
    with solara.Div():
        VIEWS[family](model)
