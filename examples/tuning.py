"""A search over C and sigma on the wines, and its heat map.

python examples/tuning.py [FOLDER]
"""

import sys
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SoftMarginSVC
from skl_svm.plots import SearchDisplay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

X, y = load_wine(return_X_y=True)
grid = {"C": [0.25, 1, 4, 16], "sigma": [1, 2, 4, 8, 16]}
model = make_pipeline(StandardScaler(), GridSearchCV(SoftMarginSVC(), grid, cv=3)).fit(X, y)

SearchDisplay.from_estimator(model).figure_.savefig(folder / "search.png")
