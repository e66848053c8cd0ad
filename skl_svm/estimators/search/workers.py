"""A search's jobs on joblib's workers, be they local or a Dask cluster's."""

from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from skl_svm.estimators.search.grid import Candidate
from skl_svm.estimators.search.paths import Outcome, Paths, SearchJob, Study
from skl_svm.estimators.search.scoreboard import Scoreboard

# A cluster that loses its last copy of the rows more often than this, in one round, is given up.
_MOST_LOSSES = 2


class Workers:
    """Sends out jobs, and puts their outcomes on the board."""

    def __init__(self, study: Study, X: Any, n_jobs: int | None, board: Scoreboard) -> None:
        self._study, self._X, self._n_jobs, self._board = study, X, n_jobs, board
        backend = get_active_backend()[0]  # joblib has no public way to tell what follows.
        self._client: Any = getattr(backend, "client", None)
        self._streams = backend.supports_return_generator
        is_there = id(X) in getattr(backend, "data_futures", ())
        self._rows = X if self._client is None or is_there else self._broadcast()

    def _broadcast(self) -> Any:
        """joblib would send the rows to one Dask worker, which would then attract all the jobs."""
        return self._client.scatter([self._X], broadcast=True, hash=False)[0]

    def run(self, jobs: list[SearchJob]) -> None:
        for _ in range(0 if self._client is None else _MOST_LOSSES):
            try:
                return self._run_rest(jobs)
            except CancelledError:  # Dask reruns a lost task, but cannot restore lost data.
                self._rows = self._broadcast()
        return self._run_rest(jobs)

    def _run_rest(self, jobs: list[SearchJob]) -> None:
        board = self._board
        # Bound in a partial, a job's own arrays travel with its task and cannot be lost.
        calls = (
            delayed(partial(_work, self._study, job))(self._rows)
            for job in jobs
            if board.wants(job.candidates[0])
            and not board.has_heard(job.candidates[0], job.folds[0].number)
        )
        return_as = "generator_unordered" if self._streams else "list"
        for outcomes in Parallel(self._n_jobs, return_as=return_as, batch_size=1)(calls):
            for outcome in outcomes:
                board.hear(outcome)


class _Collector:
    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []

    def wants(self, candidate: Candidate) -> bool:
        return True

    def hear(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)


def _work(study: Study, job: SearchJob, X: Any) -> list[Outcome]:
    if not hasattr(X, "shape"):  # Once a cluster is down to one thread, joblib runs jobs here.
        X = X.result()
    collector = _Collector()
    Paths(study, X, collector).run([job])
    return collector.outcomes
