"""Support vector machines for scikit-learn that are fast and prove their answers."""

from skl_svm import losses
from skl_svm.estimators.sgd import SGDHinge

__all__ = [
    "SGDHinge",
    "losses",
]
