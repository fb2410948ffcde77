"""A process that is killed at any moment resumes to the unbroken run's answer."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from combopt.methods.names import METHOD_NAMES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    script, folder = Path(__file__).with_name("killer.py"), tmp_path_factory.mktemp("killed")
    environment = os.environ | {
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    done = subprocess.run(
        [sys.executable, script, folder], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("job", ["auto", *METHOD_NAMES, "compare", "tune", "linear", "glm"])
def test_twenty_kills_change_nothing(reports, job):
    report = reports[job]
    assert report["kills"] >= 20 and report["files_seen"] >= 4
    assert report["answers"] == [report["unbroken"]] * len(report["answers"])
    assert report["litter"] == []
