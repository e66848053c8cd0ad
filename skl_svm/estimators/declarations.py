"""Constructors and docstrings, written from declarations so that each parameter is said once.

An estimator declares its parameters as a dataclass does its fields, and inherits those of its
bases. In its docstring, a line of bare names stands for the descriptions below.
"""

import inspect
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import Field, field, make_dataclass
from typing import Any, TypeVar, dataclass_transform

_TEXT = """
C : float
    The price of slack. Noisy data wants a smaller one.
loss : str
    "hinge" or "squared_hinge"; for a regressor "epsilon_insensitive" or
    "squared_epsilon_insensitive". A squared loss is smooth, feels outliers more, and has more
    support vectors.
penalty : {"l2", "l1"}
    ½‖w‖², or ‖w‖₁, which sets weights to exactly 0.
dual : "auto" or bool
    Has no effect: the fit chooses its method, and the optimum is the same.
multi_class : {"ovr", "crammer_singer"}
    A machine for each class, or one problem in which a row's loss is its largest hinge against
    any rival class. That one ignores `loss` and `penalty`.
fit_intercept : bool
    Whether the scores have an intercept.
intercept_scaling : float
    By default the intercept is free. Give a number for LIBLINEAR's problem, in which it is the
    penalised weight of one more column of this value.
epsilons : array-like of float
    By default 1/64, 1/16 and ¼ of y's spread: a standard deviation that outliers cannot widen.
nu : float
    At most this share of the weight is outside, and at least this share is support.
kernel : str, Kernel or callable
    "linear", "poly", "rbf" (also "gaussian"), "laplacian", "chi2", "cosine" or "precomputed"; an
    object from `skl_svm.kernels`; or ``kernel(X, Z)``, which returns the matrix of two blocks of
    rows. The namesakes of `sklearn.svm` also take "sigmoid". A kernel that is not valid, as that
    one seldom is, gives a stationary point and a warning.
degree : int
    The degree of "poly": (gamma x·z + coef0)^degree.
gamma : float, "scale" or "auto"
    1/σ²; 1/σ for "laplacian" and "chi2"; and the scale of "poly" and "sigmoid". "scale" is
    1/(n_features · X.var()), and "auto" is 1/n_features. Give it or `sigma`, not both.
coef0 : float
    The offset of "poly" and "sigmoid". Only the namesakes of `sklearn.svm` take a negative one.
shrinking : bool
    Has no effect: the solver shrinks where that pays, and the optimum is the same.
probability : bool
    Whether to offer `predict_proba`, at the price of five more fits on folds of the rows.
tol : float
    The largest KKT violation that counts as converged, as in LIBSVM. A regressor's is in units of
    y's spread. A detector's is in units of the mean weight, or less where its scores vary by less.
cache_size : float
    The most megabytes of kernel values to keep, in each process.
class_weight : dict or "balanced"
    A factor on the weights of each class's rows. "balanced" counts the sample weights.
verbose : bool
    Print how far the work has come.
max_iter : int
    The most iterations for each machine: SMO steps, sweeps, and CVXOPT or Newton iterations.
    For "joint" it counts rounds of the block solver. None and -1 set no limit.
decision_function_shape : {"ovr", "ovo"}
    Whether `decision_function` has a column per class or per pair.
break_ties : bool
    Whether the scores decide a tied vote. If not, the earliest of the tied classes wins.
random_state : int, RandomState or None
    Has no effect: nothing in the fit is random, not even the folds of `probability`.
sigma : float
    The width in exp(−‖x − z‖²/σ²). By default σ² is the sum of the column variances, under
    the sample weights. It may be a list, with a σ for each column. "laplacian" and "chi2"
    divide their distance by σ, which by default is the rows' mean distance from their mean.
multiclass : {"ovo", "ovr", "hierarchical", "joint"}
    How more than two classes are fitted: a machine per pair, per class or per fork of a tree,
    or one problem for all classes (Weston and Watkins). Two classes always get one machine.
hierarchy : nested pairs of labels
    The tree for "hierarchical", such as ``(("cat", "dog"), "car")``. Labels that y lacks are
    left out. By default the tree is learned from the classes' distances in feature space.
solver : {"auto", "cvxopt", "smo", "cd"}
    "cvxopt" is exact. It holds the whole Gram matrix, unless the kernel is linear and the
    columns are fewer than the rows. "smo" is fast, and stops at `tol`. So does "cd",
    coordinate descent with a Newton finish, which takes only linear kernels. "auto" is exact
    up to 256 rows, by "cvxopt" or "smo". It takes "cd" for a large linear machine, and else
    "smo".
max_time : float
    Seconds after which a fit ends with the best model so far, and a warning.
warm_start : bool
    Whether `fit` goes on from the last solution, as after a change of C or a stop at
    `max_time`. The optimum is the same either way. CVXOPT starts cold, and so does a fit
    whose classes or kind of kernel are new. Rows may have been added, deleted or moved.
sigmas : array-like of float
    Widths for "rbf", "laplacian" and "chi2", or scales for "poly". By default, unless `gamma` or
    `kernel_grid` is given, a kernel that has no width is tried at ¼ to 4 times the one that the
    rows give it. A default search follows its best score off the edge of its grid while it rises.
kernel_grid : dict or list of dicts
    Lists of values, as in GridSearchCV, for `kernel`, `sigma`, `gamma`, `degree`, `coef0` or a
    kernel object's parameters, such as ``{"kernel__gaussian__sigma": [1, 2]}``.
metric : {"diagonal", "full"}
    Learn a factor for each column, or a whole matrix, from the gradients of the best candidate,
    and search again under it for as long as that gains. Each fold learns its own. If any round
    gained, `kernel_` is a `Mapped` kernel, under the mean of the folds' metrics.
cv : int, splitter or iterable of splits
    By default five folds, not shuffled, or fewer if the rows are too few. Classes are stratified.
scoring : str or callable
    One metric's name or ``scorer(model, X, y)``. By default it is accuracy or R², as `score` is.
n_jobs : int
    The number of joblib workers. By default one process does the work, on all its threads.
X : array-like or sparse matrix of shape (n_samples, n_features)
    With ``kernel="precomputed"``, the kernel between these rows and the training rows. Or any
    sequence of objects that the kernel takes. A Dask array stays on its cluster.
sample_weight : array-like of shape (n_samples,)
    An integer weight is the same as repeating the row, and 0 as leaving it out.
diagonal : array-like of shape (n_samples,)
    Each new row's k(x, x). Only a precomputed kernel whose diagonal varies needs it.
sigma_ : float or None
    The width that was used, if the kernel has one `sigma` or `sigmas` was given.
best_params_ : dict
    The best candidate, as parameters of the single estimator.
best_score_ : float
    Its mean score on the held-out rows.
best_index_ : int
    Its position in `cv_results_`.
cv_results_ : dict of arrays
    A row for each candidate that was tried, with the columns of GridSearchCV's. Where the whole
    grid is the default one, `is_dropped` marks those that fell behind and lack some splits.
n_splits_ : int
classes_ : ndarray of shape (n_classes,)
class_weight_ : ndarray of shape (n_classes,)
kernel_ : Kernel or "precomputed"
    The kernel that was used, with its widths.
support_ : ndarray of shape (n_support_vectors,)
    The positions in X of the rows whose coefficient is not 0, class by class.
support_vectors_ : ndarray or sparse matrix
    Those rows, with 0 or None in columns that the kernel does not read. It is empty for a
    precomputed kernel.
n_support_ : ndarray of shape (n_classes,), or (1,) without classes
dual_coef_ : ndarray or sparse array of shape (n_machines, n_support_vectors)
    Each machine's αy. It is sparse for one-vs-one on more than ten classes. The machines'
    scores are ``dual_coef_ @ kernel_(support_vectors_, X) + intercept_[:, None]``.
    For "joint", a machine is one class's score z.
intercept_ : ndarray of shape (n_machines,)
coef_ : ndarray of shape (n_machines, n_features)
    Each machine's w. Only a linear kernel has it.
coding_ : ndarray of shape (n_machines, n_classes)
    The label ±1 of each class in each machine, or 0 where it takes no part.
margin_ : float, or ndarray of shape (n_machines,) for more than two classes
    1/‖w‖. For "joint" it is a matrix, of 1/‖wₚ − w_q‖ between each two classes.
hierarchy_ : nested pairs of labels
    The tree that was used. Only "hierarchical" has it.
certificate_ : Certificate
    The proof of how near the optimum the fit is.
n_iter_ : ndarray of shape (n_machines,), or int without classes
    "joint" is one problem, so it has one entry here and in ``certificate_.machines``.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features_in_,)
fit_status_ : int
    0 if the fit reached `tol`, and else 1.
solver_ : str
    The solver that was used.
shape_fit_ : tuple of int
    The shape of X.
multiclass_ : str
    The scheme that was used.
probA_, probB_ : ndarray of shape (n_pairs,)
    A pair's earlier class has the probability 1/(1 + exp(Af + B)), where f is positive for
    that class, as in LIBSVM. They are empty unless ``probability=True``.
"""
_ENTRIES = {re.split("[ ,]", entry)[0]: entry for entry in re.split(r"\n(?=\S)", _TEXT.strip())}
_FIELDS: dict[type, dict[str, Any]] = {}
"""The parameters that each class declares itself."""

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def declared(cls: Class) -> Class:
    """Write a class's constructor, and complete its docstring and those of its own methods."""
    types = {name: kind for name, kind in inspect.get_annotations(cls).items() if name[0] != "_"}
    _FIELDS[cls] = {name: (name, kind, vars(cls)[name]) for name, kind in types.items()}
    for name, _, value in _FIELDS[cls].values():
        setattr(cls, name, value.default if isinstance(value, Field) else value)
    fields = ChainMap(*(_FIELDS.get(base, {}) for base in cls.__mro__))
    cls.__doc__ = _described(cls.__doc__, {name: getattr(cls, name) for name in fields})
    cls.__init__ = _constructor(cls, fields)  # type: ignore[misc]
    for member in vars(cls).values():
        method = getattr(member, "fn", member)  # `available_if` keeps its method there.
        if inspect.isfunction(method) and method.__doc__:
            _describe_method(method)
    return cls


def _constructor(cls: type, fields: Mapping[str, Any]) -> Any:
    """Return a dataclass's `__init__`, with the parameters in the order of the docstring.

    The estimator is no dataclass itself: Dask would rebuild it from its fields, unfitted.
    """
    described = [name for name in re.findall(r"(\w+) : ", cls.__doc__ or "") if name in fields]
    in_order = [fields[name] for name in dict.fromkeys([*described, *fields])]
    stand_in = make_dataclass(cls.__name__, in_order, kw_only=True, eq=False, repr=False)
    return vars(stand_in)["__init__"]


def _describe_method(method: Any) -> None:
    """A docstring that has "Returns" but no "Parameters" gets those of the signature."""
    _, *parameters = inspect.signature(method).parameters.values()
    text = inspect.cleandoc(method.__doc__)
    if "Parameters\n" not in text:
        names = ", ".join(each.name for each in parameters)
        text = text.replace("Returns\n", f"Parameters\n----------\n{names}\n\nReturns\n")
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    method.__doc__ = _described(text, defaults)


def _described(docstring: str | None, defaults: dict[str, Any]) -> str:
    def entry(name: str) -> str:
        heading, newline, text = _ENTRIES[name].partition("\n")
        default = f", default={defaults[name]!r}" if name in defaults else ""
        return heading + default + newline + text

    def expanded(line: str) -> str:
        names = line.rstrip(",").split(", ")
        return "\n".join(map(entry, names)) if _ENTRIES.keys() >= set(names) else line

    return "\n".join(map(expanded, inspect.cleandoc(docstring or "").splitlines()))
