"""The rules' equations as written, in 60-digit decimals that never underflow, and small models to try them on."""

from decimal import Context, Decimal, localcontext

import numpy as np

import mesa_sociallearn as sl

MEANS = np.array([0.0, 0.6, 1.5])
TRANSITION = np.array([[0.8, 0.2, 0.0], [0.1, 0.7, 0.2], [0.0, 0.4, 0.6]])
RULES = [
    sl.LogLinear(),
    sl.Linear(),
    sl.Adaptive(0.2),
    sl.Adaptive(1.0, gain=2.0),
    sl.HiddenMarkov(TRANSITION, gain=1.5),
    sl.PartialSharing(1),
    sl.PartialSharing("best", self_aware=True),
    sl.Consensus(),
    sl.DeGroot(),
]
exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


def weak_matrix(agents=6, seed=0):
    """Agents 0 and 1 send, agent 2 sends alone, and the rest receive."""
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(0.2, 1, (agents, agents)) * (rng.random((agents, agents)) < 4 / agents) + np.eye(agents)
    matrix[:, :3] = 0
    matrix[:2, :2], matrix[2, 2], matrix[0, 3], matrix[2, -1] = [[0.7, 0.4], [0.3, 0.6]], 1, 0.5, 0.5
    return matrix / matrix.sum(axis=0)


def small_model(agents=6, **options):
    if "observations" not in options:
        options.setdefault("truth", 1)
    return sl.SocialLearningModel(weak_matrix(agents), **({"likelihood": sl.Gaussian(MEANS), "rng": 7} | options))


def gaussian_evidence(observations):
    return -0.5 * (observations[..., None] - MEANS) ** 2


def _normalised(values):
    return values / values.sum(axis=1, keepdims=True)


def _partial(rule, psi):
    told = np.empty_like(psi)
    for agent, belief in enumerate(psi):
        kept = int(np.argmax(belief)) if rule.shared == "best" else rule.shared
        told[agent] = np.delete(belief, kept).sum() / (len(belief) - 1)
        told[agent, kept] = belief[kept]
    return told


def _step(rule, matrix, belief, likelihood, stubborn):
    if isinstance(rule, sl.Adaptive):
        kept = belief ** (1 - Decimal(rule.delta)) if rule.delta < 1 else 1
        psi = _normalised(kept * likelihood ** Decimal(rule.gain))
    elif isinstance(rule, sl.HiddenMarkov):
        psi = _normalised((belief @ exact(rule.transition)) * likelihood ** Decimal(rule.gain))
    else:
        psi = belief if isinstance(rule, sl.DeGroot) else _normalised(belief * likelihood)
    psi = np.where(np.isin(np.arange(len(psi)), stubborn)[:, None], belief, psi)
    told = _partial(rule, psi) if isinstance(rule, sl.PartialSharing) else psi
    told = belief if isinstance(rule, sl.Consensus) else told
    own = psi if isinstance(rule, sl.Consensus) or getattr(rule, "self_aware", False) else told
    result = np.empty_like(belief)
    for k in range(len(matrix)):
        heard = [(own[k] if source == k else told[source], a) for source, a in enumerate(matrix[:, k]) if a]
        if isinstance(rule, sl.Linear | sl.Consensus | sl.DeGroot):
            result[k] = sum(values * a for values, a in heard)
        else:
            result[k] = np.prod([values**a for values, a in heard], axis=0)
    return _normalised(result)


def literal_run(rule, matrices, prior, log_likelihoods, stubborn=()):
    """Return log-beliefs after one step for each row of ``log_likelihoods``; one matrix may stand for all steps."""
    steps, agents, hypotheses = log_likelihoods.shape
    with localcontext(Context(prec=60, Emin=-(10**9))):
        start = belief = exact(np.broadcast_to(prior, (agents, hypotheses)))
        for matrix, evidence in zip(np.broadcast_to(matrices, (steps, agents, agents)), log_likelihoods, strict=True):
            likelihood = np.vectorize(Decimal.exp)(exact(evidence))
            belief = _step(rule, exact(matrix), belief, likelihood, list(stubborn))
            belief[list(stubborn)] = start[list(stubborn)]
        return np.vectorize(lambda value: float(value.ln()))(belief)
