"""Two groups with different truths split their audience. Predict who ends where, then watch it happen."""

import mesa_sociallearn as sl

graph = sl.weak_graph(
    senders={"red": 3, "blue": 3},
    receivers={"near red": 2, "near blue": 2},
    links={("red", "near red"): 0.2, ("blue", "near red"): 0.2, ("red", "near blue"): 0.02, ("blue", "near blue"): 0.4},
    rng=0,
)
model = sl.SocialLearningModel(
    graph,
    sl.Gaussian(mean=[1, 2, 3, 4, 5], sd=2.0),
    hypotheses=["θ1", "θ2", "θ3", "θ4", "θ5"],
    truth={"red": "θ5", "blue": "θ3", "near red": "θ2", "near blue": "θ2"},
    rng=1,
)
prediction = model.predict()
model.run(300)

print(prediction.to_dataframe().assign(decision=model.decisions).to_string())
sl.viz.save(sl.viz.plot_overview(model), "two-audiences.png")
