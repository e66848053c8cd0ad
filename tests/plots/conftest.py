import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def headless(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("A display called show()."))
    yield
    plt.close("all")
