"""The examples run, and between them they make the manual's pictures."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]


def test_the_examples_make_the_pictures_in_the_docs(tmp_path, monkeypatch):
    plt.switch_backend("agg")
    folder = tmp_path / "new"
    for script in sorted((ROOT / "examples").glob("*.py")):
        monkeypatch.setattr(sys, "argv", [str(script), str(folder)])
        runpy.run_path(str(script), run_name="__main__")
        plt.close("all")
    made = sorted(folder.iterdir())
    assert [path.name for path in made] == sorted(p.name for p in ROOT.glob("docs/images/*.png"))
    for path in made:
        assert plt.imread(path)[..., :3].std() > 0.05, f"{path.name} is blank"
