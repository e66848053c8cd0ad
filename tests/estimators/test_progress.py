from skl_svm import SoftMarginSVC
from skl_svm._runtime.jit import _tell_listener


def test_a_verbose_fit_says_when_it_is_compiling(capsys):
    def kernel_that_compiles(X, Z):
        _tell_listener("a_loop")
        return X @ Z.T

    for verbose in (False, True):
        SoftMarginSVC(kernel=kernel_that_compiles, verbose=verbose).fit([[0], [1]], [0, 1])
        assert ("compiling a_loop" in capsys.readouterr().out) == verbose
