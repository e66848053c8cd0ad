"""Pictures of fitted models, as scikit-learn displays. They need the extra ``plot``."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "skl_svm.plots needs matplotlib: install it, or skl-svm with its extra [plot]."
    ) from error

from skl_svm.plots.boundary import BoundaryDisplay
from skl_svm.plots.hierarchy import HierarchyDisplay
from skl_svm.plots.importances import ImportanceDisplay
from skl_svm.plots.losses import LossCurveDisplay, LossesDisplay
from skl_svm.plots.margins import MarginsDisplay
from skl_svm.plots.novelty import NoveltyDisplay
from skl_svm.plots.search import SearchDisplay
from skl_svm.plots.tube import TubeDisplay

__all__ = [
    "BoundaryDisplay",
    "HierarchyDisplay",
    "ImportanceDisplay",
    "LossCurveDisplay",
    "LossesDisplay",
    "MarginsDisplay",
    "NoveltyDisplay",
    "SearchDisplay",
    "TubeDisplay",
]
