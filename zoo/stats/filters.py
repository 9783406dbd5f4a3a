"""Smoothing filters for short series. They equal those of `scipy.ndimage`, whose import takes 0.3 s."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

# The Gaussian kernel is truncated at this many standard deviations.
_KERNEL_RADIUS = 4
#: How a series continues beyond its ends: by reflection, or with zeros.
type PaddingMode = Literal["symmetric", "constant"]


def compute_moving_mean(values: NDArray, window_size: int) -> NDArray:
    """Compute the mean of the odd number `window_size` of entries that is centred on each of `values`."""
    return _get_windows(values, window_size // 2, "symmetric").mean(axis=1)


def compute_moving_median(values: NDArray, window_size: int) -> NDArray:
    """Compute the median of the odd number `window_size` of entries that is centred on each of `values`."""
    return np.median(_get_windows(values, window_size // 2, "symmetric"), axis=1)


def apply_gaussian_filter(values: NDArray, std: float, mode: PaddingMode = "symmetric") -> NDArray:
    """Convolve `values` with a Gaussian kernel of total weight 1, whose standard deviation is `std`."""
    radius = int(_KERNEL_RADIUS * std + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / std) ** 2)
    return _get_windows(values, radius, mode) @ (kernel / kernel.sum())


def _get_windows(values: NDArray, radius: int, mode: PaddingMode) -> NDArray:
    return sliding_window_view(np.pad(values, radius, mode), 2 * radius + 1)
