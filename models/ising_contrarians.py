"""A custom spin agent: contrarians do the opposite of what a stock agent would, and hold back a cooling crowd."""

import matplotlib.pyplot as plt

import mesa_sociallearn as sl


class Contrarian(sl.SpinAgent):
    def update(self):
        return -super().update()


class Cooling(sl.SpinModel):
    def step(self):
        self.temperature *= 0.99
        super().step()


graph = sl.random_graph(200, degree=5, rng=0)
distribution = sl.IsingDistribution(graph, coupling=0.5, temperature=5)
model = Cooling(distribution, agent_class=dict.fromkeys(range(20), Contrarian), rng=0)
model.run(250)

spins = model.datacollector.to_xarray(last=20).spin
print(f"Mean spin at temperature {model.temperature:.2f}:")
print(f"  contrarians {spins[:, :20].mean():+.2f}, the others {spins[:, 20:].mean():+.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
sl.viz.plot_spins(model, ax=left)
sl.viz.plot_spin_traces(model, ax=right)
sl.viz.save(figure, "ising-contrarians.png")
