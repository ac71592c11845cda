"""Agents discuss one hypothesis only. If it is false but near the truth, they come to believe it."""

import matplotlib.pyplot as plt

import mesa_sociallearn as sl

figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
for shared, ax in zip(["true", "near", "far"], panels, strict=True):
    model = sl.get_scenario("partial-sharing").build(shared=shared)
    chances = model.simulate(300, runs=5000, reduce=True, rng=0).decision_probability.mean(["step", "agent"])
    print(f"Sharing {shared!r}, the chance of each decision:", chances.to_series().round(3).to_dict())
    model.run(300)
    sl.viz.plot_beliefs(model, ax=ax).set_xlabel(f"step, sharing {shared!r}")
sl.viz.save(figure, "partial-sharing.png")
