"""The page: Mesa's ``SolaraViz`` for play, step and reset, around the controls and pictures of a scenario."""

from collections.abc import Callable
from functools import partial
from importlib import resources

import solara
from mesa.visualization import SolaraViz
from mesa.visualization.utils import force_update, update_counter

from ...scenarios.families import family_of
from ...scenarios.scenario import Scenario
from .controls import Control
from .session import Session, handle_class
from .views import VIEWS

#: The scenarios on offer, by name; the first is shown first. The server fills this before it starts.
sources: dict[str, Callable[[], Scenario]] = {}

_STYLE = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")


@solara.component
def Page() -> None:
    """What Solara serves. Hooks keep their values for each tab, so that tabs share nothing."""
    name, set_name = solara.use_state(next(iter(sources)))
    session = solara.use_memo(lambda: Session(sources[name]), [])
    handle = solara.use_memo(lambda: solara.reactive(handle_class(session)()), [])

    def choose(other: str) -> None:
        session.switch(sources[other])
        set_name(other)
        force_update()

    with solara.Div(classes=["sociallearn-page"]):
        solara.Title(name)
        solara.Style(_STYLE)
        SolaraViz(handle, components=[], name=name, play_interval=50)
        with solara.Sidebar():
            Settings(session, handle, name, choose)
        Dashboard(session, handle)


@solara.component
def Settings(session: Session, handle: solara.Reactive, name: str, set_name: Callable[[str], None]) -> None:
    handle.get()
    changes, set_changes = solara.use_state(0)
    refusals, set_refusals = solara.use_state(0)

    def change(parameter: str, value: object) -> None:
        session.change(parameter, value)
        set_changes(changes + 1)
        set_refusals(refusals + bool(session.problem))
        force_update()

    with solara.Card("Scenario", classes=["sociallearn-settings"]):
        if len(sources) > 1:
            with solara.Div(classes=["sociallearn-control"]):
                solara.Select("scenario", list(sources), name, set_name, dense=True)
        for key, parameter in session.parameters.items():
            label = "seed" if key == "rng" else key.replace("_", " ")
            control = Control(label, parameter, session.values.get(key, parameter.default), partial(change, key))
            # A new key puts a control back to the value in force, after a refusal or an edit of the file.
            control.key(f"{key} {refusals} {id(session.scenario)}")
        if session.scenario:
            solara.Text(session.scenario.description, classes=["sociallearn-description"])


@solara.component
def Dashboard(session: Session, handle: solara.Reactive) -> None:
    handle.get()
    update_counter.get()
    failure, forget_failure = solara.use_exception()
    solara.use_effect(forget_failure, [session.model])
    with solara.Div(classes=["sociallearn-dashboard"]):
        if session.problem or failure:
            solara.Error(session.problem or f"This model cannot be drawn: {failure}", dense=True).key("problem")
        if session.model is None or failure:
            solara.Text("Mend this, then press Reset.")
        elif (family := family_of(session.model)) and family.name in VIEWS:
            with solara.Div().key(f"view {id(session.scenario)}"):
                VIEWS[family.name](session.model)
        else:
            solara.Error(f"The app has no pictures of a {type(session.model).__name__}.", dense=True)
