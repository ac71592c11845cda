"""One browser tab's scenario, settings and model. Whatever goes wrong becomes a message, and the page goes on."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ...abm.model import NetworkModel
from ...scenarios.families import family_of
from ...scenarios.scenario import Parameter, Scenario
from ..panel import roomy
from ..records import MOST_POINTS

# A replay covers about this many edges at most, so that a control answers at once.
_REPLAY_WORK = 100_000_000
_REPLAY_STEPS = 5000
_HISTORY_BYTES = 2**26
_logger = logging.getLogger(__name__)


class Session:
    """Builds, steps and adjusts one model.

    Args:
        source: Returns the scenario. It is asked at each restart, so that a file can be mended meanwhile.

    Attributes:
        values: The settings that differ from the scenario's own, and the seed as ``rng``.
        problem: The last error, until something succeeds.
    """

    def __init__(self, source: Callable[[], Scenario]) -> None:
        self._source = source
        # Play steps on a thread of its own.
        self._lock = threading.Lock()
        self._stalled = False
        self.scenario: Scenario | None = None
        self.model: NetworkModel | None = None
        self.values: dict[str, Any] = {}
        self.problem = ""

    @property
    def parameters(self) -> dict[str, Parameter]:
        """What the page has controls for."""
        if self.scenario is None:
            return {}
        return {**self.scenario.parameters, "rng": Parameter(0, "The same seed gives the same run.", low=0)}

    def restart(self) -> None:
        """Go back to step 0, with the present settings."""
        with self._attempt():
            scenario = self._source()
            if scenario is not self.scenario:
                self.scenario, self.values = scenario, {"rng": scenario.seed}
            self.model, self._stalled = scenario.build(**self.values), False

    def switch(self, source: Callable[[], Scenario]) -> None:
        """Start another scenario, with its own settings."""
        with self._lock:
            self._source, self.scenario, self.model = source, None, None
        self.restart()

    def change(self, name: str, value: object) -> None:
        """Set a parameter, or refuse it and change nothing.

        A family's live parameters act on the running model. For anything else the run is replayed to its present step.
        """
        with self._attempt():
            assert self.scenario is not None
            values: dict[str, Any] = self.values | {name: value}
            fresh = self.scenario.build(**values)
            if (family := family_of(self.model)) and name in family.live:
                setattr(self.model, name, getattr(fresh, name))
            else:
                affordable = min(_REPLAY_STEPS, _REPLAY_WORK // (fresh.graph.adjacency.nnz + 20 * len(fresh.nodes)))
                _advance(fresh, min(self.model.steps if self.model else 0, affordable))
                self.model, self._stalled = fresh, False
            self.values = values

    def step(self) -> None:
        """Take a step, unless the last one failed."""
        if self.model is not None and not self._stalled:
            with self._attempt():
                self._stalled = True
                _advance(self.model, 1)
                self._stalled = False

    @contextlib.contextmanager
    def _attempt(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
                self.problem = ""
            except (ValueError, OSError, MemoryError) as error:
                self.problem = str(error) or "Out of memory."
            except Exception as error:
                # A fault in a scenario's own code: its author needs the traceback, and the viewer a working page.
                _logger.exception("The scenario failed.")
                self.problem = f"{type(error).__name__}: {error}"


def _advance(model: NetworkModel, steps: int) -> None:
    """Run, collecting ever more seldom, so that the history grows only with the logarithm of the steps."""
    records = min(max(_HISTORY_BYTES // max(model._state.nbytes, 1), 8), MOST_POINTS)
    model.collect_every = int(roomy((model.steps + steps) / records, 1))
    model.run(steps)


def handle_class(session: Session) -> type:
    """Return what ``SolaraViz`` holds in place of the model: its Reset button calls the class with no arguments."""

    class Handle:
        step = staticmethod(session.step)

        def __init__(self) -> None:
            session.restart()

        @property
        def steps(self) -> int:
            return int(session.model.steps) if session.model else 0

        time = steps

        @property
        def running(self) -> bool:
            return session.model is None or bool(session.model.running)

    return Handle
