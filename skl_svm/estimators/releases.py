"""The names in `callbacks` that differ between the releases of scikit-learn."""

from skl_svm.estimators.callbacks import Observable, observed

__all__ = ["Observable", "observed"]
