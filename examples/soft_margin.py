"""The soft margin as a textbook draws it: w, both margins, and the slack that C pays for.

python examples/soft_margin.py [FOLDER]
"""

import sys
from pathlib import Path

from skl_svm import SoftMarginSVC
from skl_svm.plots import BoundaryDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

negative = [[1, 1], [2, 0.5], [0.5, 3], [3, 1.5], [1.5, 2.2], [5, 0.6], [2, 4], [6.2, 3.1]]
positive = [[6, 6], [4, 7], [7, 5], [3, 6], [5, 5.5], [7.5, 3.5], [5.3, 7.2], [3.4, 3.2]]
X, y = negative + positive, [-1] * len(negative) + [1] * len(positive)
model = SoftMarginSVC(C=0.5, kernel="linear").fit(X, y)

display = BoundaryDisplay.from_estimator(model, X, y, show_slacks=True, show_w=True)
display.ax_.set(title=f"C = 0.5: the margin 1/‖w‖ is {model.margin_:.2f}", xlabel="x₁", ylabel="x₂")
display.figure_.savefig(folder / "soft_margin.png")
