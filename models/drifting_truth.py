"""The weather changes every 200 steps. Agents who forget follow it, and those who do not lag far behind."""

import matplotlib.pyplot as plt

import mesa_sociallearn as sl

town = sl.weak_graph(senders={"town": 10}, receivers={}, links={}, rng=0)
weather = sl.Schedule({1: "sun", 201: "rain", 401: "cloud"})
rules = {"log-linear": sl.LogLinear(), "adaptive": sl.Adaptive(delta=0.1, gain=1)}

figure, rows = plt.subplots(2, 2, figsize=(10, 5.4), sharex=True, layout="constrained")
for (name, rule), (strips, errors) in zip(rules.items(), rows, strict=True):
    likelihood = sl.Gaussian(mean=[0, 1, 2], sd=1.5)
    model = sl.SocialLearningModel(town, likelihood, weather, hypotheses=["sun", "cloud", "rain"], rule=rule, rng=0)
    ensemble = model.simulate(600, runs=2000, every=2, reduce=True, rng=0)
    print(f"{name}: wrong {ensemble.error_probability.mean():.1%} of the time")
    model.run(600)
    sl.viz.plot_decisions(model, ax=strips).set_ylabel(f"{name} agent")
    sl.viz.plot_error_probability(ensemble, [0], ax=errors, log=False).set_ylabel("error probability")
sl.viz.save(figure, "drifting-truth.png")
