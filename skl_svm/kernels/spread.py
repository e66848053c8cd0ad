"""The former address of the spreads."""

from skl_svm.kernels.distances import spread, variance_of_entries

__all__ = ["spread", "variance_of_entries"]
