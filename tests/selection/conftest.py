import numpy as np
import pandas as pd
import pytest

from combopt.selection.search import finders


@pytest.fixture
def frame():
    """y depends on a, b and the factor g; c, d and the factor h are noise."""
    rng = np.random.default_rng(7)
    table = pd.DataFrame(rng.standard_normal((120, 4)), columns=list("abcd"))
    table["g"] = rng.choice(["p", "q", "r", "s"], 120)
    table["h"] = rng.choice(["u", "v"], 120)
    signal = 1 + 2 * table["a"] - table["b"] + 1.5 * (table["g"] == "q")
    return table.assign(y=signal + 0.5 * rng.standard_normal(120))


@pytest.fixture
def without_search(monkeypatch):
    """Leave the tree to find every model itself, so that a good incumbent cannot hide a fault."""
    for finder in (finders.TabuFinder, finders.PathFinder):
        for stage in ("search_briefly", "search_longer", "search_fully"):
            monkeypatch.setattr(finder, stage, lambda *_: None)
