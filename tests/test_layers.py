"""Imports point one way, and the heavy or GPL ones wait until they are needed."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skl_svm

LAYERS = [
    "_runtime",
    "exceptions",
    "kernels",
    "tiling",
    "gram",
    "prepare",
    "cluster",
    "lowrank",
    "losses",
    "sgd",
    "problems",
    "solvers",
    "model",
    "fitting",
    "onnx",
    "estimators",
    "inspection",
    "verification",
    "compression",
    "io",
    "plots",
    "precompile",
]
PACKAGE = Path(skl_svm.__file__).parent
MODULES = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_down():
    for path in MODULES:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        used = {name[1] for name in imported_names(path) if name[0] == "skl_svm"}
        assert used <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_no_imports_form_a_circle():
    def module_of(name):
        paths = (PACKAGE.parent.joinpath(*name[:end]) for end in (len(name), -1))
        files = (file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py"))
        return next(filter(Path.exists, files))

    imports = {
        path: {module_of(name) for name in imported_names(path) if name[0] == "skl_svm"}
        for path in MODULES
    }
    assert len([*TopologicalSorter(imports).static_order()]) == len(MODULES)


def test_only_the_public_scikit_learn_is_used():
    for path in MODULES:
        for name in imported_names(path):
            assert name[0] != "sklearn" or not any(part[0] == "_" for part in name), path


def test_one_module_imports_cvxopt():
    users = [path.name for path in MODULES if any(n[0] == "cvxopt" for n in imported_names(path))]
    assert users == ["interior_point.py"]


@pytest.mark.parametrize("parameters", ["", "kernel='linear'"])
@pytest.mark.parametrize("rows", ["X", "sparse.hstack([X, sparse.eye_array(150, 30)], 'csr')"])
def test_a_small_fit_loads_no_compiler(parameters, rows):
    program = f"""
import sys, skl_svm
assert not {{"numba", "cvxopt", "dask", "matplotlib", "onnx"}} & set(sys.modules)
from sklearn.datasets import load_iris
from scipy import sparse
X, y = load_iris(return_X_y=True)
X = {rows}
model = skl_svm.SoftMarginSVC({parameters}).fit(X, y)
assert model.solver_ == "cvxopt" and model.score(X, y) > 0.95
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=PACKAGE.parent)
