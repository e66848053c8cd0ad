"""The tube of a regressor on a noisy wave: the wider it is, the fewer rows hold it up.

python examples/regression.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from skl_svm import SVR, NuSVR
from skl_svm.plots import TubeDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

rng = np.random.default_rng(4)
X = rng.uniform(0, 10, size=(60, 1))
y = np.sin(X[:, 0]) + 0.2 * X[:, 0] + rng.normal(scale=0.3, size=len(X))

models = {
    "SVR(epsilon=0.35) is given its tube": SVR(C=3, epsilon=0.35, sigma=2.5),
    "NuSVR(nu=0.5) finds one": NuSVR(C=3, nu=0.5, sigma=2.5),
}
figure, axes = plt.subplots(2, figsize=(8.4, 6.8), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    TubeDisplay.from_estimator(model.fit(X, y), X, y, show_slacks=True, ax=ax)
    ax.set(title=f"{name}: {len(model.support_)} support vectors of {len(X)} rows", xlabel="x")
    ax.label_outer()
figure.savefig(folder / "tube.png")
