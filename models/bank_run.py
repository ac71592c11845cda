"""A run on a sound bank with 100,000 depositors: they withdraw once they fear for it, and others see the queue."""

import matplotlib.pyplot as plt
import numpy as np

import mesa_sociallearn as sl


class Depositor(sl.LearningAgent):
    withdrawn = sl.Column(False)

    @sl.batched
    def observe(self):
        return super().observe() + self.model.alarm * self.model.queue

    @sl.batched
    def step(self):
        self.withdrawn |= self.belief[..., 1] > 0.9


class Bank(sl.SocialLearningModel):
    """The bank is sound, but a queue looks like evidence that it is not. A rumour has scared 1% of the town."""

    def __init__(self, town, alarm, rng=None):
        self.alarm, self.queue = alarm, 0.0
        prior = np.where(np.arange(len(town))[:, None] < len(town) // 100, [0.0001, 0.9999], [0.5, 0.5])
        news, hypotheses = sl.Gaussian(mean=[0, 0.3]), ["sound", "failing"]
        super().__init__(town, news, "sound", hypotheses=hypotheses, prior=prior, agent_class=Depositor, rng=rng)
        self.datacollector.add_reporters(model_reporters={"queue": "queue"})

    def step(self):
        super().step()
        self.queue = self.column("withdrawn").mean()


town = sl.random_graph(100_000, degree=6, rng=0)
figure, (queues, fears) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for alarm in (10, 40, 60):
    bank = Bank(town, alarm, rng=1)
    bank.run(80)
    records = bank.datacollector.get_model_vars_dataframe()
    print(f"Alarm {alarm}: {records.queue[5]:.1%} have withdrawn by step 5, and {bank.queue:.1%} by step 80.")
    queues.plot(100 * records.queue, label=f"alarm {alarm}")
    fears.plot(records.mean_belief_failing)
queues.set(title="Depositors who have withdrawn", xlabel="step", ylabel="%")
fears.set(title="Mean belief that the bank is failing", xlabel="step", ylim=(-0.05, 1.05))
queues.legend(loc="upper left", frameon=False)
sl.viz.save(figure, "bank-run.png")
