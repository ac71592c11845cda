"""Beliefs that drive an action: depositors withdraw once they fear for their bank, and others see the queue."""

import networkx as nx

import mesa_sociallearn as sl


class Depositor(sl.LearningAgent):
    withdrawn = False

    def observe(self):
        return super().observe() + self.model.alarm * self.model.queue

    def step(self):
        self.withdrawn |= bool(self.belief[1] > 0.9)


class Bank(sl.SocialLearningModel):
    """The bank is sound, but a queue looks like evidence that it is not."""

    def __init__(self, alarm, rng=None):
        self.alarm, self.queue = alarm, 0.0
        town = nx.connected_watts_strogatz_graph(200, 4, 0.1, seed=0)
        likelihood = sl.Gaussian(mean=[0, 1], sd=1.0)
        prior = dict.fromkeys(range(10), (0.01, 0.99))
        super().__init__(
            town, likelihood, "sound", hypotheses=["sound", "failing"], prior=prior, agent_class=Depositor, rng=rng
        )
        self.datacollector.add_reporters(model_reporters={"queue": "queue"})

    def step(self):
        super().step()
        self.queue = sum(agent.withdrawn for agent in self.agents) / len(self.agents)


for alarm in (0, 5, 20):
    bank = Bank(alarm, rng=1)
    bank.run(50)
    queue = bank.datacollector.get_model_vars_dataframe()["queue"]
    print(f"Alarm {alarm:2}: {queue[5]:.0%} have withdrawn by step 5, and {queue[50]:.0%} by step 50.")
