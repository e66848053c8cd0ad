"""The model files of LIBSVM and LIBLINEAR, by which SVMs reach C, Java, Weka and small devices."""

import os
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.linear import LinearMachine
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.sgd import SGDHinge
from skl_svm.io import liblinear, libsvm
from skl_svm.io.text import ModelFile

__all__ = ["dump_libsvm", "load_libsvm"]


@default_errstate
def load_libsvm(file: str | os.PathLike[str], *, n_features: int | None = None) -> Any:
    """Read a model file of LIBSVM or of LIBLINEAR.

    Parameters
    ----------
    file : path
    n_features : int, default=None
        The width of your rows. A file does not tell of last columns that were all 0, so by default
        it is the last column that the file names. For a precomputed kernel it is the number of
        training rows.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        It predicts as the program does. A file holds no C, ν or ε, and no certificate.
    """
    if n_features is not None:
        check_positive("n_features", n_features, whole=True)
    text = ModelFile(Path(file).read_bytes())
    return (liblinear if "solver_type" in text.header else libsvm).read(text, n_features)


@default_errstate
def dump_libsvm(model: Any, file: str | os.PathLike[str]) -> None:
    """Write a kernel machine as LIBSVM's model file, or a linear model as LIBLINEAR's.

    Every digit is written. What the format cannot hold is an error, and then no file is touched.

    Parameters
    ----------
    model : fitted estimator of this package
    file : path

    Examples
    --------
    >>> import tempfile
    >>> from skl_svm import SVC
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dump_libsvm(SVC().fit([[0], [2]], [5, 7]), f"{folder}/model")
    ...     load_libsvm(f"{folder}/model").predict([[0.9], [1.1]])
    array([5, 7])
    """
    if not isinstance(model, KernelMachine | LinearMachine | SGDHinge):
        raise ValueError(
            f"These files hold one SVM of skl_svm, not {type(model).__name__}. Give the last step "
            "of a Pipeline or a search's best_estimator_, and scale the rows where it is used."
        )
    check_is_fitted(model)
    lines = (libsvm if isinstance(model, KernelMachine) else liblinear).written(model)
    Path(file).write_bytes("".join(f"{line}\n" for line in lines).encode())
