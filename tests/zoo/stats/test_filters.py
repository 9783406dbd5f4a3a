import numpy as np
import pytest
from scipy import ndimage

from zoo.stats.filters import apply_gaussian_filter, compute_moving_mean, compute_moving_median


def simulate_series(length):
    return np.random.default_rng(length).exponential(size=length)


@pytest.mark.parametrize("length", [1, 3, 80])
def test_compute_moving_mean_equals_scipy(length):
    values = simulate_series(length)
    np.testing.assert_allclose(compute_moving_mean(values, 51), ndimage.uniform_filter1d(values, 51))


@pytest.mark.parametrize("length", [12, 80])
def test_compute_moving_median_equals_scipy(length):
    values = simulate_series(length)
    np.testing.assert_allclose(compute_moving_median(values, 23), ndimage.median_filter(values, 23))


@pytest.mark.parametrize("std", [0.6, 3])
@pytest.mark.parametrize(("mode", "scipy_mode"), [("symmetric", "reflect"), ("constant", "constant")])
def test_apply_gaussian_filter_equals_scipy(std, mode, scipy_mode):
    values = simulate_series(10)
    expected = ndimage.gaussian_filter1d(values, std, mode=scipy_mode)
    np.testing.assert_allclose(apply_gaussian_filter(values, std, mode), expected)
