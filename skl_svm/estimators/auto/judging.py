"""The rows that are held out, and the score of answers for them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.metaestimators import available_if

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.auto.tasks import Task
from skl_svm.estimators.search.validation import Scorer, take

Folds = list[tuple[Indices, Indices]]

# A trial fits at most so many rows on a fold, and is judged on as many.
_TRIAL_ROWS = 5000
# Of five default folds, as many are used as have about so many training rows in all.
_N_FOLDS, _FEWEST_FOLDS, _ROWS_IN_FOLDS = 5, 2, 9000
# A score of labels tries these powers of the classes' rarity as factors on their probabilities.
_TILTS = np.linspace(0, 1, 5)


def folds_of(model: Any, X: Any, task: Task, groups: Any, order: Indices) -> Folds:
    """Return training rows and held-out rows. Both are those that come first in `order`."""
    y, cv, ranks = task.y, model.cv, order.argsort()
    if cv is None and groups is None:
        # A user's score goes fold by fold, and may need every class in each.
        rarest = _N_FOLDS if model.scoring is None else np.bincount(task.strata).min()
        n_folds = int(np.clip(rarest, _FEWEST_FOLDS, _N_FOLDS))
        dealt = np.lexsort((ranks, task.strata)).argsort() % n_folds
        splits: Any = [(dealt != fold, dealt == fold) for fold in range(n_folds)]
    else:
        if cv is None:
            groups = np.asarray(groups).astype(str)  # The rows without one make a group too.
            cv = GroupKFold(min(len(np.unique(groups)), _N_FOLDS))
        splits = check_cv(cv, y, classifier=is_classifier(model)).split(X, y, groups)
    folds = []
    for split in splits:
        train, test = (order[np.sort(ranks[np.asarray(rows)])[:_TRIAL_ROWS]] for rows in split)
        train, test = task.split(train[: model.max_rows], test)
        folds += [(train, test)] if len(train) and len(test) else []
    if not folds:
        raise ValueError(f"With n_samples={len(y)}, no row can be held out to choose a model by.")
    n_wanted = max(_ROWS_IN_FOLDS // len(folds[0][0]), _FEWEST_FOLDS)
    return folds[:n_wanted] if model.cv is None else folds


@dataclass(frozen=True)
class Judge:
    """Scores answers for the folds' held-out rows, which follow one another."""

    model: Any
    task: Task
    scorer: Scorer
    X: Any
    folds: Folds

    def __call__(self, answers: Floats) -> float:
        return self.best_tilt(answers)[0]

    def on(self, folds: Iterable[int]) -> Self:
        """Return the judge of some folds' answers."""
        return replace(self, folds=[self.folds[fold] for fold in folds])

    def by_fold(self, answers: Floats) -> list[Floats]:
        return np.split(answers, np.cumsum([len(test) for _, test in self.folds])[:-1])

    def best_tilt(self, answers: Floats) -> tuple[float, Any]:
        """Return the score, and the factors on the probabilities with which `predict` gets it."""
        tests = [test for _, test in self.folds]
        if self.scorer.function is None:
            return -float(self.task.losses(answers, np.concatenate(tests)).mean()), 1.0
        parts, found = self.by_fold(answers), []
        counts = np.bincount(self.task.strata)
        powers = _TILTS if len(counts) > 1 else _TILTS[:1]
        for tilt in (counts.max() / counts) ** powers[:, np.newaxis]:
            replays = [
                _Replay(self.model, take(self.X, test), part, tilt)
                for test, part in zip(tests, parts, strict=True)
            ]
            scores = [self.scorer(r, r.X, test) for r, test in zip(replays, tests, strict=True)]
            if np.isnan(score := float(np.mean(scores))):
                raise ValueError(
                    "scoring gave NaN. Check that each split holds out all the rows and classes "
                    "that the metric needs."
                )
            found.append((score, tilt))
            if not replays[0].has_predicted:
                break
        return max(found, key=lambda each: each[0])


class _Replay:
    """Stands in for the model before a scorer, with the answers that the held-out rows got."""

    def __init__(self, model: Any, X: Any, answers: Floats, tilt: Floats) -> None:
        self.X, self.has_predicted, self.__sklearn_tags__ = X, False, model.__sklearn_tags__
        self._model, self._answers, self._tilt = model, answers, tilt
        if is_classifier(model):
            self.classes_ = model.classes_

    @available_if(lambda self: is_classifier(self._model))
    def predict_proba(self, X: Any) -> Floats:
        return self._answers_for(X)

    def predict(self, X: Any) -> Any:
        self.has_predicted = True
        return self._model._decided(self._answers_for(X) * self._tilt)

    def _answers_for(self, X: Any) -> Floats:
        if X is not self.X:
            raise ValueError("A scorer may ask this model only about the very X that it is given.")
        return self._answers
