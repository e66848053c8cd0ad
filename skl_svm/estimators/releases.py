"""What differs between the releases of scikit-learn that we support, from 1.7 on."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, TypeVar

from scipy import sparse
from sklearn import get_config

Method = TypeVar("Method", bound=Callable[..., Any])

if find_spec("sklearn.callback"):
    from sklearn.callback import CallbackSupportMixin as Observable
    from sklearn.callback import with_callbacks as observed
else:

    class Observable:  # type: ignore[no-redef]
        """Callbacks are new in 1.9. Before that, an estimator has no `set_callbacks`."""

    def observed(fit: Method) -> Method:
        return fit


CALLBACKS_MAKE_REQUESTS = hasattr(Observable, "get_metadata_routing")
"""From 1.10 on, callbacks request their metadata as scorers do."""


def as_sparse(matrix: Any) -> Any:
    """Return CSR of the kind that scikit-learn hands out, which users can choose from 1.9 on."""
    is_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(matrix) if is_array else sparse.csr_matrix(matrix)
