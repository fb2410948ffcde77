"""What happens between the slices of a run: the alarm, the callback and the progress line."""

import math
import threading
from collections.abc import Callable
from typing import Any

from combopt.engine import driver
from combopt.engine.result import Result
from combopt.optimize.job import Job
from combopt.report.progress import ProgressLine


def run_watched(
    job: Job,
    time_limit: float | None,
    callback: Callable[[Result], Any] | None,
    progress: bool | None,
) -> None:
    """Run `job` to its end."""
    # Slices are sized by the cost of past evaluations. The alarm covers an objective that slows.
    alarm: threading.Timer | None = None
    reported = job.value
    job.state["pause_on_best"] = callback is not None

    def after_slice(_: object) -> None:
        nonlocal alarm, reported
        if alarm is None and time_limit is not None:
            wait = min(time_limit - job.seconds, threading.TIMEOUT_MAX)
            alarm = threading.Timer(wait, job.stop, [driver.TIME_LIMIT])
            alarm.start()
        if callback is not None and job.value < reported:
            reported = job.value
            if callback(job.result(with_arrivals=False)):
                job.stop(driver.CALLBACK)
        job.save_if_due()
        if line.due:
            line.show(_progress_text(job, time_limit))

    try:
        with ProgressLine(progress) as line:
            job.finish(time_limit, on_slice=after_slice)
    finally:
        if alarm is not None:
            alarm.cancel()


def _progress_text(job: Job, time_limit: float | None) -> str:
    request = job.request
    text = f"{job.evaluations:,} evaluations"
    if job.value < math.inf:
        text += f", best {request.sign * job.value:.8g}"
    done, seconds = max(
        (job.evaluations / (request.max_evals or math.inf), job.total_seconds),
        (job.seconds / (time_limit or math.inf), job.seconds),
    )
    if done > 0:
        text += f", {min(done, 1):.0%}, about {max(seconds * (1 / done - 1), 0):,.0f} s left"
    return text
