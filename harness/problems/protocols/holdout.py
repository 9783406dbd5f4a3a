"""The holdout split of the PGTNet benchmark, for comparison with its published scores."""

from typing import ClassVar

import numpy as np

from harness.logs.log import Log
from harness.problems.protocols.protocol import Protocol, Split
from harness.problems.protocols.sampling import compute_ipcw_weights
from harness.problems.tasks.cases import has_next
from harness.problems.tasks.task import Label, Task, UnsuitableError
from zoo.data.events import Events

_TRAIN_FRACTION, _VALID_FRACTION = 0.64, 0.16
_BIAS_NOTE = (
    "Training labels can postdate the start of the test cases, and the test cases are biased towards short "
    "durations. These scores are comparable with published ones, but do not estimate production error."
)


class Holdout(Protocol):
    """the published 64/16/20 split of Amiri Elyasi et al., by case start time"""

    has_future_labels: ClassVar[bool] = True

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        if events.viewpoint == "resource" or "event" in events.roles:
            raise UnsuitableError("holdout requires cases without common events; use temporal")
        file_order, case_count = events.order_of_appearance, len(events.ids)
        start_order = file_order[np.argsort(events.time[events.first_rows][file_order], kind="stable")]
        ranks = np.argsort(start_order)[events.sequence]
        is_train = ranks < int(case_count * _TRAIN_FRACTION)
        visible = ranks < int(case_count * (_TRAIN_FRACTION + _VALID_FRACTION))
        is_scored = label.defined & (events.position > 0) & has_next(events)
        train, valid, test = (is_scored & mask for mask in (is_train, visible & ~is_train, ~visible))
        weights = compute_ipcw_weights(log, events, task)
        return [Split(visible, train, valid, test, weights, notes=(_BIAS_NOTE,))]
