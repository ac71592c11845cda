"""Beliefs set the fields of spins: voters learn that a reform is good, but peer pressure holds their votes back."""

import matplotlib.pyplot as plt

import mesa_sociallearn as sl


class Voter(sl.SpinAgent):
    conviction = sl.Column(0.0)

    @property
    @sl.batched
    def local_field(self):
        return super().local_field + self.conviction


class Electorate(sl.SocialLearningModel):
    """Everyone starts by voting against. Each voter's belief then pulls on their vote, and so do their friends."""

    def __init__(self, friends, pressure, rng=None):
        news = sl.Gaussian(mean=[-0.05, 0.05])
        super().__init__(friends, news, "good", hypotheses=["bad", "good"], prior=[0.8, 0.2], rng=rng)
        self.votes = sl.SpinModel(sl.IsingDistribution(friends, pressure), Voter, rng=self.rng, spins=-1)

    def step(self):
        super().step()
        self.votes.column("conviction")[:] = 0.5 * (2 * self.beliefs[:, 1] - 1)
        self.votes.step()


friends = sl.random_graph(5000, degree=6, rng=0)
figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for pressure in (0.1, 0.25, 0.4):
    electorate = Electorate(friends, pressure, rng=0)
    electorate.run(1000)
    in_favour = (1 + electorate.votes.datacollector.get_model_vars_dataframe().magnetisation) / 2
    print(f"Peer pressure {pressure}: {in_favour.iloc[-1]:.0%} vote for the reform in the end.")
    ax.plot(in_favour, linewidth=1, label=f"votes, at peer pressure {pressure}")
belief = electorate.datacollector.get_model_vars_dataframe().mean_belief_good
ax.plot(belief, color="black", linestyle="--", label="mean belief that it is good")
ax.set(title="Votes for a good reform", xlabel="step", ylabel="share", ylim=(0, 1))
ax.legend(frameon=False, loc="upper left")
sl.viz.save(figure, "voters.png")
