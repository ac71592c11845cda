"""The migration of models pickled by version 0.1.0, which stored every private object as it was, to format 1."""

import inspect
import logging
import types

import mesa

from ..abm import mesa_internals
from ..abm.assignable import USERS_NAMES, Argument
from ..core.types import Saved
from ..ising.distribution import IsingDistribution
from ..ising.estimation.many_samples.methods import choose_method
from ..ising.estimation.many_samples.result import IsingFit
from ..ising.estimation.many_samples.solution import Solution
from ..ising.sampling.exact import Exact
from ..learning.agent import LearningAgent
from ..learning.model import SocialLearningModel
from .unpickler import PACKAGE, ModelUnpickler

#: A method that every such pickle names, and no later one.
MARK = b"_step_and_collect"

# The private classes of a model or a fit, by their module below the package. Only their attributes are read.
_PRIVATE = {
    "abm.collector": ("_AgentReporter",),
    "abm.history": ("Block", "History"),
    "ising.estimators.methods": ("Estimate", "Settings"),
    "ising.model": ("SpinReader",),
    "learning.assignment": ("Assignment", "Part"),
    "learning.batch": ("Batch",),
    "learning.beliefs": ("BeliefReader", "Rows"),
    "learning.definition": ("Definition",),
    "learning.engine": ("Engine",),
    "learning.feed": ("Noise",),
    "learning.likelihoods": ("SciPyFamily",),
    "learning.rules": ("Recipe",),
    "learning.system": ("System", "Truth"),
}
# An exact answer that a user has kept holds these.
_RENAMED = {("ising.system", "System"): "SpinSystem", ("ising.system", "Rows"): "SweepRows"}
_FIT_OPTIONS = {"lasso": ("rule", "gamma", "refit"), "logistic": ("penalty", "strength"), "sparsitron": ("width",)}


class _Old:
    """Stands for an object whose class has gone: it keeps the attributes, or the arguments, that the pickle gives."""

    __slots__ = ("__dict__", "__weakref__", "arguments")
    arguments: tuple[object, ...]

    def __new__(cls, *arguments: object) -> "_Old":
        old = super().__new__(cls)
        old.arguments = arguments
        return old

    def __setstate__(self, state: object) -> None:
        attributes = state[0] if isinstance(state, tuple) else state
        vars(self).update(attributes if isinstance(attributes, dict) else {})

    def __reduce__(self) -> tuple[object, ...]:
        # One that a user's attribute still holds must not stop the model from being saved again.
        return types.SimpleNamespace, (), vars(self)

    def __getattr__(self, name: str) -> object:
        raise AttributeError(f"This {type(self).__name__} is from version 0.1.0, and has no {name}. Compute it again.")


def _method(owner: object, name: str) -> object:
    """Stands for ``getattr``, which is how a pickle binds a method. The steps' own wiring is made afresh."""
    is_gone = isinstance(owner, _Old) or name in (MARK.decode(), mesa_internals.QUEUED_STEP)
    return _Old() if is_gone else getattr(owner, name)


class Migration(ModelUnpickler):
    """Loads models and agents with their old attributes, then rebuilds each model in place."""

    def find_class(self, module: str, name: str) -> object:
        inner = module.removeprefix(f"{PACKAGE}.")
        # cloudpickle names a bound method's function.
        if name in _PRIVATE.get(inner, ()) or name.endswith(MARK.decode()):
            return type(name, (_Old,), {})
        try:
            found = super().find_class(module, _RENAMED.get((inner, name), name))
        except ValueError:
            if module.partition(".")[0] not in (PACKAGE, "mesa"):
                raise
            return type(name, (_Old,), {})
        return _method if found is getattr else found

    def load(self) -> object:
        loaded = super().load()
        for each in self.objects():
            if isinstance(each, IsingDistribution):
                _drop(vars(each), "_whole", "_free")
            elif isinstance(each, Exact):
                # It kept no labels.
                each._nodes = list(range(len(each._clamps)))
            elif isinstance(each, IsingFit):
                _renew_fit(each)
        for model in self.models():
            attributes = dict(mesa.Model.__getstate__(model))
            saved = _spins(attributes) if "_distribution" in attributes else _learners(attributes)
            saved |= _network(attributes) | {"format": 1, "mesa": mesa_internals.save_model(attributes)}
            if names := _users_names(model, attributes, saved):
                attributes[USERS_NAMES] = names
            model.__dict__.clear()
            # A subclass's own __setstate__ has run already.
            model._restore(saved)
            mesa_internals.add_attributes(model, attributes)
        return loaded


def _users_names(model: mesa.Model, attributes: Saved, saved: Saved) -> list[str]:
    """Return the names that were the user's own in 0.1.0, and must stay so for the model to carry on as it would."""
    names = [name for name in attributes if isinstance(getattr(type(model), name, None), Argument)]
    for agent in saved["seated"].values() if isinstance(model, SocialLearningModel) else ():
        if callable(own := inspect.getattr_static(agent, "trust")) and own is not LearningAgent.trust:
            logging.getLogger(__name__).warning(
                f"In version 0.1.0, {type(agent).__name__}.trust() did not weigh an agent's sources, so in this model "
                "it still does not. In a model that you build now, it does."
            )
            return [*names, "trust()"]
    return names


def _drop(attributes: Saved, *names: str) -> None:
    for name in names:
        attributes.pop(name, None)


def _take(attributes: Saved, *names: str) -> Saved:
    return {name: attributes.pop(f"_{name}") for name in names}


def _renew_fit(fit: IsingFit) -> None:
    old = fit.__dict__.pop("_settings")
    names = () if old.method == "logistic" and not old.penalty else _FIT_OPTIONS[old.method]
    method = choose_method(old.method, old.fields, old.seed, {name: getattr(old, name) for name in names})
    IsingFit.__init__(fit, fit._data, method, Solution(**vars(fit._found)), fit.notes)


def _network(attributes: Saved) -> Saved:
    _drop(attributes, "_reader")
    saved = _take(attributes, "graph", "agent_class", "seated", "agent_ids", "last_id", "own_grid", "unbuilt")
    saved["step_order"] = attributes.pop("_overrides").get("step", [])
    collector = attributes.pop("_own_collector")
    return (
        saved
        | _take(attributes, "key", "tick", "in_step")
        | {"collector": collector, "records": _records(collector.__dict__)}
    )


def _records(collector: Saved) -> Saved:
    def sources(reporters: Saved) -> Saved:
        return {name: each.source if isinstance(each, _Old) else each for name, each in reporters.items()}

    history = []
    for block in collector["history"]._blocks:
        fields = dict(zip(("reader", "agent_ids", "steps", "states", "used"), block.arguments, strict=True))
        history.append(fields | {"reader": vars(fields["reader"])})
    saved = mesa_internals.save_collector(collector["_added"])
    _drop(collector, *saved, *(f"_{name}" for name in saved))
    return saved | {
        "history": history,
        "agent_reporters": sources(saved["agent_reporters"]),
        "agenttype_reporters": {kind: sources(each) for kind, each in saved["agenttype_reporters"].items()},
    }


def _spins(attributes: Saved) -> Saved:
    _drop(attributes, "_threshold", "_rows")
    return _take(attributes, "distribution", "state", "at_random")


def _learners(attributes: Saved) -> Saved:
    _drop(attributes, "_staged")
    engine, definition = attributes.pop("_engine"), attributes.pop("_definition")
    system, truth, switching = engine.system, engine.system.truth, engine.system.switching
    unchanged = ("graphs", "matrices", "hypotheses", "observations", "rule", "stubborn", "link_loss")
    process = {name: getattr(system, name) for name in unchanged} | {
        "likelihood": _assignment(vars(system.likelihood)),
        "truth": truth and vars(truth) | {"phases": [_assignment(vars(phase)) for phase in truth.phases]},
        "switching": switching and {"starts": switching.starts, "period": switching.period},
    }
    return _take(attributes, "steered", "other_observations") | {
        "process": process,
        "builder": {name: getattr(definition, name) for name in ("weights", "self_weight", "defaults")},
        "noise": {name: getattr(engine.noise, name) for name in ("key", "first_run", "in_ensemble")},
        "state": engine.rows.state,
        "phase": int(engine.phase[0]),
        "seen": engine.observations,
    }


def _assignment(assignment: Saved) -> list[tuple[object, object]]:
    return [
        (rows, (family.generator, family.parameters) if isinstance(family, _Old) else family)
        for rows, family in (part.arguments for part in assignment["parts"])
    ]
