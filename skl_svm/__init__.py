"""Support vector machines for scikit-learn that are fast and prove their answers."""

from skl_svm import inspection, kernels, losses
from skl_svm.estimators.features import KernelFeatures
from skl_svm.estimators.hard_margin import HardMarginSVC
from skl_svm.estimators.libsvm.nu_svc import NuSVC
from skl_svm.estimators.libsvm.nu_svr import NuSVR
from skl_svm.estimators.libsvm.one_class import OneClassSVM
from skl_svm.estimators.libsvm.svc import SVC
from skl_svm.estimators.libsvm.svdd import SVDD
from skl_svm.estimators.libsvm.svr import SVR
from skl_svm.estimators.search.classifier import SoftMarginSVCCV
from skl_svm.estimators.search.regressor import SVRCV
from skl_svm.estimators.sgd import SGDHinge
from skl_svm.estimators.soft_margin import SoftMarginSVC
from skl_svm.exceptions import NotSeparableError
from skl_svm.problems.certificate import Certificate
from skl_svm.verification import certify

__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "SVRCV",
    "Certificate",
    "HardMarginSVC",
    "KernelFeatures",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SGDHinge",
    "SoftMarginSVC",
    "SoftMarginSVCCV",
    "certify",
    "inspection",
    "kernels",
    "losses",
]

# Pickles name classes by module. This one is the address that stays when files move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
