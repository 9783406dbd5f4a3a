"""Locations of the bundled files, the download cache, cached fits and lock files."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_INSTALL_ROOT = Path(__file__).resolve().parents[2]


def get_bundled_path(name: str) -> Path:
    """Resolve `name`, a path such as `benchmarks/suites`, in the installed wheel or else in the checkout."""
    wheel_directory = _INSTALL_ROOT / "ppm_zoo_files"
    return (wheel_directory if wheel_directory.is_dir() else _INSTALL_ROOT) / name


def get_cache_directory() -> Path:
    """Return the per-user cache of downloaded and parsed public logs. `PPM_ZOO_CACHE` overrides it."""
    return Path(os.environ.get("PPM_ZOO_CACHE") or user_cache_path("ppm-zoo")).expanduser()


def get_fit_directory() -> Path:
    """Return the directory of cached fits, which is in the working directory as they contain user data."""
    return Path.cwd() / ".ppm-zoo" / "fits"


def get_study_directory() -> Path:
    """Return the directory of the Optuna studies and their trials' models, beside the cached fits."""
    return Path.cwd() / ".ppm-zoo" / "studies"


def get_run_cache_path() -> Path:
    """Return the file that describes the latest benchmark run. Its leaderboard contains user data."""
    return Path.cwd() / ".ppm-zoo" / "latest-run.pickle"


def get_lock_directory(working_directory: Path) -> Path:
    """Return the directory of the lock files of the commands that run in `working_directory`."""
    return working_directory / ".ppm-zoo" / "locks"
