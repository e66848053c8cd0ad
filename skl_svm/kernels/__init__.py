"""Kernels, and the algebra that makes valid kernels from valid kernels.

>>> from skl_svm.kernels import Gaussian, Linear, exp
>>> 2 * Gaussian(sigma=3) + exp(Linear()) * (1 + Linear()) ** 2
2 * Gaussian(sigma=3) + exp(Linear()) * (1 + Linear()) ** 2
"""

from skl_svm.kernels.algebra import (
    Function,
    Kernel,
    On,
    Power,
    Product,
    Scaled,
    Shifted,
    Sum,
)
from skl_svm.kernels.derived import AsGiven, Exp, Normalized, exp
from skl_svm.kernels.distances import ChiSquared, Gaussian, Laplacian, Matern
from skl_svm.kernels.mapped import Mapped
from skl_svm.kernels.mercer import MercerReport, check_mercer
from skl_svm.kernels.standard import Bilinear, Intersection, Linear, Polynomial, Spectrum, Tanimoto

__all__ = [
    "AsGiven",
    "Bilinear",
    "ChiSquared",
    "Exp",
    "Function",
    "Gaussian",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mapped",
    "Matern",
    "MercerReport",
    "Normalized",
    "On",
    "Polynomial",
    "Power",
    "Product",
    "Scaled",
    "Shifted",
    "Spectrum",
    "Sum",
    "Tanimoto",
    "check_mercer",
    "exp",
]

# Pickles name classes by module. This one is the address that stays when files move.
for _name in __all__:
    globals()[_name].__module__ = __name__
