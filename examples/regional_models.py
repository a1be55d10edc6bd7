"""Regional classifiers in one indexed block, sharing their curvature W.

A crop thrives in a band of temperature and rainfall. The band has one shape everywhere, but its centre
differs with the region's soil. One region has few field trials, and borrows the shape from the others.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyomo.environ as pyo

import pyomo_svm as svm

#: Each region's best temperature (°C) and weekly rainfall (mm), and its number of trials.
REGIONS = {"coast": ((18, 22), 200), "plain": ((22, 18), 150), "hills": ((15, 17), 14)}
rng = np.random.default_rng(1)


def trials(region: str, count: int) -> tuple[pd.DataFrame, np.ndarray]:
    offset = rng.uniform(-7, 7, (count, 2))
    stress = (offset**2).sum(axis=1) - 1.1 * offset.prod(axis=1) + rng.normal(0, 2, count)
    X = pd.DataFrame(REGIONS[region][0] + offset, columns=["temperature", "rainfall"])
    return X, np.where(stress < 22, "thrives", "fails")


data = {region: trials(region, count) for region, (_, count) in REGIONS.items()}

m = pyo.ConcreteModel()
m.regions = pyo.Set(initialize=list(REGIONS))
m.clf = svm.SQSSVM(m.regions, X=lambda m, r: data[r][0], y=lambda m, r: data[r][1], mu=100.0)
m.objective = pyo.Objective(expr=sum(m.clf[r].cost for r in m.regions))
svm.solve(m)
fits = {"alone": {r: m.clf[r].solution().classifier for r in m.regions}}

m.W = pyo.Var(m.clf["coast"].pairs)
m.shared = pyo.Constraint(m.regions, m.W.index_set(), rule=lambda m, r, j, k: m.clf[r].W[j, k] == m.W[j, k])
svm.solve(m)
fits["shared W"] = {r: m.clf[r].solution().classifier for r in m.regions}

table = pd.DataFrame({"trials": {region: len(y) for region, (_, y) in data.items()}})
figure, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
for ax, (region, (X, y)) in zip(axes, data.items(), strict=True):
    X_new, y_new = trials(region, 5000)
    grid = np.meshgrid(*np.linspace(X_new.min(), X_new.max()).T)
    for label, marker in ("thrives", "C2o"), ("fails", "C7x"):
        ax.plot(*X[y == label].T.values, marker, markersize=4, label=label)
    for (name, classifiers), colour in zip(fits.items(), ("C1", "C0"), strict=True):
        table.loc[region, name] = (classifiers[region].predict(X_new) == y_new).mean()
        scores = classifiers[region].decision_function(np.dstack(grid).reshape(-1, 2))
        ax.contour(*grid, scores.reshape(grid[0].shape), [0], colors=colour)
        ax.plot([], [], colour, label=name)
    ax.set(title=f"{region}: {len(y)} trials", xlabel="temperature (°C)", ylabel="rainfall (mm a week)")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
figure.savefig("regional_models.png", dpi=120)

print("Accuracy on 5,000 new fields a region:", table.round(3), sep="\n")
print("Wrote regional_models.png")
