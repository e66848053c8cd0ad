"""Labels come back in the type that they were given in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skl_svm import HardMarginSVC, SGDHinge, SoftMarginSVC, SoftMarginSVCCV

CODES = np.arange(12) % 3
X = 10 * np.eye(3)[CODES] + np.random.default_rng(0).normal(size=(12, 3))
IDS = 2**60 + CODES
MODELS = [
    SoftMarginSVC(),
    HardMarginSVC(),
    SoftMarginSVCCV([1], sigmas=[10], cv=2),
    SGDHinge(alpha=0.1, random_state=0),
]
LABELS = {
    "Int64": (pd.Series(IDS, dtype="Int64"), IDS),
    "UInt64": (pd.Series(np.uint64(2**63 - 1) + CODES.astype("u8"), dtype="UInt64"), None),
    "Int8": (pd.array(CODES, dtype="Int8"), CODES.astype(np.int8)),
    "boolean": (pd.Series(CODES > 0, dtype="boolean"), CODES > 0),
    "categorical": (pd.Series(IDS, dtype="category"), IDS),
    "categorical Int64": (pd.Series(IDS, dtype="Int64").astype("category"), IDS),
    "object": (pd.Series(IDS, dtype=object), IDS),
    "frame": (pd.DataFrame({"id": IDS}, dtype="Int64"), IDS),
    "polars": (pl.Series(IDS), IDS),
    "string": (pd.Series(CODES, dtype="string"), CODES.astype(str).astype(object)),
    "StringDType": (CODES.astype("T"), CODES.astype(str).astype(object)),
}


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("kind", LABELS)
def test_labels_keep_their_type(model, kind):
    y, expected = LABELS[kind]
    expected = y.to_numpy("u8") if expected is None else expected
    assert_array_equal(clone(model).fit(X, y).predict(X), expected, strict=True)


def test_arrow_backed_labels():
    pytest.importorskip("pyarrow")
    y = pd.Series(IDS, dtype="int64[pyarrow]")
    assert_array_equal(SoftMarginSVC().fit(X, y).predict(X), IDS, strict=True)


def test_streamed_labels_keep_their_type():
    y = pd.Series(IDS, dtype="Int64")
    model = SGDHinge(random_state=0).partial_fit(X, y, classes=y.unique())
    assert_array_equal(model.classes_, np.unique(IDS), strict=True)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string", "category"])
def test_a_missing_label_is_named(dtype):
    y = pd.Series([1, 0, None] * 4).astype(dtype)
    with pytest.raises(ValueError, match=r"missing labels|NaN"):
        SoftMarginSVC().fit(X, y)
