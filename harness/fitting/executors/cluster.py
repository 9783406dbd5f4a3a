"""Run jobs on a Ray cluster. A worker fits in a temporary directory and returns the files."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import zoo
from harness.fitting.fits import Fit, FitFailure, Job, run_job
from zoo.data.events import Events
from zoo.errors import UserError
from zoo.files import write_atomically

#: The contents of files, by relative POSIX path.
_Files = dict[str, bytes]

_CLIENT_REMEDY = (
    "Check that the head node is running with ray[client] installed, that the port is its client port "
    "(10001 by default), and that it has the same Python and Ray versions as this host."
)
_NODE_REMEDY = (
    "Check that the head node is running. HEAD:6379 works only on a host that runs a node of the cluster. "
    "From any other host, use ray://HEAD:10001."
)


def connect_to_cluster(ray_address: str, device: str) -> str:
    """Connect to Ray, and return the workers' device, `cpu` or `cuda`.

    The workers receive this process's `harness` and `zoo` packages, and need their dependencies.

    Args:
        ray_address: `ray://HEAD:10001` (Ray Client) from any host, or `HEAD:6379` on a cluster node.
        device: The requested device: `auto`, `cpu` or `cuda`.
    """
    is_client = ray_address.startswith("ray://")
    if not find_spec("ray") or (is_client and not find_spec("grpc")):
        raise UserError(f"--ray-address {ray_address} needs ray[client]. Run: pip install 'ppm-zoo[ray]'")
    # Ray reads this on import. Its default is 20 attempts of 40 seconds each to reach a head that is down.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    import ray

    packages = [str(Path(__file__).parents[2]), *zoo.__path__]
    try:
        ray.init(
            ray_address,
            runtime_env={"py_modules": packages, "excludes": ["__pycache__"]},
            ignore_reinit_error=True,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except ray.exceptions.AuthenticationError as error:
        raise UserError(f"Cannot authenticate to --ray-address {ray_address}: {error}") from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error).strip().rpartition("\n")[2].rstrip(".")
        remedy = _CLIENT_REMEDY if is_client else _NODE_REMEDY
        raise UserError(f"Cannot connect to --ray-address {ray_address}: {cause}. {remedy}") from None
    has_gpus = bool(ray.cluster_resources().get("GPU"))
    if device == "cuda" and not has_gpus:
        raise UserError(f"--device is cuda, but the cluster {ray_address} has no GPU. Use cpu or auto.")
    return "cuda" if has_gpus and device != "cpu" else "cpu"


def run_on_cluster(jobs: Sequence[Job]) -> Iterator[Fit | FitFailure]:
    """Run the uncached `jobs` as Ray tasks, and yield each job's outcome in the order of `jobs`."""
    pool = _RayTaskPool()
    for job in jobs:
        if not Fit.load_cached(job.directory):
            pool.submit_job(job)
    for job in jobs:
        while job in pool.pending_jobs.values():
            pool.collect_next_outcome()
        if job in pool.killed_jobs:
            # A concurrent job may have exhausted the memory, so retry this one in isolation.
            pool.collect_all_outcomes()
            pool.submit_job(job)
            pool.collect_all_outcomes()
        yield Fit.load_cached(job.directory) or pool.failures[job.directory]


class _RayTaskPool:
    """Submitted Ray tasks. Each reserves one core, and one GPU if its job needs one and any exists."""

    def __init__(self) -> None:
        import ray

        self.has_gpus = bool(ray.cluster_resources().get("GPU"))
        # With `max_retries` above 0, Ray retries an out-of-memory task indefinitely.
        self.cpu_function = ray.remote(num_cpus=1, max_retries=0)(_run_remote_job)
        # A process stays bound to the first GPU that it used, so each process runs only one job.
        self.gpu_function = ray.remote(num_cpus=1, num_gpus=1, max_retries=0, max_calls=1)(_run_remote_job)
        self.event_refs: dict[Events, Any] = {}
        self.pending_jobs: dict[Any, Job] = {}
        self.killed_jobs: set[Job] = set()
        self.failures: dict[Path, FitFailure] = {}

    def submit_job(self, job: Job) -> None:
        """Start a task for `job`. Events that several jobs share are uploaded once."""
        import ray

        if job.events not in self.event_refs:
            self.event_refs[job.events] = ray.put(job.events)
        if self.has_gpus and job.needs_gpu:
            remote_function, device = self.gpu_function, job.runtime.device
        else:
            # Ray does not hide the GPUs from a task that has reserved none.
            remote_function, device = self.cpu_function, "cpu"
        job_fields = {name: value for name, value in vars(job).items() if name != "events"}
        job_fields["runtime"] = replace(job.runtime, device=device, threads=1)
        arguments = (self.event_refs[job.events], job_fields, _read_files(job.study_directory))
        self.pending_jobs[remote_function.remote(*arguments)] = job

    def collect_next_outcome(self) -> None:
        """Wait for any task and cache its fit immediately, so that an interruption loses no finished fit."""
        import ray

        (task_ref,), _ = ray.wait(list(self.pending_jobs))
        job = self.pending_jobs.pop(task_ref)
        try:
            outcome = ray.get(task_ref)
        except ray.exceptions.RayError as error:
            self.killed_jobs.add(job)
            if isinstance(error, ray.exceptions.OutOfMemoryError):
                message = "Ray killed the task: out of memory. Use a larger node or a smaller model"
            else:
                message = f"the Ray worker crashed or failed to start ({str(error).strip().splitlines()[-1]})"
            outcome = FitFailure(message, str(error))
        if isinstance(outcome, FitFailure):
            self.failures[job.directory] = outcome
        else:
            fit_files, study_files = outcome
            _write_files(study_files, job.study_directory)
            shutil.rmtree(job.directory / "model", ignore_errors=True)
            _write_files(fit_files, job.directory)

    def collect_all_outcomes(self) -> None:
        """Wait until no task is pending."""
        while self.pending_jobs:
            self.collect_next_outcome()


def _run_remote_job(
    events: Events, job_fields: dict[str, Any], study_files: _Files
) -> tuple[_Files, _Files] | FitFailure:
    """Run a job on a worker, from the study in `study_files`. Return the files of its fit and its study."""
    with tempfile.TemporaryDirectory() as directory:
        job = Job(events=events, **job_fields).relocate(Path(directory))
        _write_files(study_files, job.study_directory)
        if isinstance(outcome := run_job(job), FitFailure):
            return outcome
        return _read_files(job.directory), _read_files(job.study_directory)


def _read_files(directory: Path) -> _Files:
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _write_files(files: _Files, directory: Path) -> None:
    """Write each file atomically, the deepest first. A record that marks other files as finished is last."""
    for name in sorted(files, key=lambda name: (name == Fit.RECORD_FILE, -name.count("/"))):
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(files[name])
