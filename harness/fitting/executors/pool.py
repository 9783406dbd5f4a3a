"""Run jobs in local worker processes, distributed over the GPUs, or delegate them to a Ray cluster."""

import itertools
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import joblib
from filelock import BaseFileLock, FileLock, Timeout
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from harness.common import directories
from harness.fitting.executors.cluster import run_on_cluster
from harness.fitting.fits import Fit, FitFailure, Job, run_job
from harness.fitting.options import RunOptions
from zoo.devices import count_gpus

# Held until the process exits, so that the replacement of a crashed worker gets the same GPU.
_gpu_lock: BaseFileLock | None = None


def run_jobs(jobs: Sequence[Job], options: RunOptions) -> Iterator[Fit | FitFailure]:
    """Yield each job's outcome in the order of `jobs`, as soon as it is available."""
    return run_on_cluster(jobs) if options.ray_address else _run_locally(jobs, options.jobs)


def _run_locally(jobs: Sequence[Job], worker_count: int) -> Iterator[Fit | FitFailure]:
    """Run `jobs` in `worker_count` processes. A worker crash fails only the job that caused it."""
    # joblib misreads the import of torch as a memory leak, and warns when it replaces the worker.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    finished_count = 0
    while finished_count < len(jobs):
        try:
            for outcome in _submit_jobs(jobs[finished_count:], worker_count):
                finished_count += 1
                yield outcome
        except TerminatedWorkerError:
            # Any running job may have caused the crash, so retry the oldest one in isolation.
            try:
                (outcome,) = _submit_jobs([jobs[finished_count]], worker_count)
            except TerminatedWorkerError as error:
                message = "the worker process was terminated, probably out of memory. Reduce --jobs"
                outcome = FitFailure(message, str(error))
            finished_count += 1
            yield outcome


def _submit_jobs(jobs: Sequence[Job], worker_count: int) -> Iterator[Fit | FitFailure]:
    # A single worker runs in this process, whose `CUDA_VISIBLE_DEVICES` must not change.
    gpu_ids = _list_visible_gpus() if worker_count > 1 and any(job.needs_gpu for job in jobs) else []
    lock_directory = directories.get_lock_directory(Path.cwd()) / "gpus"
    # With `batch_size` above 1, one worker could queue several slow jobs while the others are idle.
    parallel = joblib.Parallel(worker_count, return_as="generator", batch_size=1, max_nbytes=None)
    return parallel(joblib.delayed(_run_in_worker)(job, gpu_ids, lock_directory) for job in jobs)


def _run_in_worker(job: Job, gpu_ids: list[str], lock_directory: Path) -> Fit | FitFailure:
    if len(gpu_ids) > 1 and job.needs_gpu and _gpu_lock is None:
        _pin_worker_to_gpu(gpu_ids, lock_directory)
    # Models get their thread count from `Runtime`. BLAS ignores cgroup limits and the other workers.
    with threadpool_limits(job.runtime.threads, user_api="blas"):
        return run_job(job)


def _list_visible_gpus() -> list[str]:
    """List the ids of the usable GPUs, in the notation of `CUDA_VISIBLE_DEVICES`."""
    gpu_count = count_gpus()
    if visible_devices := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible_devices.split(",")[:gpu_count]
    return [str(index) for index in range(gpu_count)]


def _pin_worker_to_gpu(gpu_ids: Sequence[str], lock_directory: Path) -> None:
    """Restrict this process to one GPU, before it initialises CUDA.

    The process acquires the first free numbered lock file. Lock files map to `gpu_ids` round-robin.
    """
    global _gpu_lock
    lock_directory.mkdir(parents=True, exist_ok=True)
    for index, gpu_id in enumerate(itertools.cycle(gpu_ids)):
        lock = FileLock(lock_directory / str(index))
        with suppress(Timeout):
            lock.acquire(blocking=False)
            _gpu_lock, os.environ["CUDA_VISIBLE_DEVICES"] = lock, gpu_id
            return
