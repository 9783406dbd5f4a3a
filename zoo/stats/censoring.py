"""Inverse probability of censoring weights (IPCW) for the cases that are open at a cutoff.

Short cases are overrepresented among the cases completed by a cutoff T. A case of duration d is completed
only if it started more than d before T, so its weight is the inverse of the fraction of cases that started
that early.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Weights are capped, so that a few long cases do not dominate an estimate.
MAX_IPCW_WEIGHT = 20.0
# With a lower `covered_fraction`, the log is too short for its case durations.
MIN_COVERED_FRACTION = 0.9


@dataclass(frozen=True, eq=False)
class CensoringWeights:
    """IPCW weights with their summary statistics."""

    #: Shape (n_cases,), with 0 for censored cases.
    weights: NDArray
    #: The fraction of started cases that are open at the cutoff.
    censored_fraction: float
    #: The sum of the weights per started case. The remaining cases are too long to be observed.
    covered_fraction: float

    def cap_total_weight(self) -> CensoringWeights:
        """Shrink the weights towards 1 so that their sum does not exceed the number of started cases.

        The sum exceeds it in a log that was filtered by completion date, whose early cases are all long.
        """
        if self.covered_fraction <= 1:
            return self
        shrinkage = self.censored_fraction / (self.censored_fraction + self.covered_fraction - 1)
        weights = np.where(self.weights > 0, 1 + shrinkage * (self.weights - 1), 0)
        return CensoringWeights(weights, self.censored_fraction, 1.0)


def compute_censoring_weights(start_times: NDArray, end_times: NDArray, cutoff: int) -> CensoringWeights:
    """Compute the IPCW weight of each case. A case is censored unless it ends before `cutoff`."""
    follow_up, completed = np.sort(cutoff - start_times[start_times < cutoff]), end_times < cutoff
    durations = (end_times - start_times)[completed]
    observable_counts = len(follow_up) - np.searchsorted(follow_up, durations, side="right")
    weights = np.zeros(len(start_times))
    weights[completed] = np.minimum(len(follow_up) / observable_counts, MAX_IPCW_WEIGHT)
    case_count = max(len(follow_up), 1)
    return CensoringWeights(weights, 1 - int(completed.sum()) / case_count, float(weights.sum()) / case_count)
