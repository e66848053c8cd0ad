"""The refusal of more classes than a scheme's arrays have room for."""

from skl_svm._runtime.memory import check_memory

# At the peak of a fit: for each machine, for each of its coefficients, and for each variable of the
# joint machine. They are on the low side, so that what can fit is not refused.
_MACHINE_BYTES, _COEFFICIENT_BYTES, _VARIABLE_BYTES = 400, 55, 150
# A pair's support vectors are not known yet. It seldom has fewer than this, if it has the rows.
_FEW_VECTORS = 16


def refuse_too_many_classes(multiclass: str, n_rows: int, n_classes: int) -> None:
    """Raise a `MemoryError` if the machines of a scheme cannot fit."""
    n_pairs, n_vectors = n_classes * (n_classes - 1) / 2, min(2 * n_rows / n_classes, _FEW_VECTORS)
    n_bytes = {
        "ovo": n_pairs * (_MACHINE_BYTES + _COEFFICIENT_BYTES * n_vectors),
        "joint": n_rows * n_classes * _VARIABLE_BYTES,
    }
    # The others hold a coefficient for each machine and support vector.
    least = 8 * n_classes * min(n_rows, n_classes * _FEW_VECTORS / 2)
    cure = "If y holds quantities and not classes, use SVR. Or merge the rare classes"
    if multiclass in n_bytes:
        cure += ', or use SoftMarginSVC(multiclass="ovr"), which has one machine for each class'
    what = f'With multiclass="{multiclass}", the machines of {n_classes:,} classes'
    check_memory(n_bytes.get(multiclass, least), what, f"{cure}.")
