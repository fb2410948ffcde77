import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell ignores Ctrl-C in a background job, and the tests of it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def leaves_no_handler_or_figure():
    """Every job must give Ctrl-C back to the program that called it."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    assert signal.signal(signal.SIGINT, signal.default_int_handler) is signal.default_int_handler


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and reference answers, which is not part of the project."""
    if not SHARED.is_dir():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("needs the reference data in ../shared")
    return SHARED
