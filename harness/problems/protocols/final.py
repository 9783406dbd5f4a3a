"""Protocols for the final fit of a model that is deployed. They have no test rows."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from harness.logs.log import Log
from harness.problems.protocols.live import DEFAULT_VALID_FRACTION, split_at_origin
from harness.problems.protocols.protocol import Protocol, Split
from harness.problems.protocols.sampling import compute_ipcw_weights, sample_sequence_rows
from harness.problems.tasks.task import CENSORED_TIMESTAMP, Label, Task
from harness.scoring.metrics import get_metric
from zoo.data.events import Categories, Events

# The validation rows serve early stopping and calibration.
_VALID_FRACTION = 0.1


class FinalFit(Protocol):
    """Trains on the whole log, except for a random validation sample of its sequences."""

    uses_coverage: ClassVar[bool] = True
    name: str = "fitting on all the data"

    @property
    def required_partitions(self) -> tuple[str, ...]:
        return ("train", "valid")

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        all_rows = np.ones(len(events), dtype=bool)
        has_label = label.defined & (label.known_at < CENSORED_TIMESTAMP)
        # Sampling from all rows gives every task the same validation sequences, so they can share a fit.
        valid = has_label & sample_sequence_rows(events, all_rows, _VALID_FRACTION)
        if not 0 < valid.sum() < has_label.sum():
            valid = sample_sequence_rows(events, has_label, _VALID_FRACTION)
        if get_metric(task.metric).two_classes and isinstance(label.values, Categories):
            for code in {0, 1} - set(label.values.codes[valid]):
                valid |= sample_sequence_rows(
                    events, has_label & (label.values.codes == code), _VALID_FRACTION
                )
        # Without open cases, the latest events are a biased sample: all belong to cases about to end.
        weights, has_open_cases = compute_ipcw_weights(log, events, task), bool(log.case_status.is_open.any())
        return [
            Split(all_rows, has_label & ~valid, valid, ~all_rows, weights, is_chronological=has_open_cases)
        ]


class OpenCaseFinalFit(FinalFit):
    """Trains as `live` does at an origin just after the export time, so that its scores apply to the fit."""

    evaluates_open_cases: ClassVar[bool] = True

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        origin = log.case_status.export_time + (events.resolution or 1)
        split = split_at_origin(events, label, origin, 0, DEFAULT_VALID_FRACTION)
        return [replace(split, test=np.zeros(len(events), dtype=bool))]


def get_final_protocol(for_open_cases: bool) -> FinalFit:
    """Return the final-fit protocol for predictions on open cases, or else for predictions at each event."""
    return OpenCaseFinalFit() if for_open_cases else FinalFit()
