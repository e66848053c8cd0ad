import numpy as np

from skl_svm.gram.cached import RowCache


def test_rows_that_take_turns_do_not_push_each_other_out():
    cache = RowCache((100, 10), np.dtype(np.float64), budget_bytes=40 * 80)
    turns = np.tile(np.arange(80).reshape(8, 10), (5, 1))
    assert sum(len(cache.admit(rows)[0]) for rows in turns) == 40
    for _ in range(12):  # Rows that nobody asks for any more do give way.
        cache.admit(np.arange(90, 100))
    assert (cache.slot_of[90:] >= 0).all()
