"""The split of Teinemaa et al.'s outcome benchmark, for comparison with its published scores."""

import math
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from harness.logs.log import Log
from harness.problems.protocols.protocol import MIN_SEQUENCES, Fraction, Protocol, Split
from harness.problems.protocols.sampling import sample_sequence_rows
from harness.problems.tasks.task import Label, Task, UnsuitableError
from zoo.data.events import Array, Events
from zoo.inference.heads.classification import require_categories

_TRAIN_FRACTION, _LENGTH_QUANTILE, _MAX_DEFAULT_LENGTH = 0.8, 0.9, 40
_BIAS_NOTE = (
    "Training labels can postdate the start of the test cases. These scores are comparable with published "
    "ones, but do not estimate production error, so no champion is registered."
)


class OutcomeHoldout(Protocol):
    """the published 80/20 split of Teinemaa et al. for outcomes, by case start time"""

    has_future_labels: ClassVar[bool] = True
    allows_champion: ClassVar[bool] = False
    default_metric: ClassVar[str] = "auc_by_length"
    valid_share: Fraction = 0.2
    #: The longest prefix. By default, the 90th percentile of the positive cases' length, up to 40.
    max_length: PositiveInt | None = None

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        if label.undecided is None or "event" in events.roles:
            raise UnsuitableError(
                "outcome-holdout requires the task outcome, and cases without common events"
            )
        is_sample = label.undecided & ~log.case_status.is_open[events.sequence]
        cases, start_times = np.flatnonzero(is_sample[events.first_rows]), events.time[events.first_rows]
        if len(cases) < MIN_SEQUENCES:
            raise UnsuitableError(
                f"{len(cases)} completed cases have a label; the minimum is {MIN_SEQUENCES}"
            )
        # The stable sort breaks ties by case id.
        cases = cases[np.argsort(start_times[cases], kind="stable")]
        train_cases, test_cases = np.split(cases, [int(_TRAIN_FRACTION * len(cases))])

        # `visible` does not depend on the labels, so that tasks with the same cases can share a fit.
        visible = events.sequences_with(events.first_rows[train_cases])
        visible &= events.time < start_times[test_cases[0]]
        visible &= events.position < (self.max_length or _MAX_DEFAULT_LENGTH)
        is_valid = sample_sequence_rows(events, visible, self.valid_share)
        is_test = events.sequences_with(events.first_rows[test_cases])

        max_length = self.max_length or _compute_max_length(events, label, is_sample)
        is_scored = is_sample & (events.position < max_length)
        train, valid, test = (is_scored & mask for mask in (visible & ~is_valid, is_valid, is_test))
        notes = (_BIAS_NOTE, f"Prefix lengths 1 to {max_length} of {len(test_cases):,} cases are tested.")
        return [Split(visible, train, valid, test, np.ones(len(events)), notes=notes)]


def _compute_max_length(events: Events, label: Label, is_sample: Array) -> int:
    """Compute the default of `max_length`, where a case's length is its number of rows in `is_sample`."""
    is_positive = is_sample & require_categories(label.values).equals("yes")
    lengths = np.unique(events.sequence[is_positive], return_counts=True)[1]
    if not len(lengths):
        raise UnsuitableError("all cases have one outcome, not two")
    return min(_MAX_DEFAULT_LENGTH, math.ceil(np.quantile(lengths, _LENGTH_QUANTILE)))
