"""Whether a user's ``step`` only watches the process, decided by reading its code and never by running it.

A trial run would miss a step that acts late or seldom. So every name that the step can reach is collected, through
its helpers too, and it passes only if those that belong to the model or its agents are known to change nothing.
"""

import dis
import functools
import sys
import types
from collections.abc import Collection, Iterable, Iterator

from ...abm.agent import NodeAgent

#: Members of models, agents and the grid that can be read or called without changing the process.
_HARMLESS = frozenset(
    {
        *("agent_at", "agent_types", "agents", "agents_by_type", "belief", "beliefs", "collect_every", "column"),
        *("datacollector", "decision", "decisions", "get_all_cell_contents", "get_cell_list_contents"),
        *("get_neighborhood", "get_neighbors", "grid", "group", "hypotheses", "log_belief", "log_beliefs", "model"),
        *("node", "nodes", "observation", "pos", "random", "rng", "row", "running", "sources", "step", "steps"),
        *("source_mean", "time", "true_hypotheses", "unique_id", "update", "advance", "__class__"),
        *("forecast", "graph", "influence", "log_prior", "matrix", "predict", "rule", "stubborn", "truth"),
        *("activity", "gossip", "heard_matrix", "link_loss", "log_shared", "self_weight"),
    }
)
_ASSIGNABLE = frozenset({"collect_every", "datacollector"})
#: With these, code reaches members whose names it does not spell.
_OPAQUE = frozenset({"setattr", "delattr", "exec", "eval", "vars", "globals", "__dict__", "__setattr__"})
_BY_NAME = frozenset({"do", "shuffle_do", "map", "getattr", "methodcaller"})
_LIBRARIES = frozenset({"mesa_sociallearn", "mesa", "numpy", "scipy", "pandas", "networkx", "xarray", "matplotlib"})
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)


def interference(step: object, owners: Iterable[object], members: Collection[str]) -> str | None:
    """Return what a step does that might change the process, such as "assigns belief", or None.

    Args:
        step: A function or a method.
        owners: The model and its agents, whose own methods and attributes the step may use.
        members: The names of all that the stock model, its agents and its grid have.
    """
    holders, waiting = list(owners), [step]
    names: set[str] = set()
    seen: dict[int, object] = {}
    while waiting:
        for value in _unseen(waiting, seen):
            if isinstance(value, types.FunctionType) and _is_users(value):
                instructions = list(_instructions(value.__code__))
                if found := next(_offences(instructions, value, members), None):
                    return found
                names.update(name for each in instructions for name in _names_in(each))
                waiting += _surroundings(value)
            elif _is_users(value):
                holders.append(value)
        waiting = [value for holder in holders for value in _attributes(holder, names) if id(value) not in seen]
    return None


def steps_once(step: object) -> bool:
    """Whether a model's ``step`` calls the one it overrides just once, outside every branch and loop."""
    if not isinstance(code := getattr(step, "__code__", None), types.CodeType):
        return False
    listed = list(dis.get_instructions(code))
    calls = [each.offset for each in listed if _loads_step(each)]
    if sum(map(_loads_step, _instructions(code))) != 1 or not _calls_inherited_step(listed):
        return False
    jumps = (sorted((each.offset, each.argval)) for each in listed if each.opcode in _JUMPS)
    returns_early = any(each.opname.startswith("RETURN") and each.offset < calls[0] for each in listed)
    return not returns_early and not any(first <= calls[0] < last for first, last in jumps)


def _loads_step(instruction: dis.Instruction) -> bool:
    return instruction.argval == "step" and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")


def _calls_inherited_step(instructions: list[dis.Instruction]) -> bool:
    names = [each.argval for each in instructions if each.opcode in dis.hasname]
    return any(map(_loads_step, instructions)) and any(name == "super" or name.endswith("Model") for name in names)


def _offences(
    instructions: list[dis.Instruction], function: types.FunctionType, members: Collection[str]
) -> Iterator[str]:
    calls_by_name = any(each.opcode in dis.hasname and each.argval in _BY_NAME for each in instructions)
    if function.__name__ != "step" and _calls_inherited_step(instructions):
        yield f"calls step() again in {function.__name__}()"
    for each in instructions:
        operation, name = each.opname, each.argval
        if operation in ("STORE_ATTR", "DELETE_ATTR"):
            if name in members and name not in _ASSIGNABLE:
                yield f"assigns {name}"
        elif operation == "IMPORT_NAME":
            if not _is_library(name):
                yield f"imports {name}"
        elif operation == "LOAD_GLOBAL":
            # The lowest bit of the argument says that the global is about to be called.
            value, is_called = function.__globals__.get(name), (each.arg or 0) & 1
            if is_called and isinstance(value, type) and issubclass(value, NodeAgent):
                yield f"makes a {name}"
            if name in _OPAQUE:
                yield f"uses {name}"
        elif operation != "LOAD_CONST" or calls_by_name:
            for name in _names_in(each):
                is_unknown = name in members and name not in _HARMLESS
                if is_unknown or name in (*_OPAQUE, "set"):
                    yield f"uses {name}"


def _names_in(instruction: dis.Instruction) -> list[str]:
    """Text counts as a name, since ``agents.do("retract")`` calls a method."""
    is_name = instruction.opcode in dis.hasname or instruction.opname == "LOAD_CONST"
    values = instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval]
    return [value for value in values if isinstance(value, str)] if is_name else []


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _surroundings(function: types.FunctionType) -> list[object]:
    """Return the globals, enclosed variables and defaults that a function refers to."""
    used = {each.argval for each in _instructions(function.__code__) if each.opname == "LOAD_GLOBAL"}
    return [*map(function.__globals__.get, used), function.__closure__, function.__defaults__, function.__kwdefaults__]


def _unseen(waiting: list[object], seen: dict[int, object]) -> Iterator[object]:
    """Empty the list, opening containers and wrappers, and yield each value once."""
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, dict | list | tuple | set):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, functools.partial):
            waiting += [value.func, value.args, value.keywords]
        elif isinstance(value, property):
            waiting += [value.fget, value.fset]
        elif isinstance(value, types.MethodType):
            waiting += [value.__func__, value.__self__]
        elif isinstance(value, types.CellType):
            waiting += [value.cell_contents] if value != types.CellType() else []
        elif isinstance(value, staticmethod | classmethod):
            waiting.append(value.__func__)
        elif isinstance(value, types.GeneratorType) and value.gi_frame:
            waiting += [value.gi_frame.f_globals.get(value.__name__), *value.gi_frame.f_locals.values()]
        else:
            waiting.append(getattr(value, "__dict__", {}).get("__wrapped__"))
        yield value


def _attributes(holder: object, names: set[str]) -> Iterator[object]:
    """Yield what these names stand for on an object, and in each of its classes that a user wrote."""
    kind = holder if isinstance(holder, type) else type(holder)
    own = getattr(holder, "__dict__", {})
    yield from (own[name] for name in names if name in own)
    for base in filter(_is_users, kind.__mro__):
        # The model and its agents are already built, so their constructors do not run again.
        special = ("__call__",) if hasattr(kind, "step") else ("__call__", "__init__", "__next__", "__enter__")
        yield from (vars(base)[name] for name in (*names, *special) if name in vars(base))


def _is_users(value: object) -> bool:
    if isinstance(value, types.ModuleType):
        return not _is_library(value.__name__)
    if isinstance(value, types.FunctionType):
        return not _is_library(value.__globals__.get("__name__", ""))
    return not _is_library((value if isinstance(value, type) else type(value)).__module__)


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    return package in _LIBRARIES or package in sys.stdlib_module_names
