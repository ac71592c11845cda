"""When will an audience between two sets of fans make up its mind? A forecast, and one run to hold against it."""

import mesa_sociallearn as sl

graph = sl.weak_graph(
    senders={"home fans": 3, "away fans": 3},
    receivers={"audience": 4},
    links={("home fans", "audience"): 0.1, ("away fans", "audience"): 0.1},
    rng=0,
)
model = sl.SocialLearningModel(
    graph,
    sl.Gaussian(mean=[-1, 0, 1], sd=3.0),
    hypotheses=["home wins", "draw", "away wins"],
    truth={"home fans": "home wins", "away fans": "away wins", "audience": "home wins"},
    rng=1,
)

forecast = model.forecast(range(201), agents=["audience"], reference="draw")
print(f"Probability of each decision for agent 9 ({forecast.method}):")
print(forecast.decision_probability.sel(agent=9, step=[1, 10, 50, 200]).to_pandas().round(3))
print(f"It holds its final decision with probability 0.99 from step {forecast.collapse_step.sel(agent=9):.0f}.")

model.run(200)
sl.viz.save(sl.viz.plot_forecast(forecast, agent=9, model=model).figure, "forecast.png")
print("Saved forecast.png")
