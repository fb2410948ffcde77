"""combopt compile"""

import sys
import time


def compile_kernels(*, workers: int | None = None) -> None:
    """Compile everything for this processor now, so that no later run has to wait.

    The code is kept beside the package, or in NUMBA_CACHE_DIR, and is used even once that is
    read-only.

    Args:
        workers: How many processes to use. By default one for each core.
    """
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    from combopt.cli.small_jobs import JOBS
    from combopt.runtime.workers import resolve_workers

    began, processes = time.perf_counter(), min(resolve_workers(workers), len(JOBS))
    pool = ProcessPoolExecutor(processes, get_context("spawn"))
    try:
        names = {pool.submit(job): name for name, job in JOBS.items()}
        for future in as_completed(names):
            future.result()
            print(f"Ready: {names[future]}", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"Compiled in {time.perf_counter() - began:.0f} s.")
