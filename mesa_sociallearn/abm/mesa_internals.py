"""Every use of Mesa's private names, and every difference between its versions."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping

import mesa

from ..core.types import Saved

_STOCK = mesa.Model(rng=0)
_HAS_TIME = hasattr(_STOCK, "time")
#: From Mesa 3.5 on, steps are events in a queue.
_HAS_EVENTS = hasattr(_STOCK, "_default_schedule")
#: Mesa 3.3's ``batch_run`` indexes a collector's lists by step; later ones ask which steps were collected.
BATCH_RUN_INDEXES_BY_STEP = not hasattr(mesa.DataCollector(), "_collection_steps")
#: The method that Mesa 3.5's queue calls for each step.
QUEUED_STEP = "_do_step"

#: For each step, a tuple for each agent: the step, its id, and what each reporter gave.
AgentRecords = Mapping[int, list[tuple[object, ...]]]


def intercept_steps(model: mesa.Model, step: Callable[..., None]) -> None:
    """Have Mesa call this, once it has counted a step, in place of the ``step`` of the model's class."""
    model._user_step = step


def intercept_locating(locate: Callable[..., object]) -> None:
    """Have renderers call ``locate(stock, renderer, drawn)`` in place of their way to turn ``pos`` into points."""
    from mesa.visualization import SpaceRenderer

    stock = SpaceRenderer._map_coordinates
    SpaceRenderer._map_coordinates = lambda renderer, drawn: locate(stock, renderer, drawn)


def has_step_of_its_own(model: mesa.Model) -> bool:
    """Whether ``step`` has been assigned on this one model."""
    return bool(model.step != model._wrapped_step)


def release_ids(model: mesa.Model) -> None:
    """Mesa 3.3 counts agents' ids in a global table, which keeps the model alive and restarts after unpickling."""
    getattr(mesa.Agent, "_ids", {}).pop(model, None)


def steps_before_next_event(model: mesa.Model) -> float:
    """Return how many steps can pass before an event that the user scheduled falls due."""
    if getattr(model, "_simulator", None) is not None:
        return 0
    if not _HAS_EVENTS:
        return math.inf
    upcoming = model._event_list.peek_ahead(2)
    if upcoming[0] is not model._default_schedule._current_event:
        return 0
    return math.floor(upcoming[1].time - upcoming[0].time - 1e-9) if len(upcoming) > 1 else math.inf


def clock_observers(model: mesa.Model) -> list[object]:
    """Return the handlers that Mesa 3.5 tells of each change of ``time``."""
    listed = (references for (name, _), references in getattr(model, "subscribers", {}).items() if name == "time")
    return [handler for references in listed for reference in references if (handler := reference()) is not None]


def is_recorder(handler: object) -> bool:
    """Whether an observer of the clock is one of Mesa's recorders, which only read."""
    return str(getattr(handler, "__module__", "")).startswith("mesa.experimental.data_collection")


def skip_steps(model: mesa.Model, steps: int) -> None:
    """Count steps that a kernel took, at most ``steps_before_next_event``, which keeps the queue in order."""
    shift_clock(model, steps)
    if _HAS_EVENTS:
        model._default_schedule._current_event.time += steps


def shift_clock(model: mesa.Model, steps: int) -> None:
    """Change the count of steps, and the time with it, without telling the observers of ``time``."""
    model.steps += steps
    if _HAS_TIME:
        vars(model)["_time" if "_time" in vars(model) else "time"] += steps


def set_clock(model: mesa.Model, steps: int) -> None:
    """Between steps, go back to this count, with the next step queued wherever Mesa's own loop was cut short."""
    if not _HAS_EVENTS:
        shift_clock(model, steps - model.steps)
        return
    stepper = model._default_schedule
    model.steps = steps
    if model.time >= steps + 1:
        model._time = float(steps)
    if stepper._current_event not in model._event_list or stepper._current_event.time != steps + 1:
        stepper._current_event.cancel()
        stepper._schedule_next(float(steps + 1))


@contextlib.contextmanager
def before_this_step(model: mesa.Model) -> Iterator[None]:
    """From inside a step, show the clock as it stood before."""
    shift_clock(model, -1)
    try:
        yield
    finally:
        shift_clock(model, 1)


def mark_events(model: mesa.Model) -> Callable[[], None] | None:
    """Return a function that cancels the events scheduled from now on, if Mesa has events."""
    if not _HAS_EVENTS:
        return None
    first = next(type(model._default_schedule._current_event)._ids)

    def cancel() -> None:
        for event in list(model._event_list._events):
            if event.unique_id > first and event is not model._default_schedule._current_event:
                event.cancel()

    return cancel


def agent_holders(model: mesa.Model) -> list[object]:
    """Return Mesa's containers of a model's agents, with the set of them all first."""
    return [model._all_agents, model._agents_by_type, *([model._agents] if hasattr(_STOCK, "_agents") else [])]


def mark_agents(model: mesa.Model) -> Callable[[], None]:
    """Return a function that puts Mesa's sets of agents back as they are now."""
    sets = [(agents, list(agents)) for agents in (model._all_agents, *model._agents_by_type.values())]
    by_type = dict(model._agents_by_type)

    def restore() -> None:
        for kind in model._agents_by_type.keys() - by_type.keys():
            del model._agents_by_type[kind]
        for agents, members in sets:
            agents._agents = type(agents._agents)(dict.fromkeys(members))
        for agent in sets[0][1]:
            vars(agent).pop("_removed", None)
        if hasattr(_STOCK, "_agents"):
            model._agents = dict.fromkeys(sets[0][1])

    return restore


def mark_collector(collector: mesa.DataCollector) -> Callable[[], None]:
    """Return a function that makes a stock collector forget what it records from now on."""
    lists = [*collector.model_vars.values(), vars(collector).get("_collection_steps", [])]
    for table in collector.tables.values():
        lists.extend(table.values())
    tables = collector._agent_records, collector._agenttype_records
    lengths = list(map(len, (*lists, *tables)))

    def forget() -> None:
        for values, length in zip(lists, lengths, strict=False):
            del values[length:]
        for records, length in zip(tables, lengths[len(lists) :], strict=True):
            while len(records) > length:
                records.popitem()

    return forget


class CollectorBase(mesa.DataCollector):
    """Answers to the private names that ``batch_run`` and Mesa's own methods use, from a subclass's public ones."""

    #: A stock collector, for the reporters and tables that users add.
    _added: mesa.DataCollector

    _collection_steps = property(lambda self: self.collected_steps())
    _agent_records = property(lambda self: self.records_by_step())
    _agenttype_records = property(lambda self: self._added._agenttype_records)

    def _new_model_reporter(self, name: str, reporter: object) -> None:
        self.add_reporters(model_reporters={name: reporter})

    def _new_agent_reporter(self, name: str, reporter: object) -> None:
        self.add_reporters(agent_reporters={name: reporter})

    @property
    def _added_records(self) -> AgentRecords:
        records: AgentRecords = self._added._agent_records
        return records


def present_module(module: str) -> str:
    """Return where this Mesa keeps the public classes of a module that a pickle names."""
    return "mesa.agent" if module == "mesa.agentset" and not hasattr(mesa, "agentset") else module


def add_attributes(model: mesa.Model, attributes: Saved) -> None:
    """Add pickled attributes to a model. Mesa 3.5 pickles its observers in another form than it holds them."""
    state = mesa.Model.__getstate__(model) | attributes
    getattr(mesa.Model, "__setstate__", lambda model, state: model.__dict__.update(state))(model, state)


def save_collector(collector: mesa.DataCollector) -> Saved:
    """Return a stock collector's reporters and records."""
    return {name.lstrip("_"): value for name, value in vars(collector).items()}


def restore_collector(collector: mesa.DataCollector, saved: Saved) -> None:
    """Fill a new stock collector."""
    collector.__dict__.update({name: saved.get(name.lstrip("_"), value) for name, value in vars(collector).items()})


def save_model(attributes: Saved) -> Saved:
    """Take Mesa's attributes, of any supported version, out of a model's, and return what any version can restore.

    What a user has put to use, such as a registry of datasets or a ``step`` of their own, stays in ``attributes``.
    """
    everyone, by_type = attributes.pop("_all_agents"), attributes.pop("_agents_by_type")
    saved = {name.lstrip("_"): attributes.pop(name) for name in ("running", "steps", "rng", "random", "_seed")}
    saved["first_rng_state"], saved["time"] = attributes.pop("_rng"), float(saved["steps"])
    saved["agents"] = list(everyone._agents)
    saved["agents_by_type"] = {kind: list(agents._agents) for kind, agents in by_type.items()}
    if "_default_schedule" in attributes:
        saved |= _save_events(attributes)
        scenario = attributes["_scenario"]
        unused = {
            "subscribers": not any(attributes["subscribers"].values()),
            "data_registry": not attributes["data_registry"].datasets,
            "_scenario": type(scenario).__name__ == "Scenario" and len(vars(scenario)) == 1,
        }
        for name in (*filter(unused.get, unused), "_batch_context", "_suppress"):
            del attributes[name]
    if attributes.get("_simulator") is None:
        attributes.pop("_simulator", None)
    if getattr(attributes.get("step"), "__name__", None) == "_wrapped_step":
        del attributes["step"]
    for name in ("_user_step", "_agents", "agent_id_counter"):
        attributes.pop(name, None)
    # Whoever holds one of Mesa's live sets must find the same set in the restored model.
    live = {id(agents) for agents in (everyone, by_type, *by_type.values())}
    holders = (attributes, *map(vars, saved["agents"]))
    if "data_registry" in attributes or any(id(value) in live for holder in holders for value in holder.values()):
        saved["live_sets"] = everyone, by_type
    return saved


def _save_events(attributes: Saved) -> Saved:
    stepper, queue = attributes.pop("_default_schedule"), attributes.pop("_event_list")._events
    step = stepper._current_event
    # During a step, its event has left the queue and the next has yet to join it.
    place = step.time + (step not in queue), step.priority, step.unique_id
    events = [((event.time, event.priority, event.unique_id), event) for event in queue if not event._canceled]
    return {
        "time": attributes.pop("_time"),
        "events": sorted([(place, None), *(entry for entry in events if entry[1] is not step)]),
        "generators": list(attributes.pop("_event_generators") - {stepper}),
    }


def restore_model(model: mesa.Model, saved: Saved) -> None:
    """Set up Mesa's part of a blank model. Its agents and events may still be blank too, so they are not read."""
    seed = saved["seed"]
    mesa.Model.__init__(model, rng=seed if isinstance(seed, int) and seed >= 0 else 0)
    model.__dict__.update({name: saved[name] for name in ("running", "steps", "rng", "random")})
    model._seed, model._rng = seed, saved["first_rng_state"]
    agent_set = type(model._all_agents)
    if "live_sets" in saved and type(saved["live_sets"][0]) is agent_set:
        model._all_agents, model._agents_by_type = saved["live_sets"]
    else:
        model._all_agents = agent_set(saved["agents"], model.random)
        model._agents_by_type = {kind: agent_set(each, model.random) for kind, each in saved["agents_by_type"].items()}
    if hasattr(_STOCK, "_agents"):
        model._agents = dict.fromkeys(saved["agents"])
    if _HAS_TIME:
        model.time = saved["time"]
    if _HAS_EVENTS:
        _restore_events(model, saved)
    elif len(saved.get("events", ())) > 1 or saved.get("generators"):
        raise ValueError(f"This model has scheduled events, which Mesa {mesa.__version__} lacks. Install Mesa 3.5.")


def _restore_events(model: mesa.Model, saved: Saved) -> None:
    queue, step = model._event_list, model._default_schedule._current_event
    events = saved.get("events", [((saved["time"] + 1, step.priority, step.unique_id), None)])
    step.time, step.priority, step.unique_id = next(place for place, event in events if event is None)
    # A sorted list is a heap.
    queue._events = [step if event is None else event for _, event in events]
    for event in queue._events:
        event._owner = step._owner
    model._event_generators.update(saved.get("generators", ()))
    # Ties are broken by id, so events scheduled from now on must come after those from another process.
    type(step)._ids = itertools.count(max(next(type(step)._ids), *(place[2] + 1 for place, _ in events)))
