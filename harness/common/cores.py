"""CPU core limits from the process affinity, the cgroup quota and `OMP_NUM_THREADS`."""

import os


def count_allowed_cores() -> int:
    """Return the minimum core count that the affinity, the cgroup quota and `OMP_NUM_THREADS` allow."""
    # Imported lazily: joblib imports NumPy, which `--help` does not need.
    import joblib

    available_cores = joblib.cpu_count()
    return min(available_cores, _read_thread_limit() or available_cores)


def propagate_thread_limit() -> None:
    """Copy `OMP_NUM_THREADS` to the variable that Rust libraries, such as tokenizers, read."""
    if thread_limit := _read_thread_limit():
        os.environ.setdefault("RAYON_NUM_THREADS", str(thread_limit))


def _read_thread_limit() -> int | None:
    # OpenMP accepts a comma-separated list with one thread count per nesting level.
    outer_limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outer_limit) if outer_limit.isdecimal() else None
