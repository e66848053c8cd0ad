"""Which recipes are tried, and which of them are averaged."""

import math
from collections import Counter
from collections.abc import Iterable

from skl_svm.estimators.auto.tasks import Recipe
from skl_svm.estimators.auto.trials import Trial, Trials
from skl_svm.estimators.search.race import gains
from skl_svm.model.gradients import MOST_ROUNDS

# Each kernel, the kind of metric that it learns, and whether it goes on from the best so far. Sums
# of |x − z| suit the user's own columns, as trees do. The Gaussian's gradients are the least noisy.
_CHAINS = [
    ("laplacian", "diagonal", False),
    ("gaussian", "diagonal", False),
    ("laplacian", "diagonal", True),
    ("exponential", "full", True),
]
_MOST_STEPS = 8
_MOST_FULL_COLUMNS = 1024
# Each part adds its support vectors to the cost of a prediction. A part may be picked again.
_MOST_PARTS, _PICKS = 4, 10


def explore(trials: Trials) -> None:
    """Choose the loss on a plain kernel, and then let each kernel learn a metric in rounds."""
    first = trials.run(Recipe("laplacian", sigma=1, C=1))
    plain = _switched(trials, _climbed(trials, first, ["C"]))
    for kernel, kind, goes_on in _CHAINS:
        at = trials.best if goes_on else plain
        if kernel != at.recipe.kernel:
            at = _climbed(trials, trials.run(at.recipe._replace(kernel=kernel), at), ["sigma", "C"])
        for _ in range(MOST_ROUNDS):
            metric = trials.learn(
                at, "diagonal" if trials.Z.shape[1] > _MOST_FULL_COLUMNS else kind
            )
            last, at = at, _better(trials, at, metric=metric)
            if at is last:
                break
        _climbed(trials, at, ["C", "sigma"])
    _climbed(trials, _switched(trials, trials.best), trials.task.axes[::-1])


def _switched(trials: Trials, at: Trial) -> Trial:
    for name in trials.task.switches:
        at = _better(trials, at, **{name: not getattr(at.recipe, name)})
    return at


def _climbed(trials: Trials, at: Trial, axes: Iterable[str]) -> Trial:
    """Step along each axis in turn, for as long as that gains."""
    for axis in axes:
        first = at
        for step in -1, 1:
            while abs(place := getattr(at.recipe, axis) + step) <= _MOST_STEPS:
                last, at = at, _better(trials, at, **{axis: place})
                if at is last:
                    break
            if at is not first:
                break
    return at


def _better(trials: Trials, at: Trial, **changes: int) -> Trial:
    recipe = at.recipe._replace(**changes)  # type: ignore[arg-type]
    found = None if recipe in trials.tried else trials.race(recipe, at)
    return found if found and gains(found.score, at.score) else at


def averaged(trials: Trials) -> dict[Recipe, float]:
    """Return a few recipes' shares, the largest first.

    Each pick is the trial that most improves the mean so far (Caruana and others, "Ensemble
    selection from libraries of models", 2004).
    """
    picks, total = Counter([trials.best.recipe]), trials.best.answers
    best, best_score = picks.copy(), trials.best.score
    solved = [recipe for recipe, trial in trials.done.items() if trial.score > -math.inf]
    for count in range(2, _PICKS + 1):
        open_ = picks if len(picks) == _MOST_PARTS or not solved else solved
        scores = {each: trials.judge((total + trials.done[each].answers) / count) for each in open_}
        pick = max(scores, key=scores.__getitem__)
        picks, total = picks + Counter([pick]), total + trials.done[pick].answers
        if gains(scores[pick], best_score):
            best, best_score = picks, scores[pick]
    return {recipe: count / best.total() for recipe, count in best.most_common()}
