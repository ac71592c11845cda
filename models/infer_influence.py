"""Which outlet has how much hold on its readers? Recover the weights from nothing but the readers' beliefs."""

import mesa_sociallearn as sl

graph = sl.weak_graph(
    senders={"daily": 3, "tabloid": 3, "blog": 2},
    receivers={"town": 1, "country": 1},
    links={("daily", "town"): 0.3, ("blog", "town"): 0.1, ("tabloid", "country"): 0.2, ("town", "country"): 0.3},
    rng=0,
)
# The outlets read the hypotheses differently. With the same Gaussians, three of them could not be told apart.
likelihood = {
    "daily": sl.Gaussian(mean=[0, 1, 2]),
    "tabloid": sl.Gaussian(mean=[1, 0, 1]),
    "blog": sl.Gaussian(mean=[2, 0.5, 0]),
    "town": sl.Gaussian(mean=[0, 1, 2]),
    "country": sl.Gaussian(mean=[0, 1, 2]),
}
model = sl.SocialLearningModel(
    graph, likelihood, truth=sl.Gaussian(mean=0), hypotheses=["calm", "unrest", "crisis"], collect_every=None, rng=1
)
model.run(2000)

estimate, true = sl.infer_influence(model), model.predict().weights()
print(estimate.to_dataframe().assign(true=true.to_numpy().ravel()).round(3))
sl.viz.save(sl.viz.plot_influence(estimate, true).figure, "influence.png")
print("Saved influence.png")
