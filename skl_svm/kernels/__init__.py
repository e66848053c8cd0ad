"""Kernels, and the algebra that makes valid kernels from valid kernels.

>>> from skl_svm.kernels import Gaussian, Linear, exp
>>> 2 * Gaussian(sigma=3) + exp(Linear()) * (1 + Linear()) ** 2
2 * Gaussian(sigma=3) + exp(Linear()) * (1 + Linear()) ** 2
"""

from skl_svm.kernels.algebra import Exp, Power, Product, Scaled, Shifted, Sum, exp
from skl_svm.kernels.base import Function, Kernel
from skl_svm.kernels.mercer import MercerReport, check_mercer
from skl_svm.kernels.standard import Bilinear, Gaussian, Linear, Polynomial

__all__ = [
    "Bilinear",
    "Exp",
    "Function",
    "Gaussian",
    "Kernel",
    "Linear",
    "MercerReport",
    "Polynomial",
    "Power",
    "Product",
    "Scaled",
    "Shifted",
    "Sum",
    "check_mercer",
    "exp",
]

# Pickles name classes by module. This one is the address that stays when files move.
for _name in __all__:
    globals()[_name].__module__ = __name__
