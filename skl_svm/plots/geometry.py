"""What a teacher adds to a boundary: w, and each row's slack."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.contour import ContourSet
from matplotlib.patches import FancyArrowPatch
from matplotlib.patheffects import withStroke
from scipy.spatial import KDTree

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.classifiers import BaseSVC
from skl_svm.plots import style
from skl_svm.plots.slice import Slice

# A score is linear if a plane misses it by less than this share of its range, on this coarse grid.
_FLAT, _PROBES = 1e-6, 7
# Slacks have room for their values if so few, and if longer than this share of the view.
_MOST_WRITTEN, _SHORTEST_WRITTEN = 8, 0.04
# The arrow of w spans this share of the view, and starts at the roomiest of this many spots.
_ARROW, _SPOTS = 0.16, 101


class Line(NamedTuple):
    """The boundary of the score f(x) = w·(x − point)."""

    w: Floats
    point: Floats

    def projected(self, points: Floats, levels: Floats | float) -> Floats:
        """Move `points` along w until their scores are at these `levels`."""
        steps = (levels - (points - self.point) @ self.w) / (self.w @ self.w)
        return points + np.outer(steps, self.w)


def lines_of(model: BaseSVC, plane: Slice) -> list[Line]:
    """Return each machine's boundary if all are straight, and else none.

    The scores decide, since the steps of a Pipeline may bend a linear kernel's.
    """
    grid = plane.grid(_PROBES)
    scores = plane.evaluate(lambda X: model._model.machine_scores(model._new_rows(X)).T, *grid)
    scores = scores.reshape(-1, _PROBES**2)
    points = np.column_stack([each.ravel() for each in grid])
    centre, levels = points.mean(axis=0), scores.mean(axis=1)
    offsets, rises = points - centre, scores - levels[:, np.newaxis]
    slopes = rises @ offsets / (offsets**2).sum(axis=0)  # A grid's coordinates are orthogonal.
    if not (np.abs(rises - slopes @ offsets.T).max(axis=1) < _FLAT * np.ptp(scores, axis=1)).all():
        return []
    return [Line(w, centre - f * w / (w @ w)) for w, f in zip(slopes, levels, strict=True)]


def nearest_on(contours: ContourSet, points: Floats) -> Floats:
    """Return the vertex nearest to each point, as the view has them, or NaN if there is none."""
    vertices, size = np.asarray(contours.get_paths()[0].vertices), contours.axes.viewLim.size
    if not len(vertices):
        return np.full_like(points, np.nan)
    return vertices[KDTree(vertices / size).query(points / size)[1]]


def draw_slacks(ax: Axes, starts: Floats, ends: Floats, slacks: Floats) -> LineCollection:
    """Join rows to where they would have no slack, and write the values if they are few."""
    segments = np.stack([starts, ends], axis=1)
    lines = LineCollection(list(segments), label="slack ξ", zorder=1.5, **style.SLACK)
    ax.add_collection(lines, autolim=False)
    if len(slacks) <= _MOST_WRITTEN:
        is_long = np.linalg.norm((ends - starts) / ax.viewLim.size, axis=1) > _SHORTEST_WRITTEN
        for spot, slack in zip((starts + 2 * ends)[is_long] / 3, slacks[is_long], strict=True):
            _write(ax, f"ξ = {slack:.2g}", spot, style.SLACK["color"])
    return lines


def draw_w(ax: Axes, line: Line, rows: Floats) -> FancyArrowPatch:
    """Draw an arrow along w from the boundary, or from the view's centre if that is out of view."""
    view = ax.viewLim
    centre, normal = view.get_points().mean(axis=0), line.w / np.linalg.norm(line.w)
    arrow = _ARROW * view.width * normal
    along = np.outer(np.linspace(-0.5, 0.5, _SPOTS) * view.width, [-normal[1], normal[0]])
    tails = line.projected(centre + along, 0)
    reach = np.maximum(abs(tails - centre), abs(tails + arrow - centre))
    tails = tails[(reach < 0.45 * view.width).all(axis=1)]
    rows = rows[~np.isnan(rows).any(axis=1)]
    tail = tails[KDTree(rows).query(tails + arrow / 2)[0].argmax()] if len(tails) else centre
    label = f"along w = ({line.w[0]:.3g}, {line.w[1]:.3g})".replace("-", "−")
    patch = FancyArrowPatch(
        tail, tail + arrow, arrowstyle="-|>", mutation_scale=14, shrinkA=0, shrinkB=0
    )
    patch.set(color="black", linewidth=1.6, zorder=3, label=label)
    ax.add_artist(patch)
    _write(ax, "w", tail + arrow, "black")
    return patch


def _write(ax: Axes, text: str, spot: Floats, color: str) -> None:
    halo = [withStroke(linewidth=2, foreground="white")]
    beside: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "va": "center"}
    ax.annotate(text, tuple(spot), color=color, size=9, path_effects=halo, **beside)
