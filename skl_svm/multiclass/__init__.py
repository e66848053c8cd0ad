"""From classes to machines, and from the machines' scores back to a class."""

from skl_svm.multiclass.hierarchical import Hierarchical
from skl_svm.multiclass.joint import Joint
from skl_svm.multiclass.one_vs_one import OneVsOne
from skl_svm.multiclass.one_vs_rest import OneVsRest
from skl_svm.multiclass.scheme import Scheme

SCHEMES: dict[str, type[Scheme]] = {
    "ovo": OneVsOne,
    "ovr": OneVsRest,
    "hierarchical": Hierarchical,
    "joint": Joint,
}
