"""The Gaussian-kernel problems: each one's data, preparation, C and gamma."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import Data, fashion_mnist, libsvm


@dataclass(frozen=True)
class Problem:
    load: Callable[[Path], Data]
    C: float
    gamma: float


def raw(name: str) -> Callable[[Path], Data]:
    return lambda folder: libsvm(folder, name).dense()


def scaled(name: str) -> Callable[[Path], Data]:
    return lambda folder: libsvm(folder, name).dense().scaled()


def csr(name: str) -> Callable[[Path], Data]:
    return lambda folder: libsvm(folder, name)


def covtype(folder: Path) -> Data:
    data = libsvm(folder, "covtype-116k").dense().against_rest(2)
    return data.through(StandardScaler().fit(data.X).transform)


def news20(folder: Path) -> Data:
    data = libsvm(folder, "news20").against_rest(*range(1, 11))
    return data.through(TfidfTransformer().fit(data.X).transform)


SPEED_SUITE = {
    "a9a": Problem(raw("a9a"), 32, 2**-7),
    "ijcnn1": Problem(raw("ijcnn1"), 32, 2),
    "letter": Problem(scaled("letter"), 16, 4),
    "satimage": Problem(scaled("satimage"), 16, 1),
    "usps": Problem(scaled("usps"), 10, 0.02),
    "fashion-10k": Problem(lambda folder: fashion_mnist(folder).first(10_000), 10, 0.01),
}
BEYOND_THE_SUITE = {
    "fashion-60k": Problem(fashion_mnist, 10, 0.01),
    "covtype-116k": Problem(covtype, 10, 1),
    "news20": Problem(news20, 4, 0.5),
    "reuters": Problem(csr("reuters"), 4, 0.5),
}
PROBLEMS = SPEED_SUITE | BEYOND_THE_SUITE
