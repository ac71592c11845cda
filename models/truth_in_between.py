"""One sender backs A and the other B. Log-linear listeners settle on a draw, and linear ones hedge their bets."""

import numpy as np

import mesa_sociallearn as sl

for weight in (0.1, 0.4, 0.6, 0.9):
    model = sl.get_scenario("truth-in-between").build(weight=weight)
    predicted = model.predict().winner[-1]
    model.run(300)

    linear = sl.get_scenario("truth-in-between").build(weight=weight, rule="linear")
    ends = linear.simulate(300, runs=200, rng=0).log_belief.isel(step=-1, agent=-1)
    shares = ", ".join(f"{label} {share:.2f}" for label, share in np.exp(ends).mean("run").to_series().items())
    print(f"Weight {weight}: predicted {predicted}, decided {model.decisions[-1]}; linear beliefs: {shares}")
