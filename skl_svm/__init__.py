"""Support vector machines for scikit-learn that are fast and prove their answers."""

from skl_svm import inspection, io, kernels, losses
from skl_svm.compression import compress
from skl_svm.estimators.alarms import OneClassSVMCV
from skl_svm.estimators.auto.encoder import TableEncoder
from skl_svm.estimators.auto.estimators import AutoSVC, AutoSVR
from skl_svm.estimators.base import register_onnx
from skl_svm.estimators.classifiers import HardMarginSVC, SoftMarginSVC
from skl_svm.estimators.detectors import SVDD, OneClassSVM
from skl_svm.estimators.features import KernelFeatures
from skl_svm.estimators.linear import LinearSVC, LinearSVR, l1_min_c
from skl_svm.estimators.regressors import SVR, NuSVR, QuantileSVR
from skl_svm.estimators.search.estimators import SVRCV, LinearSVCCV, LinearSVRCV, SoftMarginSVCCV
from skl_svm.estimators.sgd import SGDHinge
from skl_svm.estimators.svc import SVC, NuSVC
from skl_svm.exceptions import NotSeparableError
from skl_svm.problems.certificate import Certificate
from skl_svm.verification import certify

__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "SVRCV",
    "AutoSVC",
    "AutoSVR",
    "Certificate",
    "HardMarginSVC",
    "KernelFeatures",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LinearSVRCV",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "OneClassSVMCV",
    "QuantileSVR",
    "SGDHinge",
    "SoftMarginSVC",
    "SoftMarginSVCCV",
    "TableEncoder",
    "certify",
    "compress",
    "inspection",
    "io",
    "kernels",
    "l1_min_c",
    "losses",
    "register_onnx",
]

# Pickles name classes by module. This one is the address that stays when files move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
