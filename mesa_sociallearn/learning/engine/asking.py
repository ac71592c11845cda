"""Calling a user's rule, for each run or for all at once, and checking what users' code gives."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ...core.types import BoolArray, FloatArray, Sparse
from ...graphs.labels import Axis, Labelled, hypothesis_axis, labelled
from ..rules import HOOKS, Rule
from .stages import RULE_CALL, RuleCall

if TYPE_CHECKING:
    from .staged import StagedStep


def check_log_beliefs(values: object, shape: tuple[int, ...], origin: str, *axes: Axis) -> FloatArray:
    """Return what users' code gave as log-beliefs, as floats, or raise an error that says what is wrong with it."""
    is_plain = type(values) is np.ndarray and values.shape == shape and values.dtype == float
    if is_plain and np.count_nonzero(np.isfinite(array := np.asarray(values))) == array.size:
        return array
    try:
        given = Labelled(np.asarray(values, float)) if type(values) is np.ndarray else labelled(origin, values)
    except (TypeError, ValueError):
        given = None
    array = np.empty(()) if given is None else given.ordered(f"{origin} gave a table that", *axes)
    if array.shape != shape:
        found = f"shape {array.shape}" if array.ndim else repr(values)
        raise ValueError(
            f"{origin} gave {found}, but log-beliefs of shape {shape} are needed, one for each hypothesis."
        )
    if not np.isfinite(top := array.max(axis=-1)).all():
        found = "NaN" if np.isnan(top).any() else "+inf" if (top > 0).any() else "-inf for every hypothesis"
        raise ValueError(f"{origin} gave {found}. Log-beliefs must be finite, or -inf for some hypotheses only.")
    return array


def ask_rule(
    step: "StagedStep", rules: list[Rule], hook: str, arguments: tuple[FloatArray, ...]
) -> tuple[FloatArray, BoolArray]:
    """Return what a rule makes of arguments (runs, agents, hypotheses), by cell, and where the stock result differs.

    A batched rule takes the runs as one network, in which each run's agents follow the last run's.
    """
    engine, batch, system = step.engine, step.engine.batch, step.engine.system
    joined = batch.runs if engine.has_batched_rule else 1
    shape = (batch.runs // joined, joined * batch.agents, batch.hypotheses)
    results, changed = np.empty(shape), np.ones(shape[:2], bool)

    def of_run(state: FloatArray) -> Callable[[], FloatArray]:
        known: list[FloatArray] = []

        def read() -> FloatArray:
            known[:] = known or [step.by_run(state).reshape(shape)]
            return np.asarray(known[0][run])

        return read

    matrices, is_fixed = _matrices(step, joined) if hook == "combine" else ([], False)
    call = RuleCall(system.hypotheses, of_run(step.workspace.before), of_run(step.workspace.intermediate), runs=joined)
    call.nodes = system.nodes
    call.forgetting, token = lambda: np.tile(system.forgetting, joined), RULE_CALL.set(call)
    origin, stacks = (
        f"At step {step.tick + 1:,}, {type(step.rule).__name__}.{hook}()",
        [each.reshape(shape) for each in arguments],
    )
    axes = Axis("nodes", system.nodes), hypothesis_axis(system.hypotheses)
    try:
        for run, rule in enumerate(rules):
            call.begin(step.tick + 1, (int(engine.noise.key), engine.noise.first_run + run, HOOKS.index(hook)))
            if matrix := matrices[run : run + 1]:
                call.matrix, call.layouts = matrix[0], engine.rule_layouts if is_fixed else {}
            result = getattr(rule, hook)(*[stack[run].copy() for stack in stacks], *matrix)
            results[run] = check_log_beliefs(result, shape[1:], origin, *axes)
            # Writing back what `super()` returned would round it, and the run would drift from a stock one.
            if (
                call.last
                and (stock := call.result_of(rule.stages, hook, tuple(stack[run] for stack in stacks))) is not None
            ):
                changed[run] = (results[run] != stock).any(axis=1)
    finally:
        RULE_CALL.reset(token)
    if batch.lanes == 1:
        return results.reshape(-1, batch.hypotheses), changed.reshape(-1)
    by_run = results.reshape(batch.runs, batch.agents, -1).transpose(2, 0, 1)
    return batch.to_cells(by_run).T, batch.to_cells(changed.reshape(batch.runs, -1))


def ask_about_one(step: "StagedStep", rule: Rule, log_belief: FloatArray, evidence: FloatArray) -> FloatArray | None:
    """Return a batched rule's log ψ for one agent, or None if it needs all rows, for its own arrays or its draws."""
    call = RuleCall(step.engine.system.hypotheses, step=step.tick + 1)
    if any(isinstance(value, np.ndarray | np.random.Generator) for value in vars(rule).values()):
        return None
    token = RULE_CALL.set(call)
    try:
        result = check_log_beliefs(rule.update(log_belief, evidence), log_belief.shape, "update()")
    except (ValueError, IndexError):
        return None
    finally:
        RULE_CALL.reset(token)
    return None if call._generator else np.asarray(result[0])


def _matrices(step: "StagedStep", joined: int) -> tuple[list[Sparse], bool]:
    """Return the matrix for each call, and whether it is the same at every step."""
    heard = step.heard()
    is_fixed = heard[0] is step.matrix
    if joined == 1:
        return heard, is_fixed
    known = step.engine.joined_matrices if is_fixed else {}
    if id(heard[0]) not in known:
        known[id(heard[0])] = sparse.block_diag(heard, format="csc")
    return [known[id(heard[0])]], is_fixed
