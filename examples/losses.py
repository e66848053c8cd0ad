"""The hinge loss beside its relatives, and `SGDHinge` on its way down, on the breast cancer data.

python examples/losses.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from skl_svm import SGDHinge
from skl_svm.plots import LossCurveDisplay, LossesDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
LossesDisplay.from_functions(ax=left)

X, y = load_breast_cancer(return_X_y=True)
for average in (True, False):
    model = SGDHinge(max_iter=30, tol=None, average=average, random_state=0).fit(scale(X), y)
    LossCurveDisplay.from_estimator(model, name=f"average={average}", ax=right)
figure.savefig(folder / "losses.png")
