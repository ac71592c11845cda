"""The files that the page saves: its figure, its numbers and its settings."""

import io
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ...abm.model import NetworkModel
from ...core.output import write_csv
from ...ising.model import SpinModel
from ...learning.model import SocialLearningModel
from ...scenarios.files import FileScenario
from ..learning.expectations import try_predict
from .session import Session
from .views import print_figure

_PRINT_DPI = 300


def _figure(session: Session, model: NetworkModel, ending: str) -> bytes:
    file = io.BytesIO()
    print_figure(model).savefig(file, format=ending, dpi=_PRINT_DPI)
    return file.getvalue()


def _csv(table: pd.DataFrame) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_csv(table, path := Path(folder) / "table.csv")
        return path.read_bytes()


def _agents(session: Session, model: NetworkModel, ending: str) -> bytes:
    attributes = model.graph.attributes
    columns: dict[str, object] = {"step": model.steps, "node": pd.Series(model.nodes, dtype=object)}
    columns |= {key: pd.Series(attributes[key], dtype=object) for key in ("label", "group") if key in attributes}
    if isinstance(model, SpinModel):
        held = [node in model.clamped for node in model.nodes]
        columns |= {"spin": model.spins, "field": model.distribution.field, "held": held}
    elif isinstance(model, SocialLearningModel):
        columns["decision"] = pd.Series(model.decisions, dtype=object)
        if prediction := try_predict(model).prediction:
            columns["predicted"] = pd.Series(prediction.winner, dtype=object)
        for name, values in (("belief", model.beliefs), ("log_belief", model.log_beliefs)):
            columns |= {f"{name}_{label}": column for label, column in zip(model.hypotheses, values.T, strict=True)}
    return _csv(pd.DataFrame(columns))


def _history(session: Session, model: NetworkModel, ending: str) -> bytes:
    return _csv(model.datacollector.get_model_vars_dataframe().rename_axis("step").reset_index())


def _settings(session: Session, model: NetworkModel, ending: str) -> bytes:
    if not isinstance(session.scenario, FileScenario):
        raise ValueError("This scenario is Python code, so no file can hold it. Give its settings to run with --set.")
    text = session.scenario.with_values(session.values | {"steps": model.steps}).to_portable_toml()
    if session.edits:
        session.notice = (
            "A scenario file holds settings, from step 0. This one will not repeat what you changed along the way: "
            + "; ".join(f"{edit.text} at step {edit.step:,}" for edit in session.edits)
            + "."
        )
        # The file outlives the page's message. Names may hold line breaks, which would end a comment.
        remark = "".join(letter if letter.isprintable() else " " for letter in session.notice)
        text = "".join(f"# {line}\n" for line in textwrap.wrap(remark, 110)) + text
    return text.encode()


#: What can be saved: by its button's text, the end of the file's name and what writes it.
FILES: dict[str, tuple[str, Callable[[Session, NetworkModel, str], bytes]]] = {
    "Figure (PDF)": (".pdf", _figure),
    "Figure (PNG)": (".png", _figure),
    "Agents (CSV)": ("-agents.csv", _agents),
    "History (CSV)": ("-history.csv", _history),
    "Scenario (TOML)": (".toml", _settings),
}


def save(session: Session, kind: str) -> tuple[str, bytes]:
    """Return the name and the content of one of the ``FILES``."""
    if session.scenario is None or session.model is None:
        raise ValueError("There is no model to save.")
    ending, write = FILES[kind]
    name = f"{Path(session.scenario.name).stem}-step-{session.model.steps}{ending}"
    return name, write(session, session.model, ending.rpartition(".")[2])
