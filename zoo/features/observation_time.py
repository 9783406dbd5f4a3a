"""Features that depend on the observation time, and so change while a case is idle."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import SECOND, UNITS, Array, Events
from zoo.features.encoder import Encoder
from zoo.features.time import EPOCH_WEEKDAY

_DAY_SECONDS, _WEEK_SECONDS = 86_400, 7 * 86_400
TIME_OF_WEEK_COLUMN = 2


@dataclass(frozen=True, eq=False)
class ObservationTimeFeatures:
    """The idle time, case age, time of week, and time until each date attribute, at a set of landmarks."""

    #: Shape (n_landmarks, 3 + n_date_attributes).
    seconds: Array

    @classmethod
    def from_rows(cls, encoder: Encoder, events: Events, rows: Array, idle_time: Array, unit: str) -> Self:
        """Compute the features at `idle_time`, in `unit`, after the event of each of `rows`."""
        date_indices = [i for i, name in enumerate(encoder.names) if name.startswith("seconds until ")]
        columns = [
            np.zeros(len(rows)),
            (events.time[rows] - events.time[events.first[rows]]) / SECOND,
            (events.time[rows] / SECOND + EPOCH_WEEKDAY * _DAY_SECONDS) % _WEEK_SECONDS,
            *(encoder.matrix(events)[rows, index] for index in date_indices),
        ]
        return cls(np.column_stack(columns)).advance_time(idle_time, unit)

    def __getitem__(self, indices: Array) -> Self:
        return type(self)(self.seconds[indices])

    def advance_time(self, offsets: Array, unit: str) -> Self:
        """Return the features at `offsets` after the landmarks. `offsets` is in `unit`, one per landmark."""
        return type(self)(self.evaluate_offsets(offsets[:, np.newaxis], unit)[:, 0])

    def evaluate_offsets(self, offsets: Array, unit: str) -> Array:
        """Compute the features at several `offsets`, in `unit`, of shape (n_landmarks or 1, n_offsets).

        Returns:
            Seconds of shape (n_landmarks, n_offsets, n_columns).
        """
        signs = np.where(np.arange(self.seconds.shape[1]) <= TIME_OF_WEEK_COLUMN, 1, -1)
        seconds = self.seconds[:, np.newaxis] + (offsets * (UNITS[unit] / SECOND))[:, :, np.newaxis] * signs
        seconds[:, :, TIME_OF_WEEK_COLUMN] %= _WEEK_SECONDS
        return seconds
