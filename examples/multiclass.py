"""The four multiclass schemes on the irises, and the tree that is learned for the digits.

python examples/multiclass.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits, load_iris

from skl_svm import SoftMarginSVC
from skl_svm.plots import BoundaryDisplay, HierarchyDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

iris = load_iris()
X, y = iris.data[:, 1:3], iris.target_names[iris.target]
figure, axes = plt.subplots(2, 2, figsize=(9, 6.6), sharex=True, sharey=True, layout="constrained")
for ax, scheme in zip(axes.flat, ["ovo", "ovr", "hierarchical", "joint"], strict=True):
    model = SoftMarginSVC(C=10, multiclass=scheme).fit(X, y)
    display = BoundaryDisplay.from_estimator(model, X, y, ax=ax)
    ax.set(title=scheme, xlabel=iris.feature_names[1], ylabel=iris.feature_names[2])
    ax.label_outer()
    display.legend_.set_visible(scheme == "ovr")
figure.savefig(folder / "schemes.png")

X, y = load_digits(return_X_y=True)
model = SoftMarginSVC(C=10, multiclass="hierarchical").fit(X[:250], y[:250])
HierarchyDisplay.from_estimator(model).figure_.savefig(folder / "hierarchy.png")
