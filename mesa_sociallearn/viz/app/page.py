"""The page: Mesa's ``SolaraViz`` for play, step and reset, around the controls and pictures of a scenario."""

from collections.abc import Callable
from functools import partial
from importlib import resources
from typing import Any

import solara
from mesa.visualization import SolaraViz
from mesa.visualization.utils import force_update, update_counter

from ...abm.model import NetworkModel
from ...ising.model import SpinModel
from ...learning.model import SocialLearningModel
from ...scenarios.families import family_of
from ...scenarios.scenario import Scenario
from .. import components
from .controls import Control
from .session import Session, handle_class

#: The scenarios on offer, by name; the first is shown first. The server fills this before it starts.
sources: dict[str, Callable[[], Scenario]] = {}

_STYLE = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
_LEARNING = (
    [components.make_network_component(size=(460, 590))],
    [components.make_belief_component(size=(460, 430)), components.make_decision_table_component()],
)
_SUMMARY = components.make_summary_component()
_SPINS = {clusters: components.make_spin_component(clusters, size=(460, 530)) for clusters in (False, True)}
_TRACES = components.make_trace_component(size=(460, 530))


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
    switch = solara.use_reactive(False)
    failure, forget_failure = solara.use_exception()
    solara.use_effect(forget_failure, [session.model])
    with solara.Div(classes=["sociallearn-dashboard"]):
        if session.problem or failure:
            solara.Error(session.problem or f"This model cannot be drawn: {failure}", dense=True).key("problem")
        if session.model is None or failure:
            solara.Text("Mend this, then press Reset.")
        elif (family := family_of(session.model)) and family.name in _VIEWS:
            with solara.Div().key(f"view {id(session.scenario)}"):
                _VIEWS[family.name](session.model, switch)
        else:
            solara.Error(f"The app has no pictures of a {type(session.model).__name__}.", dense=True)


def _columns(model: NetworkModel, *columns: list[components.Component]) -> None:
    with solara.Div(classes=["sociallearn-columns"]):
        for column in columns:
            solara.Div(children=[show(model) for show, _ in column])


def _show_learners(model: SocialLearningModel, _switch: solara.Reactive) -> None:
    solara.Div(children=[_SUMMARY[0](model)], classes=["sociallearn-headline"])
    _columns(model, *_LEARNING)


def _show_spins(model: SpinModel, clusters: solara.Reactive) -> None:
    state = f"magnetisation {model.magnetisation:+.2f}, energy per spin {model.energy / len(model.nodes):+.2f}"
    with solara.Row(justify="space-between", classes=["sociallearn-headline"], style="align-items: center"):
        solara.Text(f"Temperature {model.temperature:g}: {state}.", classes=["sociallearn-summary"])
        solara.Checkbox(label="Random clusters", value=clusters)
    _columns(model, [_SPINS[clusters.value]], [_TRACES])


# Each family's view. These are no components, which would each add a listener to Mesa's counter; so they cannot keep
# state, and are lent one switch.
_VIEWS: dict[str, Callable[[Any, solara.Reactive], None]] = {"learning": _show_learners, "ising": _show_spins}
