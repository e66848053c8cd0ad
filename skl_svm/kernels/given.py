"""The former address of `empty_like`."""

from skl_svm.kernels.rows import empty_like

__all__ = ["empty_like"]
