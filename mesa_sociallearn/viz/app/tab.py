"""One browser tab: its player, the requests that its controls send, and what they are told in return."""

import base64
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import solara
from mesa.visualization.utils import force_update
from solara.server.kernel_context import get_current_context

from ...scenarios.files import FileScenario
from ...scenarios.scenario import Scenario
from .controls import describe_control, read_control
from .player import Player
from .saving import FILES, save
from .session import Session
from .what_if import WhatIf

# What a browser kept from an earlier server on this port must not override this one's command line.
_SERVER = uuid.uuid4().hex


class Tab:
    """Joins a page to its player. Browser events only queue requests, and only the player's thread sets the state.

    Attributes:
        name: The scenario's name.
        playback: Whether it is playing, and whether it can step.
        sidebar: What the sidebar shows.
        status: The messages, and the settings that the browser keeps for a reload.
        sign: What is taking time.
        download: The last file that was asked for.
    """

    def __init__(self, sources: Mapping[str, Callable[[], Scenario]]) -> None:
        self._sources, self._name = sources, next(iter(sources))
        self._answers: dict[str, str | bool] = {}
        # Solara holds this while it handles an event. So with it, a frame is drawn here and now, by no other thread.
        self._events = get_current_context().lock
        self.session = Session(sources[self._name])
        self.player = Player(self.session, self._draw, self._announce)
        self._what_if = WhatIf(self.session)
        self.name = solara.reactive(self._name)
        self.playback = solara.reactive((False, False))
        self.sidebar: solara.Reactive[dict[str, object] | None] = solara.reactive(None)
        self.status: solara.Reactive[dict[str, object]] = solara.reactive({"server": _SERVER})
        self.sign = solara.reactive("")
        self.download: solara.Reactive[dict[str, str] | None] = solara.reactive(None)
        self._described = -1

    def open(self, kept: Mapping[str, Any] | None) -> None:
        """Build the first model, from what the browser kept of this tab before a reload."""
        if kept and kept["server"] == _SERVER:
            self.player.begin_again(partial(self._switch, kept["name"], kept["answers"]))
        else:
            self.player.begin_again(partial(self._switch, self._name, {}))

    def reset(self) -> None:
        """Go back to step 0."""
        self.player.begin_again(self.session.restart)

    def request(self, request: list[Any]) -> None:
        """Queue what the sidebar asks for: a verb, then its arguments."""
        verb, *arguments = request
        if verb == "scenario":
            self.player.begin_again(partial(self._switch, arguments[0], {}))
        elif verb == "change":
            self.player.ask(partial(self._change, *arguments), "Applying the setting", subject=arguments[0])
        elif verb == "undo":
            self.player.ask(self.session.undo, "Undoing")
        else:
            actions: dict[str, tuple[Callable[..., None], str]] = {
                "recruit": (self._what_if.recruit, "Recruiting"),
                "silence": (self._what_if.silence, "Silencing"),
                "suggest": (self._what_if.suggest, "Looking for a plan"),
                "apply": (self._what_if.apply, "Applying the plan"),
                "hold": (self._what_if.hold, "Changing the spin"),
                "save": (self._save, "Writing the file"),
            }
            action, sign = actions[verb]
            self.player.ask(partial(self.session.attempt()(action), *arguments), sign)

    def _switch(self, name: str, answers: Mapping[str, str | bool]) -> None:
        self._name, self._answers = name, dict(answers)
        self.session.switch(self._sources[name], answers)

    def _change(self, name: str, answer: str | bool) -> None:
        # A control of the previous scenario may still have been on the screen.
        if parameter := self.session.parameters.get(name):
            self.session.change(name, read_control(parameter, answer))
            if not self.session.problem:
                self._answers[name] = answer

    def _save(self, kind: str) -> None:
        name, content = save(self.session, kind)
        with self._events:
            self.download.value = {"name": name, "content": base64.b64encode(content).decode(), "id": uuid.uuid4().hex}

    def _announce(self, sign: str) -> None:
        if sign != self.sign.peek():
            with self._events:
                self.sign.value = sign

    def _draw(self) -> None:
        session = self.session
        answers = {name: answer for name, answer in self._answers.items() if name in session.values}
        kept = {"server": _SERVER, "name": self._name, "answers": answers}
        with self._events:
            self.name.value = self._name
            self.playback.value = self.player.playing, session.can_step
            self.status.value = kept | {"problem": session.problem, "notice": session.notice}
            if self._described != self.player.answered:
                self._described = self.player.answered
                self.sidebar.value = self._describe()
            force_update()

    def _describe(self) -> dict[str, object]:
        session, scenario = self.session, self.session.scenario
        description = scenario.description if scenario else ""
        adjusted = isinstance(scenario, FileScenario) and scenario.settings and not scenario.graph
        if description and (adjusted or session.values.keys() - {"seed"}):
            description = f"Before your changes: {description}"
        return {
            # It differs each time, which puts a control back to the value in force after a refusal.
            "answered": self.player.answered,
            "scenarios": list(self._sources),
            "name": self._name,
            "description": description,
            "controls": [
                describe_control(name, parameter, session.values.get(name, parameter.default))
                for name, parameter in session.parameters.items()
            ],
            "what_if": self._what_if.card(),
            "files": list(FILES) if session.model else [],
        }
