"""Handles the OpenMP runtime, which LightGBM and XGBoost require but do not bundle."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RUNTIME_LIBRARIES = ("libomp", "libgomp", "vcomp")
_REMEDY_BY_PLATFORM = {
    "darwin": "run `brew install libomp`",
    "win32": "install the Microsoft Visual C++ Redistributable",
}


@contextmanager
def translate_openmp_errors(library: str) -> Iterator[None]:
    """Convert a failure to load the native code of `library` to an `ImportError` that names the remedy.

    Without OpenMP, importing LightGBM raises `OSError` and importing XGBoost raises `ValueError`.
    """
    try:
        yield
    except (OSError, ValueError) as error:
        # XGBoost mentions OpenMP in every load error. The dynamic loader's message comes last.
        cause = str(error).rpartition("Error message(s):")[2]
        # Windows does not report which library is missing.
        if sys.platform != "win32" and not any(name in cause for name in _RUNTIME_LIBRARIES):
            raise ImportError(f"{library} failed to load its shared library ({cause.strip()})") from error
        remedy = _REMEDY_BY_PLATFORM.get(sys.platform, "install the system package libgomp1 (or libgomp)")
        raise ImportError(f"{library} requires the OpenMP runtime; {remedy}") from error


def get_safe_thread_count(thread_count: int) -> int:
    """Return `thread_count`, or 1 on macOS if PyTorch is imported.

    PyTorch loads a second OpenMP runtime there, which crashes multithreaded code in the first
    (https://github.com/pytorch/pytorch/issues/191933).
    """
    return 1 if sys.platform == "darwin" and "torch" in sys.modules else thread_count
