"""The base classes of protocols, and the `Split` that they produce."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from harness.common.yamlfile import YamlRecord
from harness.logs.log import Log
from harness.problems.tasks.task import CENSORED_TIMESTAMP, Label, Task, UnsuitableError
from harness.scoring.metrics import get_metric
from zoo.data.coverage.detection import Coverage
from zoo.data.events import UNITS, Array, Categories, Events
from zoo.inference.heads.base import GroundTruth, LabelValues, Prefixes, RestrictedDurations

MIN_SEQUENCES = 20
Fraction = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True, eq=False)
class Split:
    """One fold, as boolean row masks and weights of shape (n_events,). Times are in microseconds."""

    #: The rows passed to `fit`. They are the same for all tasks of a viewpoint.
    visible: Array
    train: Array
    valid: Array
    test: Array
    #: Sample weights, for both training and scoring.
    weights: Array
    stats: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    #: The prefix lengths that are scored; empty if all are. No partition has a longer prefix.
    prefix_lengths: tuple[int, ...] = ()
    #: Whether the visible events precede a cutoff, and predictions are for events after it.
    is_chronological: bool = False
    #: The timestamp at which open cases are predicted; `None` if predictions are made at each event.
    as_of: int | None = None
    #: The cap on durations in scoring; 0 for none.
    horizon: int = 0
    #: The coverage of the export, with one entry for each row. `None` if the log is taken as complete.
    coverage: Coverage | None = None

    def get_test_samples(self, events: Events, y: LabelValues, unit: str) -> tuple[Prefixes, GroundTruth]:
        """Return the test prefixes and their entries of the labels `y`.

        Durations, given in `unit`, are measured from `as_of` and capped at `horizon` if these are set.
        """
        prefixes = Prefixes.from_rows(events, np.flatnonzero(self.test), self.as_of)
        if (self.as_of is None and not self.horizon) or isinstance(y, Categories):
            return prefixes, y[self.test]
        horizon = np.full(len(prefixes.rows), self.horizon / UNITS[unit])
        remaining = y[self.test] - prefixes.idle_time / UNITS[unit]
        return prefixes, RestrictedDurations(remaining.clip(0, horizon), horizon)


class Protocol(YamlRecord):
    """Splits rows into folds, independently of the run's seed. Its fields are the user's settings."""

    #: Increment it when the splits change. Results of different versions are never ranked together.
    version: ClassVar[int] = 1
    #: The remedy that is appended to the error for an empty partition.
    empty_partition_hint: ClassVar[str] = ""
    #: Whether the validation rows depend on `Task.known_at_end`.
    has_task_specific_validation: ClassVar[bool] = False
    #: Whether predictions are made for the cases open at `Split.as_of`, instead of at each event.
    evaluates_open_cases: ClassVar[bool] = False
    #: Whether training accounts for the export's window and bulk operations. Published protocols do not.
    uses_coverage: ClassVar[bool] = False
    #: Whether training labels can postdate the start of a chronological test set. Verdicts then warn.
    has_future_labels: ClassVar[bool] = False
    #: Whether a model that is selected under this protocol may become champion.
    allows_champion: ClassVar[bool] = True
    #: The primary metric that replaces the default of a task to which it applies, or empty.
    default_metric: ClassVar[str] = ""
    #: The specification, including settings. A field with `exclude` is not a user setting.
    name: str = Field(exclude=True)
    #: The fraction of the sequences whose training and validation rows are used, for learning curves.
    train_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0

    @property
    def required_partitions(self) -> tuple[str, ...]:
        """The masks of each `Split` that must select at least one row."""
        return ("train", "valid", "test")

    @property
    def has_horizon(self) -> bool:
        """Whether durations are capped at a horizon, so that open cases have a label too."""
        return self.evaluates_open_cases

    @property
    def selects_champion(self) -> bool:
        """Whether a run updates the champion. A point of a learning curve never does."""
        return self.allows_champion and self.train_fraction == 1

    @abstractmethod
    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        """Return one `Split` of `events` per fold."""

    def build_corrected_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        """Call `build_splits`, and correct the training rows for the export's window and bulk operations."""
        splits = self.build_splits(log, events, task, label)
        if not self.uses_coverage or events.viewpoint == "resource" or log.coverage.is_complete:
            return splits
        return [_apply_coverage(split, log.coverage[events.sequence], events, label) for split in splits]

    def build_checked_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        """Build the corrected splits. Raise `UnsuitableError` for too little data or an unusable one."""
        needs_training = "train" in self.required_partitions
        if needs_training and len(events.ids) < MIN_SEQUENCES:
            raise UnsuitableError(f"{len(events.ids)} sequences are too few; the minimum is {MIN_SEQUENCES}")
        has_labels = (label.defined & (label.known_at < CENSORED_TIMESTAMP)).any()
        if needs_training and task.known_at_end and not has_labels and log.case_status.is_open.any():
            raise UnsuitableError("no case has finished; specify the end activities with --end-activity")
        splits = self.build_corrected_splits(log, events, task, label)
        needs_both_classes = needs_training and get_metric(task.metric).two_classes
        codes = label.values.codes if needs_both_classes and isinstance(label.values, Categories) else None
        for split in splits:
            for subset in self.required_partitions:
                row_mask = getattr(split, subset)
                if not row_mask.any():
                    raise UnsuitableError(f"{self.name} yields no {subset} rows{self.empty_partition_hint}")
                if codes is not None and not np.ptp(codes[row_mask]):
                    raise UnsuitableError(f"all {subset} rows of {self.name} have one outcome, not two")
        return splits


def _apply_coverage(split: Split, coverage: Coverage, events: Events, label: Label) -> Split:
    """Remove the rows that misrepresent the process from training and validation. Test rows are unchanged.

    A survival target keeps the rows before the window or before a bulk closure, as left-truncated or
    right-censored samples. Other targets cannot represent those.
    """
    is_usable, is_survival = ~coverage.is_imported, split.as_of is not None
    if coverage.entry_time is not None:
        is_usable &= (label.known_at if is_survival else events.time) >= coverage.entry_time
    if not is_survival:
        is_usable &= ~coverage.is_bulk_closed | (label.known_at < coverage.censoring_times)
    return replace(split, train=split.train & is_usable, valid=split.valid & is_usable, coverage=coverage)


class Cutoff(NamedTuple):
    """An explicit training cutoff, to test an already fitted model on later data. In microseconds."""

    #: The timestamp of the last event that the model may have been trained on.
    time: int
    #: The cap on durations. With 0, `temporal` applies no cap and `live` estimates one from the log.
    horizon: int = 0
    #: For `live`: whether test origins continue to the end of the log, with a shrinking horizon.
    until_log_end: bool = False


class ChronologicalProtocol(Protocol):
    """Tests on data after a cutoff, which is derived from the log unless `cutoff` is given."""

    uses_coverage: ClassVar[bool] = True
    cutoff: Cutoff | None = Field(default=None, exclude=True)

    @property
    def required_partitions(self) -> tuple[str, ...]:
        return ("test",) if self.cutoff else super().required_partitions
