"""What ``abm/mesa_internals.py`` relies on, tried on plain Mesa. A failure here says what a new Mesa changed."""

import ast
import math
import re
from pathlib import Path

import mesa
import pytest

from mesa_sociallearn.abm import mesa_internals

PACKAGE = Path(mesa_internals.__file__).parents[1]
CHANGED = f"Mesa {mesa.__version__} has changed; adapt abm/mesa_internals.py: "


def test_no_other_file_uses_mesas_private_names_or_asks_for_its_version():
    model = mesa.Model(rng=0)
    objects = (model, mesa.Agent(model), model.agents, mesa.DataCollector())
    private = {name for each in objects for name in dir(each) if re.match("_[a-z]", name)}
    # The package's other classes have a few such names of their own, which they reach through self.
    mesa_subclasses = {PACKAGE / family / name for family in ("learning", "ising") for name in ("model.py", "agent.py")}
    found = set()
    for path in set(PACKAGE.rglob("*.py")) - {Path(mesa_internals.__file__)}:
        text = path.read_text("utf-8")
        assert "mesa.__version__" not in text, path
        inherits = path in mesa_subclasses or path.parent.name == "abm"
        for node in ast.walk(ast.parse(text)):
            is_private = isinstance(node, ast.Attribute) and node.attr in private
            if is_private and (inherits or re.search("model|agent|collector|mesa", ast.unparse(node.value))):
                found.add(f"{path.name}: {ast.unparse(node)}")
        imports = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom) and not node.level)
        for name in (alias.name for node in imports if node.module.split(".")[0] == "mesa" for alias in node.names):
            found.update(f"{path.name}: {use}" for use in re.findall(rf"\b{name}\._[a-z]\w*", text))
    assert not found


def test_a_checkpoint_accounts_for_every_attribute_of_a_model():
    model = mesa.Model(rng=0)
    attributes = dict(model.__getstate__())
    saved = mesa_internals.save_model(attributes)
    assert set(attributes) <= {"time"}, CHANGED + "a model has new attributes."
    twin = object.__new__(mesa.Model)
    mesa_internals.restore_model(twin, saved)
    assert vars(twin).keys() == vars(model).keys(), CHANGED + "a model has lost attributes."


def test_steps_can_be_intercepted_and_skipped():
    model, seen = mesa.Model(rng=0), []
    mesa_internals.intercept_steps(model, lambda: seen.append(model.steps))
    model.step()
    assert seen == [1], CHANGED + "step() no longer counts a step and then calls _user_step."
    assert mesa_internals.steps_before_next_event(model) == math.inf
    mesa_internals.skip_steps(model, 5)
    model.step()
    assert (seen, getattr(model, "time", 7)) == ([1, 7], 7), CHANGED + "its clock has another part."
    assert not mesa_internals.has_step_of_its_own(model), CHANGED + "step is no longer _wrapped_step."


@pytest.mark.skipif(not hasattr(mesa.Model, "schedule_event"), reason="Mesa schedules events from 3.5 on")
def test_the_queue_tells_how_many_steps_come_before_an_event():
    model = mesa.Model(rng=0)
    model.schedule_event(model.remove_all_agents, at=4.5)
    assert mesa_internals.steps_before_next_event(model) == 3, CHANGED + "its queue of events."


def test_no_global_table_keeps_a_model():
    model = mesa.Model(rng=0)
    mesa.Agent(model)
    mesa_internals.release_ids(model)
    tables = [table for table in vars(mesa.Agent).values() if isinstance(table, dict)]
    assert not any(model in table for table in tables), CHANGED + "it counts ids in another table."


def test_a_collector_has_the_private_names_that_ours_answers_to():
    ours = {name for name in vars(mesa_internals.CollectorBase) if re.match("_(?!_|added)", name)}
    missing = ours - set(dir(mesa.DataCollector()))
    expected = {"_collection_steps"} if mesa_internals.BATCH_RUN_INDEXES_BY_STEP else set()
    assert missing == expected, CHANGED + "a collector's private names."
    unanswered = set(vars(mesa.DataCollector())) - ours - {"_validated"}
    assert not [name for name in unanswered if name.startswith("_")], CHANGED + "a collector has new private names."
