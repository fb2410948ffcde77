import matplotlib
import pytest


@pytest.fixture(autouse=True)
def _no_windows():
    matplotlib.use("agg")
