"""Selection of the CPU or GPU through the CUDA driver API, without importing a machine learning library."""

import ctypes
import logging
import sys
from collections.abc import Callable
from functools import cache

from zoo.errors import UserError, make_unknown_name_error

DEVICES = ("auto", "cpu", "cuda")
logger = logging.getLogger("ppm_zoo")


@cache
def _load_driver() -> ctypes.CDLL | None:
    """Load and initialise the CUDA driver, which respects `CUDA_VISIBLE_DEVICES`, or return `None`."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return None if driver.cuInit(0) else driver


@cache
def count_gpus() -> int:
    """Count the visible NVIDIA GPUs."""
    driver, gpu_count = _load_driver(), ctypes.c_int()
    return 0 if driver is None or driver.cuDeviceGetCount(ctypes.byref(gpu_count)) else gpu_count.value


def get_gpu_name() -> str:
    """Return the product name of the first visible GPU, or `cuda` if it is unavailable."""
    driver, device, name_buffer = _load_driver(), ctypes.c_int(), ctypes.create_string_buffer(128)
    if driver and not driver.cuDeviceGet(ctypes.byref(device), 0):
        driver.cuDeviceGetName(name_buffer, len(name_buffer), device)
    return name_buffer.value.decode() or "cuda"


def resolve_device(
    requested: str, library: str = "", built_with_cuda: bool = True, trial: Callable[[], None] | None = None
) -> str:
    """Resolve a device name to `cpu` or `cuda`, and raise a `UserError` if `cuda` is requested but unusable.

    Args:
        requested: `cpu`, `cuda`, or `auto` for the GPU if it is usable.
        library: The name of the library that will use the device, for messages.
        built_with_cuda: Whether the installed build of the library supports CUDA.
        trial: A short GPU computation that raises an exception if the driver or GPU is incompatible.
    """
    if requested not in DEVICES:
        raise make_unknown_name_error("device", requested, DEVICES)
    if requested == "cuda" and not count_gpus():
        raise UserError("Device cuda was requested, but no NVIDIA GPU is visible. Use --device cpu or auto.")
    if requested == "cuda" and not built_with_cuda:
        raise UserError(f"This {library} cannot use the GPU. Install its CUDA build, or use --device cpu.")
    if requested == "cpu" or not built_with_cuda or not count_gpus():
        return "cpu"
    if trial is None or (error := _run_trial(trial)) is None:
        return "cuda"
    message = f"{library} cannot use the GPU ({error})"
    if requested == "cuda":
        raise UserError(f"{message}. Install a build that supports this GPU and driver, or use --device cpu.")
    _warn_once(f"{message}, so it runs on the CPU.")
    return "cpu"


@cache
def _run_trial(trial: Callable[[], None]) -> str | None:
    """Call `trial`, and return the first line of its error message, or `None` if it succeeds."""
    try:
        trial()
    except Exception as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
