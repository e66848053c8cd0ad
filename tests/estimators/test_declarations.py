"""The constructors and docstrings that are written from an estimator's declarations."""

import dataclasses
import inspect
import pickle
import re
import subprocess
import sys

import pytest
from sklearn.base import clone

import skl_svm

POSITIONAL = {
    "SoftMarginSVC": ["C"],
    "SoftMarginSVCCV": ["Cs"],
    "SVRCV": ["Cs"],
    "KernelFeatures": ["kernel"],
    "LinearSVC": ["penalty", "loss"],
    "LinearSVCCV": ["Cs"],
    "LinearSVRCV": ["Cs"],
    "QuantileSVR": ["quantiles"],
}
NAMES = [*POSITIONAL, "HardMarginSVC", "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVDD"]
NAMES += ["LinearSVR", "AutoSVC", "AutoSVR", "OneClassSVMCV"]


class Inheriting(skl_svm.SVC):
    note: str = "no parameter"


class Narrowing(skl_svm.SVC):
    def __init__(self, strength=2.0):
        super().__init__(C=strength, kernel="linear")
        self.strength = strength


@pytest.mark.parametrize("name", NAMES)
def test_the_signature_the_docstring_and_the_attributes_agree(name):
    kind = getattr(skl_svm, name)
    parameters = inspect.signature(kind).parameters.values()
    section = kind.__doc__.partition("Parameters\n")[2].partition("Attributes\n")[0]
    documented = re.findall(r"^(\w+) : .*default=(.*)$", section, re.MULTILINE)
    assert [(each.name, each.default) for each in parameters] == [
        (name, eval(default)) for name, default in documented
    ]
    assert vars(kind()) == {each.name: each.default for each in parameters}
    positional = [each.name for each in parameters if each.kind != each.KEYWORD_ONLY]
    assert positional == POSITIONAL.get(name, [])


@pytest.mark.parametrize("name", NAMES)
def test_no_estimator_is_a_dataclass(name):
    """Dask would rebuild it from its fields, unfitted."""
    assert not dataclasses.is_dataclass(getattr(skl_svm, name))


@pytest.mark.parametrize(
    ("kind", "parameters"), [(Inheriting, skl_svm.SVC().get_params()), (Narrowing, {"strength": 2})]
)
def test_a_subclass_inherits_the_constructor_or_writes_its_own(kind, parameters):
    model = pickle.loads(pickle.dumps(clone(kind()).fit([[0], [1]], [0, 1])))
    assert model.get_params() == parameters
    assert model.predict([[0], [1]]).tolist() == [0, 1]


def test_constructors_need_no_docstrings():
    program = "import skl_svm; print(skl_svm.SoftMarginSVC(2, tol=0.1))"
    printed = subprocess.check_output([sys.executable, "-OO", "-c", program], text=True)
    assert printed.strip() == "SoftMarginSVC(C=2, tol=0.1)"
