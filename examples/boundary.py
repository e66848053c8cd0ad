"""The boundary, the margins and the support vectors of a Gaussian SVM on two noisy moons.

python examples/boundary.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import make_moons

from skl_svm import SoftMarginSVC
from skl_svm.plots import BoundaryDisplay, MarginsDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

X, moon = make_moons(200, noise=0.22, random_state=3)
y = np.array(["upper moon", "lower moon"])[moon]
model = SoftMarginSVC(C=5).fit(X, y)

display = BoundaryDisplay.from_estimator(model, X, y)
display.ax_.set_title(f"SoftMarginSVC(C=5): {len(model.support_)} support vectors of {len(X)} rows")
display.ax_.set(xlabel="x₁", ylabel="x₂")
display.figure_.savefig(folder / "boundary.png")

MarginsDisplay.from_estimator(model, X, y).figure_.savefig(folder / "margins.png")
