"""Two novelty detectors on the same rows: each leaves out at most a share ν of them.

python examples/novelty.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

from skl_svm import SVDD, OneClassSVM
from skl_svm.plots import NoveltyDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

X, _ = make_blobs([80, 40], centers=[[-2, -1.5], [2.5, 2]], cluster_std=[0.9, 0.7], random_state=1)

models = {
    "OneClassSVM(nu=0.1, sigma=2.5)": OneClassSVM(nu=0.1, sigma=2.5),
    'SVDD(nu=0.1, kernel="linear")': SVDD(nu=0.1, kernel="linear"),
}
figure, axes = plt.subplots(1, 2, figsize=(12.8, 4.2), layout="compressed")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    NoveltyDisplay.from_estimator(model.fit(X), X, ax=ax)
    ax.set(title=name, xlabel="x₁", ylabel="x₂", aspect="equal")
figure.savefig(folder / "novelty.png")
