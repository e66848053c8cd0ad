"""The look that all displays share. Nothing is told apart by hue alone."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from skl_svm._runtime.arrays import Floats
from skl_svm.inspection import EdgeRole, Role

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Properties for any text that holds a user's names, or ``$5_a$`` would be set as a formula."""

BOUNDARY: dict[str, Any] = {"color": "black", "linewidth": 1.2, "linestyle": "solid"}
MARGIN: dict[str, Any] = {"color": "0.25", "linewidth": 0.8, "linestyle": "dashed"}
SLACK: dict[str, Any] = {"color": "#bd1f01", "linewidth": 1.1}
REGION_OPACITY = 0.17

# Petroff, "Accessible Color Sequences for Data Visualization" (2021).
_COLORS = mpl.color_sequences["petroff10"]
# Eleven shapes against ten colours, so the first 110 pairs all differ.
_MARKERS = "os^Dvp<h>dP"
_DASHES = ("solid", "dashed", "dashdot", "dotted")
_LEGEND_ROWS = 22


class Display:
    """As in scikit-learn, a display holds figures, and `plot` adds the axes and the artists."""

    def _open(self, ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
        """Take `ax`, or the axes of a new figure of this many inches."""
        if ax is None:
            import matplotlib.pyplot as plt  # Whoever brings axes may be avoiding its global state.

            _, ax = plt.subplots(figsize=(width, height), layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def color(index: int) -> Any:
    """Return the colour of a class or a curve."""
    return _COLORS[index % len(_COLORS)]


def marker(index: int) -> str:
    """Return the shape of a class."""
    return _MARKERS[index % len(_MARKERS)]


def curve(index: int) -> dict[str, Any]:
    """Return the properties of one of several lines."""
    return {"color": color(index), "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 2}


def look(role: str, shape: str, color: Any) -> dict[str, Any]:
    """Return the properties of a row's marker, whose shape and colour tell its class."""
    pinned, hollow = (7.5, color, "black", 1.3), (6.0, "white", color, 1.4)
    looks: dict[str, tuple[float, Any, Any, float]] = {
        Role.NOT_SUPPORT: (4.5, color, color, 0.0),
        Role.ON_MARGIN: pinned,
        Role.INSIDE: hollow,
        Role.MISCLASSIFIED: (7.5, "white", color, 1.4),  # A cross goes on top.
        EdgeRole.ON_EDGE: pinned,
        EdgeRole.OUTSIDE: hollow,
    }
    size, face, edge, width = looks[role]
    return {"ls": "", "marker": shape, "ms": size, "mfc": face, "mec": edge, "mew": width}


def counted_rows(ax: Axes, points: Floats, roles: NDArray[Any]) -> dict[EdgeRole, Line2D]:
    """Mark rows that have no class, and label each role with its count."""
    groups = {role: points[roles == role] for role in EdgeRole}
    return {
        role: ax.plot(*rows.T, label=f"{role}: {len(rows):,}", **look(role, "o", color(0)))[0]
        for role, rows in groups.items()
        if len(rows)
    }


def contour(
    ax: Axes, xx0: Floats, xx1: Floats, heights: Floats, levels: ArrayLike, line: dict[str, Any]
) -> ContourSet:
    """Draw contours under the rows, with the properties of a `line`."""
    plural = {f"{name}s": value for name, value in line.items()}
    return ax.contour(xx0, xx1, heights, levels, zorder=1, **plural)


def shade(ax: Axes, xx0: Floats, xx1: Floats, heights: Floats, color: Any) -> None:
    """Tint the region where `heights` are above 0."""
    ax.contourf(xx0, xx1, heights, [0, np.inf], colors=[color], alpha=REGION_OPACITY)


def label(ax: Axes, xlabel: str, ylabel: str, title: str) -> None:
    """Name the axes. Without a `title`, one that `ax` already has stays."""
    ax.set_xlabel(xlabel, **AS_TYPED)
    ax.set_ylabel(ylabel, **AS_TYPED)
    if title:
        ax.set_title(title, **AS_TYPED)


def legend(ax: Axes, handles: Sequence[Artist], *, beside: bool = False) -> Legend:
    """List `handles` by their labels. It goes `beside` the axes only if the figure makes room."""
    figure = ax.get_figure(root=True)
    place: dict[str, Any] = {"loc": "best"}
    if beside and figure is not None and figure.get_layout_engine() is not None:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    labels = [str(handle.get_label()) for handle in handles]
    n_columns = -(-len(labels) // _LEGEND_ROWS)
    result = ax.legend(handles, labels, fontsize="small", ncols=n_columns, **place)
    for text in result.get_texts():
        text.set(**AS_TYPED)
    return result
