"""The former address of `Basis`."""

from skl_svm.prepare.monomials import Basis

__all__ = ["Basis"]
