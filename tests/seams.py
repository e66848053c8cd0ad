"""What several test files ask of the package's inside, so that a change is met in one place."""

import _thread
from contextlib import contextmanager
from unittest import mock

import numpy as np

from skl_svm.prepare import Choices, Space, prepare
from skl_svm.tiling import plain


def gram_of(kernel, X):
    return prepare(kernel, X).gram


def whole_kernel(prepared):
    """Return k(x, z) = K(x, z) + u(x) + u(z) + k₀, of which solvers see only K."""
    K, u = prepared.gram.square(np.arange(len(prepared.gram))), prepared.offsets()
    return K + u + u[:, np.newaxis] + prepared.space.level


def plain_space(kernel, X):
    """Return a space that takes every term as it is written, but for the linear ones."""
    return Space(kernel, X, Choices())


@contextmanager
def ctrl_c_at_tile(number):
    """Send Ctrl-C as the so manyth tile begins, and yield a list with an entry for each tile.

    A user's kernel could count without a patch, but it would keep the work off the threads.
    """
    tiles, before_tile = [], plain.check_cancelled

    def interrupting():
        tiles.append(None)
        if len(tiles) == number:
            _thread.interrupt_main()
        before_tile()

    with mock.patch.object(plain, "check_cancelled", interrupting):
        yield tiles
