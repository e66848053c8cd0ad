"""The look that all displays share. Nothing is told apart by hue alone."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Properties for any text that holds a user's names, or ``$5_a$`` would be set as a formula."""

BOUNDARY: dict[str, Any] = {"color": "black", "linewidth": 1.2, "linestyle": "solid"}
MARGIN: dict[str, Any] = {"color": "0.25", "linewidth": 0.8, "linestyle": "dashed"}

# Petroff, "Accessible Color Sequences for Data Visualization" (2021).
_COLORS = mpl.color_sequences["petroff10"]
# Eleven shapes against ten colours, so the first 110 pairs all differ.
_MARKERS = "os^Dvp<h>dP"
_DASHES = ("solid", "dashed", "dashdot", "dotted")
_LEGEND_ROWS = 22


def color(index: int) -> Any:
    """Return the colour of a class or a curve."""
    return _COLORS[index % len(_COLORS)]


def marker(index: int) -> str:
    """Return the shape of a class."""
    return _MARKERS[index % len(_MARKERS)]


def curve(index: int) -> dict[str, Any]:
    """Return the properties of one of several lines."""
    return {"color": color(index), "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 2}


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    """Return `ax`, or the axes of a new figure of this many inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Whoever brings axes may be avoiding pyplot's global state.

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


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
