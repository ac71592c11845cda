"""A good NumPy version of each rule: hypotheses along the first axis, and probabilities where logs would cost more."""

import numpy as np

import mesa_sociallearn as sl

from .baselines import listeners, tuned_numpy


def versions(matrix, means, truth):
    """Yield each rule with a function that takes a number of steps of it."""
    pool, agents, size = listeners(matrix), matrix.shape[0], len(means)
    own = matrix.diagonal()
    transition = 0.9 * np.eye(size) + 0.1 / size
    slope, constant = means[:, None], -0.5 * means[:, None] ** 2

    def pooled(values):
        return np.ascontiguousarray((pool @ values.T).T)

    def stepping(step, start):
        def run(steps):
            rng, state = np.random.default_rng(0), np.full((size, agents), start)
            for _ in range(steps):
                state = step(state, lambda: slope * (truth + rng.standard_normal(agents)) + constant)

        return run

    def bayes(belief, evidence):
        posterior = belief * np.exp(evidence())
        return posterior / posterior.sum(axis=0)

    def hidden_markov(log_belief, evidence):
        return pooled(np.log(transition.T @ np.exp(log_belief - log_belief.max(axis=0))) + evidence())

    def partial(log_belief, evidence):
        log_psi = log_belief + evidence()
        top = log_psi[1:].max(axis=0)
        log_psi[1:] = top + np.log(np.exp(log_psi[1:] - top).mean(axis=0))
        return pooled(log_psi)

    def best(log_belief, evidence):
        log_psi = log_belief + evidence()
        log_psi -= log_psi.max(axis=0)
        is_best = log_psi == 0
        others = np.where(is_best, -np.inf, log_psi)
        top = others.max(axis=0)
        return pooled(np.where(is_best, 0, top + np.log(np.exp(others - top).sum(axis=0) / (size - 1))))

    def consensus(belief, evidence):
        return pooled(belief) + own * (bayes(belief, evidence) - belief)

    def degroot(steps):
        belief = np.full((agents, size), 1 / size)
        for _ in range(steps):
            belief = pool @ belief

    yield sl.Adaptive(0.1), lambda steps: tuned_numpy(matrix, means, truth, steps, keep=0.9, gain=0.1)
    yield sl.Linear(), stepping(lambda belief, evidence: pooled(bayes(belief, evidence)), 1 / size)
    yield sl.HiddenMarkov(transition), stepping(hidden_markov, 0.0)
    yield sl.PartialSharing(0), stepping(partial, 0.0)
    yield sl.PartialSharing("best"), stepping(best, 0.0)
    yield sl.Consensus(), stepping(consensus, 1 / size)
    yield sl.DeGroot(), degroot
