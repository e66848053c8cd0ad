"""A search over C and sigma on the wines, and its heat map.

python examples/tuning.py [FOLDER]
"""

import sys
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SoftMarginSVCCV
from skl_svm.plots import SearchDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

X, y = load_wine(return_X_y=True)
model = make_pipeline(StandardScaler(), SoftMarginSVCCV()).fit(X, y)

display = SearchDisplay.from_estimator(model)
display.ax_.set_title(f"SoftMarginSVCCV chose C={model[-1].C_:.3g}, sigma={model[-1].sigma_:.3g}")
display.figure_.savefig(folder / "search.png")
