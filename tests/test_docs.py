"""The Python in the README and the manual runs, page by page, and their links lead somewhere."""

import os
import re
from pathlib import Path
from unittest.mock import patch

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
NOT_WITH_EVERY_SCIKIT_LEARN = "skl2onnx", "sklearn.callback"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in TEXTS[p]], ids=lambda p: p.name
)
def test_snippets_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    plt.close("all")  # Those of docstrings and other pages would add up to a warning.
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with patch.dict(os.environ):  # Dask writes thread limits there.
        for snippet in re.findall(r"```python\n(.*?)```", TEXTS[page], flags=re.DOTALL):
            for module in NOT_WITH_EVERY_SCIKIT_LEARN:
                if module in snippet:
                    pytest.importorskip(module, exc_type=ImportError)
            exec(compile(snippet, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", TEXTS[page])
    assert [target for target in targets if not (page.parent / target).exists()] == []
