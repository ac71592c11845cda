"""The one thread that touches a tab's model. It takes requests between frames, and waits for each frame it draws."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from .session import Session

# Play goes on after this many seconds without word from the browser, since a word can be lost in a reconnection.
_PATIENCE = 5.0
_logger = logging.getLogger(__name__)


class Request(NamedTuple):
    """Something to do between frames, and what the page says meanwhile. A later one on its ``subject`` replaces it."""

    action: Callable[[], object]
    sign: str
    subject: str


class Player:
    """Steps, changes and draws a session's model. Any thread may call its methods, which all return at once.

    Args:
        session: What it owns once it has started.
        draw: Draws a frame, and returns when the model is no longer being read.
        announce: Shows what is taking time, or nothing if the text is empty.

    Attributes:
        interval: The least time between two frames of play, in seconds.
        stride: How many steps a frame takes.
        frame: How many frames it has drawn.
        answered: How many of those answered requests.
    """

    def __init__(self, session: Session, draw: Callable[[], object], announce: Callable[[str], object]) -> None:
        self.session, self._draw, self._announce = session, draw, announce
        self.interval, self.stride = 0.05, 1
        self.playing = False
        self.frame = self.answered = 0
        self._requests: deque[Request] = deque()
        self._wake = threading.Condition()
        self._closed = self._interrupted = self._warm = False
        self._shown, self._last_began = 0, 0.0
        session.carry_on = self._carry_on
        session.viewing.between_frames = self.ask

    def start(self) -> Callable[[], None]:
        """Begin, and return the function that ends it."""
        threading.Thread(target=self._serve, name="player", daemon=True).start()
        return self._close

    def ask(self, action: Callable[[], object], sign: str = "", subject: str = "") -> None:
        """Do something before the next frame."""
        with self._wake:
            if subject and self._requests and self._requests[-1].subject == subject:
                self._requests.pop()
            self._requests.append(Request(action, sign, subject))
            self._wake.notify()

    def play(self, playing: bool) -> None:
        """Play or pause."""
        self.ask(lambda: setattr(self, "playing", playing))

    def step(self) -> None:
        """Take one frame's steps."""
        self.ask(self._step)

    def begin_again(self, action: Callable[[], object]) -> None:
        """Stop playing and replaying, then do something that builds a new model."""

        def begin() -> None:
            self.playing = False
            action()

        with self._wake:
            self.interrupt()
            self.ask(begin, "Building the model")

    def interrupt(self) -> None:
        """Stop the replays that have been asked for, where they are."""
        with self._wake:
            self._interrupted = True
            self.ask(lambda: setattr(self, "_interrupted", False))

    def shown(self, frame: int) -> None:
        """Note that the browser has received a frame."""
        with self._wake:
            self._shown = frame
            self._wake.notify()

    def _close(self) -> None:
        with self._wake:
            self._closed = self._interrupted = True
            self._wake.notify()

    def _carry_on(self, progress: str) -> bool:
        self._announce(progress)
        return not self._interrupted

    def _step(self) -> None:
        if not self._warm:
            self._announce("Taking a step. The first of its kind is compiled, which can take half a minute")
        self.session.step(self.stride)
        self._warm = True

    def _next(self) -> list[Request] | None:
        """Wait, then return the requests; none when a frame of play is due; or ``None`` at the end."""
        with self._wake:
            while not (self._closed or self._requests):
                # Frames that the browser has not caught up with would stand between a control and its answer.
                pause = self.interval if self._shown >= self.frame else _PATIENCE
                remaining = self._last_began + pause - time.monotonic()
                if self.playing and remaining <= 0:
                    break
                self._wake.wait(remaining if self.playing else None)
            requests = list(self._requests)
            self._requests.clear()
            return None if self._closed else requests

    def _serve(self) -> None:
        while (requests := self._next()) is not None:
            try:
                self._take_turn(requests)
            except Exception:
                self.playing = False
                if not self._closed:
                    _logger.exception("A frame could not be drawn.")

    def _take_turn(self, requests: list[Request]) -> None:
        for request in requests:
            if request.sign:
                self._announce(request.sign)
                self._warm = False
            with self.session.reporting():
                request.action()
        if requests:
            self.answered += 1
        else:
            self._last_began = time.monotonic()
            self._step()
        self.playing = self.playing and self.session.can_step
        self.frame += 1
        self._draw()
        self._announce("")
