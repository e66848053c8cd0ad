"""Any table is encoded, and the way in which it is held does not matter."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import AutoSVC, TableEncoder

N = 120
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "income": np.where(RANDOM.random(N) < 0.1, np.nan, RANDOM.lognormal(10, 1, N).round()),
        "children": RANDOM.integers(0, 4, N),
        "city": RANDOM.choice(["Oslo", "Lima", "Pune", None], N),
        "member": RANDOM.random(N) < 0.3,
        "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.integers(0, 9**5, N), "h"),
        "id": [f"c{row}" for row in range(N)],
        "version": 3.0,
    }
)
Y = (FRAME.children + 2 * FRAME.member + RANDOM.normal(size=N) > 2).to_numpy()
AS_LISTS = FRAME.astype(object).where(FRAME.notna(), None).to_dict("list")
FORMS = {
    "polars": pl.DataFrame(AS_LISTS),
    "objects": FRAME.to_numpy(),
    "lists": FRAME.to_numpy().tolist(),
    "text": FRAME.astype(object).map(str),
    "nullable": FRAME.convert_dtypes(),
    "narrow": FRAME.astype({"income": "float32", "children": "uint8", "member": int}),
    "category": FRAME.astype({"city": "category"}),
    "units": FRAME.assign(income=FRAME.income * 1e-30, children=FRAME.children * 12 + 1e6),
    "zone": FRAME.assign(since=FRAME.since.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
}


@parametrize_with_checks([TableEncoder()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_has_the_same_encoding(form):
    assert_array_equal(
        TableEncoder().fit_transform(FORMS[form]), TableEncoder().fit_transform(FRAME)
    )


def test_so_the_model_is_the_same():
    one, other = (AutoSVC().fit(X, Y).predict_proba(X) for X in (FRAME, FORMS["units"]))
    assert_array_equal(one, other)


def test_what_each_column_gives():
    """Income has a gap's two flags. A moment has its time, two circles and seven weekdays."""
    assert np.bincount(TableEncoder().fit(FRAME).sources_).tolist() == [3, 1, 4, 1, 12]


def test_numbers_by_hand():
    squashed = np.arcsinh(np.array([-2, -1, 0, 1, 998]) / (4 * 1.5))
    found = TableEncoder().fit_transform([[1], [2], [3], [4], [1001]])
    assert_allclose(found[:, 0], (squashed - squashed.mean()) / squashed.std(), atol=1e-6)


def test_a_rare_flag_is_no_larger_than_a_label():
    assert np.ptp(TableEncoder().fit_transform(np.eye(500, 1))) == pytest.approx(2**0.5, abs=1e-5)


def test_new_gaps_labels_and_infinities():
    encoder = TableEncoder().fit([[x, "ab"[x % 2]] for x in range(11)])
    found = encoder.transform([[None, "z"], [np.inf, None], ["-inf", "a"], [1e308, "a"]])
    assert_array_equal(found[:3, 0], encoder.transform([[5, "a"], [10, "a"], [0, "a"]])[:, 0])
    assert not found[:2, 1:].any()
    assert np.isfinite(found).all()


def test_a_column_of_numbers_with_some_text_keeps_both():
    found = TableEncoder().fit_transform(
        [[str(age) if age < 90 else ">90"] for age in range(60, 99)]
    )
    assert np.all(np.diff(found[:30, 0]) > 0)
    assert_array_equal(found[:, -1], np.arange(60, 99) >= 90)


def test_declared_codes_have_no_order_and_survive_a_gap():
    codes = pd.DataFrame({"zip": pd.Categorical(np.arange(30) % 3)})
    encoder = TableEncoder().fit(codes)
    assert_array_equal(
        encoder.transform(pd.DataFrame({"zip": [2, np.nan]})), [[0, 0, 1], [0, 0, 0]]
    )


def test_dates_as_text_and_as_objects():
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(70)]
    expected = TableEncoder().fit_transform(np.array(days, "datetime64[D]")[:, np.newaxis])
    for form in days, [*map(str, days)], [f"{day:%Y/%m/%d}" for day in days]:
        assert_array_equal(TableEncoder().fit_transform([[day] for day in form]), expected)
    assert_array_equal(expected[:7, -7:], expected[7:14, -7:])


def test_sparse_rows_and_durations():
    X = np.eye(20, 3) * [2, 3, 4] + np.arange(20)[:, np.newaxis] % 3
    for form in sparse.coo_array(X), X.astype("timedelta64[D]"):
        assert_array_equal(TableEncoder().fit_transform(form), TableEncoder().fit_transform(X))


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, 1j])
def test_a_column_that_cannot_be_used_is_named(cell):
    with pytest.raises(TypeError, match="'tags'"):
        AutoSVC().fit(FRAME.assign(tags=[cell] * N), Y)


def test_text_where_numbers_were_is_named():
    with pytest.raises(ValueError, match=r"'income' held numbers.*'1,200'"):
        TableEncoder().fit(FRAME).transform(FRAME.assign(income="1,200"))


def test_ids_and_constants_alone_are_refused():
    with pytest.raises(ValueError, match="constant or an id"):
        AutoSVC().fit(FRAME[["id", "version"]], Y)


def test_a_model_holds_no_id():
    content = pickle.dumps(AutoSVC(cv=2).fit(FRAME.assign(id=FRAME.id + "@example.org"), Y))
    assert b"Oslo" in content
    assert b"@example.org" not in content


@pytest.mark.parametrize(
    "change", [{"since": 1.7e9}, {"children": FRAME.since}], ids=["date", "count"]
)
def test_dates_and_numbers_cannot_stand_for_each_other(change):
    with pytest.raises(ValueError, match=f"'{next(iter(change))}' held"):
        TableEncoder().fit(FRAME).transform(FRAME.assign(**change))


@pytest.mark.parametrize(
    ("fitted", "given"),
    [(["01234", "100"], [1234, 100.0]), ([False, True], [0, 1]), ([b"a", b"b"], ["a", "b"])],
)
def test_a_code_is_the_same_in_any_type(fitted, given):
    encoder = TableEncoder().fit(codes := pd.DataFrame({"code": pd.Categorical(fitted * 9)}))
    assert_array_equal(
        encoder.transform(pd.DataFrame({"code": given})), encoder.transform(codes[:2])
    )


def test_durations_times_and_months():
    def encoded(cells):
        return TableEncoder().fit_transform([[cell] for cell in cells])

    spans = pd.to_timedelta(hours := np.arange(-30, 90, 7), "h")
    for form in spans, spans.astype(str), spans.to_pytimedelta():
        assert_array_equal(encoded(form), encoded(hours))
    assert_array_equal(encoded(dt.time(hour, 30) for hour in range(24)), encoded(range(24)))
    months = pd.period_range("2020-01", periods=30, freq="M")
    assert_array_equal(encoded(months), encoded(months.to_timestamp()))


def test_the_encoded_columns_have_names():
    found = TableEncoder().set_output(transform="pandas").fit_transform(FRAME)
    assert found.columns.is_unique
    assert_array_equal(found["city: Oslo"], FRAME.city == "Oslo")
    assert_array_equal(found["income: gap"], FRAME.income.isna())
    assert np.corrcoef(found["children"], FRAME.children)[0, 1] > 0.99
