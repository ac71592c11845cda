"""How many accounts must a campaign take over? They see true data, but read it as strong evidence for a rumour."""

import networkx as nx

import mesa_sociallearn as sl

# In this generator an edge points to the account that is followed, and influence runs the other way.
followers = nx.DiGraph(nx.scale_free_graph(50_000, seed=0)).reverse()
ranking = sl.network_limit(followers).to_dataframe()["share"].sort_values(ascending=False).index

for accounts in (0, 1, 3, 10, 100):
    model = sl.SocialLearningModel(
        followers,
        sl.Gaussian(mean=[0, 1], sd=2.0),
        truth="fact",
        hypotheses=["fact", "rumour"],
        forged=dict.fromkeys(ranking[:accounts], sl.Gaussian(mean=[4, 0], sd=2.0)),
        collect_every=None,
        rng=0,
    )
    predicted = model.predict().winner.count("rumour")
    model.run(1000)
    print(f"The {accounts:3} most influential: {model.decisions.count('rumour'):6,} believe it; {predicted:6,} will.")
