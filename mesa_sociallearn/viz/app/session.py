"""One browser tab's scenario, settings and model. Whatever goes wrong becomes a message, and the page goes on."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...abm.model import NetworkModel
from ...scenarios.families import family_of
from ...scenarios.files import FileScenario
from ...scenarios.scenario import Parameter, Scenario
from ..panel import roomy
from ..records import MOST_POINTS
from ..viewing import Viewing, share_viewing
from .controls import read_control

# A replay reports, and can be stopped, after about this many edges.
_WORK_AT_ONCE = 20_000_000
_HISTORY_BYTES = 2**26
_logger = logging.getLogger(__name__)


class Edit(NamedTuple):
    """A change made to the running model. If it has ``apply``, a replay makes it again at the same step."""

    step: int
    text: str
    apply: Callable[..., object] | None = None


class Session:
    """Builds, steps and adjusts one model, on one thread. ``values`` always describe ``model``, if there is one.

    Args:
        source: Returns the scenario. It is asked at each restart, so that a file can be mended meanwhile.

    Attributes:
        values: The settings that differ from the scenario's own, the ``seed`` among them.
        edits: What was changed since step 0.
        problem: The last error, until the viewer does something that succeeds. Steps leave it be.
        notice: What else the viewer should know about their last action.
        carry_on: Told how far a replay has come, and returns whether it should go on.
    """

    def __init__(self, source: Callable[[], Scenario]) -> None:
        self._source = source
        self._stalled = False
        self._defaults: dict[str, object] = {}
        self.scenario: Scenario | None = None
        self.model: NetworkModel | None = None
        self.values: dict[str, object] = {}
        self.edits: list[Edit] = []
        self.viewing = Viewing()
        self.problem = self.notice = ""
        self.carry_on: Callable[[str], bool] = lambda _progress: True

    @property
    def parameters(self) -> dict[str, Parameter]:
        """What the page has controls for."""
        if self.scenario is None:
            return {}
        seed = Parameter(self.scenario.seed, "The same seed gives the same run", low=0)
        return {**self.scenario.parameters, "seed": seed}

    @property
    def can_step(self) -> bool:
        """Whether there is a model that has neither ended nor failed."""
        return self.model is not None and bool(self.model.running) and not self._stalled

    def restart(self, answers: Mapping[str, str | bool] | None = None) -> None:
        """Go back to step 0, with these controls' answers or else each setting that no edit of the file has touched."""
        self.scenario, self.model = None, None
        self._record([])
        with self.attempt():
            self.scenario = self._source()
            defaults = {name: parameter.default for name, parameter in self.parameters.items()}
            unedited = [name for name in self.values if name in defaults and defaults[name] == self._defaults.get(name)]
            self.values = {name: self.values[name] for name in unedited}
            for name, answer in (answers or {}).items():
                if name in defaults:
                    self.values[name] = read_control(self.parameters[name], answer)
            self._defaults = defaults
            self._adopt(self._build(self.values), [])

    def switch(self, source: Callable[[], Scenario], answers: Mapping[str, str | bool] | None = None) -> None:
        """Start another scenario, with its own settings or these."""
        self._source, self.values = source, {}
        self.viewing.chosen = None
        self.restart(answers)

    def change(self, name: str, value: object) -> None:
        """Set a parameter, or refuse it and change nothing.

        A family's live parameters act on the running model. For anything else the run is replayed to its present step.
        """
        with self.attempt():
            values = self.values | {name: value}
            if self.model and self.model.steps and (family := family_of(self.model)) and name in family.live:
                setattr(self.model, name, self._live_value(name, values))
                self._record([*self.edits, Edit(self.model.steps, f"{name} {value}")])
            else:
                self._replay(self._build(values), self.edits)
            self.values = values

    def edit(self, text: str, apply: Callable[..., object]) -> None:
        """Change the running model with ``apply(model)``, and mark its traces."""
        assert self.model is not None
        apply(self.model)
        self._record([*self.edits, Edit(self.model.steps, text, apply)])

    def undo(self) -> None:
        """Replay the run without its last ``edit``."""
        with self.attempt():
            self._replay(self._build(self.values), [edit for edit in self.edits if edit.apply][:-1])

    def step(self, steps: int = 1) -> None:
        """Take steps, unless the last one failed."""
        if self.model is not None and self.can_step:
            with self.reporting():
                self._stalled = True
                _advance(self.model, steps)
                self._stalled = False

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Do something for the viewer: its messages replace the last ones, unless those say why nothing can run."""
        self.notice, standing = "", self.problem
        self.problem = ""
        with self.reporting():
            yield
        if self.model is None or self._stalled:
            self.problem = self.problem or standing

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn any error into the ``problem``."""
        try:
            yield
        except (ValueError, OSError, MemoryError) as error:
            self.problem = str(error) or "Out of memory."
        except Exception as error:
            # A fault in code: its author needs the traceback, and the viewer a working page.
            _logger.exception("The scenario failed.")
            self.problem = f"The scenario's code failed: {error}. The terminal shows where."

    def _build(self, values: Mapping[str, object]) -> NetworkModel:
        if self.scenario is None:
            raise ValueError("There is no scenario. Mend its file, then press Reset.")
        model: NetworkModel = self.scenario.with_values(values).build()
        if family_of(model) is None:
            raise ValueError("The app shows social learners and spins, and this scenario's model is neither.")
        return model

    def _live_value(self, name: str, values: Mapping[str, object]) -> object:
        """Return what a new model would have. A file's plain number needs none to be built, which is slow if large."""
        if isinstance(self.scenario, FileScenario):
            value = getattr(self.scenario.with_values(values).spec, name, None)
            if isinstance(value, float):
                return value
        return getattr(self._build(values), name)

    def _replay(self, fresh: NetworkModel, edits: Sequence[Edit]) -> None:
        """Bring a new model to the present step and adopt it, saying wherever its run falls short of the old one."""
        end, made, notes = self.model.steps if self.model else 0, [], []
        if any(edit.apply is None for edit in self.edits):
            notes.append("The run was replayed with the present settings from step 0.")
        for edit in edits:
            if edit.apply and self._run_to(fresh, edit.step, end):
                try:
                    edit.apply(fresh)
                    made.append(edit)
                except ValueError as error:
                    notes.append(f"The replay leaves out “{edit.text}”. {error}")
        if not self._run_to(fresh, end, end):
            notes.append(f"The replay stopped at step {fresh.steps:,} of {end:,}.")
        self._adopt(fresh, made)
        self.notice = " ".join(notes)

    def _run_to(self, model: NetworkModel, step: int, end: int) -> bool:
        stride = max(_WORK_AT_ONCE // (model.graph.adjacency.nnz + 20 * len(model.nodes) + 10_000), 1)
        while model.steps < step and model.running and self.carry_on(f"Replaying step {model.steps:,} of {end:,}"):
            _advance(model, min(stride, step - model.steps))
        return bool(model.steps == step)

    def _adopt(self, model: NetworkModel, edits: list[Edit]) -> None:
        self.model, self._stalled = model, False
        if self.viewing.chosen not in model.graph.index:
            self.viewing.chosen = None
        self.viewing.search = None
        share_viewing(model, self.viewing)
        self._record(edits)

    def _record(self, edits: list[Edit]) -> None:
        self.edits, self.viewing.marks = edits, tuple((edit.step, edit.text) for edit in edits)


def _advance(model: NetworkModel, steps: int) -> None:
    """Run, collecting ever more seldom, so that the history grows only with the logarithm of the steps."""
    records = min(max(_HISTORY_BYTES // max(model._state.nbytes, 1), 8), MOST_POINTS)
    model.collect_every = int(roomy((model.steps + steps) / records, 1))
    model.run(steps)
