"""Selects the cases that are open at a given time. The CLI, the Python API and the server all use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd

from zoo.data.cancellations import find_cancelled_cases
from zoo.data.case_status.detection import (
    NO_END_ACTIVITY,
    CaseStatus,
    detect_open_cases,
    validate_end_activities,
)
from zoo.data.case_status.export_time import describe_late_rows, resolve_export_time
from zoo.data.coverage.detection import Coverage, detect_coverage
from zoo.data.events import DAY, Array, Events
from zoo.data.parsing.column_names import resolve_column_name
from zoo.data.schema import Schema
from zoo.data.skipped_rows import find_skipped_rows
from zoo.data.time_limits import compute_long_idle_time, compute_max_idle_time
from zoo.data.timezones import format_local_time
from zoo.data.viewpoints.registry import VIEWPOINTS
from zoo.errors import UserError, format_list
from zoo.inference.deadlines.columns import CaseColumns
from zoo.inference.durations import parse_timestamp
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.inference.predictor import ModelMetadata, TrainingSummary

#: The value of `as_of` that predicts for each case at the time of its last event.
LATEST = "latest"
#: The value of `as_of` that denotes the current time.
NOW = "now"
AsOf = str | date | None
# A model is reported as old if its training data ended this long before the prediction time.
_MAX_MODEL_AGE_DAYS = 180


@dataclass(frozen=True, eq=False)
class OpenCases:
    """The state of every sequence of an event table at the prediction time."""

    #: All columns of the input, and the schema that parsed it.
    table: pd.DataFrame
    schema: Schema
    #: The events up to `as_of`, grouped by case, and the status of those cases.
    case_events: Events
    status: CaseStatus
    #: The same events in the model's viewpoint.
    events: Events
    #: The latest prefix of each sequence that had started.
    prefixes: Prefixes
    #: A mask over `prefixes`: the sequence is not completed, and has not reached the model's milestone.
    is_open: Array
    #: Warnings about input rows that are not events, and about the selection of cases.
    skipped_row_warnings: list[str]
    warnings: list[str]
    #: The export's window and bulk operations, for the cases of `case_events`.
    coverage: Coverage
    #: `table` with its cells as in the input, even if `table` is later replaced by parsed columns.
    source_table: pd.DataFrame

    @property
    def export_time(self) -> int:
        """The end of the log in microseconds since 1970. A date-only log includes its whole last day."""
        return self.status.export_time + self.case_events.resolution

    def select_prefixes(self, mask: Array) -> Prefixes:
        """Return the prefixes where `mask`, of shape (n_sequences,), is true."""
        return self.prefixes.filter_events(mask[self.prefixes.events.sequence])

    def get_cells(self, events: Events, column: str) -> pd.Series:
        """Return the input's `column`, with one cell for each row of `events`."""
        return self.table[resolve_column_name(column, list(self.table.columns))].iloc[events.source_row]

    def get_coverage(self, events: Events) -> Coverage:
        """Return `coverage` for the sequences of `events`, which are a subset of those of `self.events`."""
        if events.viewpoint == "resource":
            return Coverage.from_complete_log(len(events.ids))
        return self.coverage[np.searchsorted(self.case_events.ids, events.ids)]

    def label_unreliable_cases(self, prefixes: Prefixes) -> Array:
        """Return the worklist's `note` for each prefix: `may have ended`, `stuck`, `long idle` or nothing.

        A case is `stuck` if its idle time exceeds `compute_max_idle_time` of the input. The label is not
        used if all cases are open, because such an input underestimates that limit. `age unknown` is
        prepended if the export lacks the start of the case.
        """
        maybe_completed_ids = self.case_events.ids[self.status.maybe_completed]
        maybe_completed = pd.Index(prefixes.events.ids).isin(maybe_completed_ids)
        is_stalled = (prefixes.idle_time > compute_max_idle_time(self.prefixes.events)) & ~self.is_open.all()
        is_case, rules = prefixes.events.viewpoint != "resource", self.status.rules
        notes = np.select([maybe_completed & is_case, is_stalled], ["may have ended", "stuck"], "")
        if is_case and rules and rules.end_statuses and not self.is_open.all():
            is_idle = prefixes.idle_time > compute_long_idle_time(self.prefixes.events)
            labels = np.where(is_stalled, "stuck", "long idle")
            explained = np.strings.add(labels, "; open until an end status")
            notes = np.where(is_idle & ~maybe_completed, explained, notes)
        prefixed_notes = np.strings.rstrip(np.strings.add("age unknown; ", notes), "; ")
        return np.where(self.get_coverage(prefixes.events).lacks_start, prefixed_notes, notes)


def find_open_cases(
    metadata: ModelMetadata,
    table: pd.DataFrame,
    as_of: AsOf = None,
    end_activities: Sequence[str] = (),
    export_time: str | None = None,
) -> OpenCases:
    """Parse `table` with `metadata.schema`, and determine which sequences are open at `as_of`.

    Args:
        metadata: The metadata of the model.
        table: One row for each event, with the column names of the training log.
        as_of: The prediction time, `LATEST`, `NOW`, or `None` for the export time. Later events are dropped.
        end_activities: Overrides the end activities of the training log.
        export_time: When `table` was exported. By default it is estimated.
    """
    timezone = metadata.schema.timezone
    schema, case_events = metadata.schema, metadata.schema.read_events(table)
    cutoff = _parse_as_of(as_of, CaseColumns(case_events, table, schema))
    skipped_rows = find_skipped_rows(table, schema, case_events)
    pending_ids, warnings = skipped_rows.pending_case_ids, []
    row_warnings = [*skipped_rows.warnings, *_describe_future_events(case_events, as_of, cutoff)]
    cancelled_ids = find_cancelled_cases(table, schema.cancellation_columns, case_events, pending_ids, cutoff)
    end_time = parse_export_time(export_time, case_events)
    if end_time is None:
        # An explicit prediction time confirms the timestamps up to it.
        is_confirmed = as_of == LATEST or (cutoff is not None and cutoff >= case_events.time.max())
        end_time = int(case_events.time.max()) if is_confirmed else resolve_export_time(case_events)
    has_later_events = cutoff is not None and cutoff < end_time
    if cutoff is not None and has_later_events:
        if cutoff < (first_time := int(case_events.time.min())):
            raise UserError(
                f"as_of (--as-of) is {format_local_time(cutoff, timezone)}, before the log's first event at "
                f"{format_local_time(first_time, timezone)}. Use a later timestamp."
            )
        case_events, pending_ids = case_events.take(case_events.time <= cutoff), []
        end_time = int(case_events.time.max())
    if end_activities and NO_END_ACTIVITY not in end_activities:
        end_activities = list(dict.fromkeys([*end_activities, *schema.end_activities]))
    warnings += describe_late_rows(table, case_events, end_time)
    status = _detect_status(
        case_events, metadata.training_summary, end_activities, pending_ids, cancelled_ids, end_time
    )
    case_events = status.trim_events(case_events)

    events = VIEWPOINTS[metadata.viewpoint].group_events(case_events)
    can_complete = metadata.viewpoint != "resource" and status.specified_end_activities != (NO_END_ACTIVITY,)
    is_open = status.is_open if can_complete else np.ones(len(events.ids), dtype=bool)
    if completed_count := (~is_open).sum():
        warnings.append(
            f"{completed_count:,} of {len(is_open):,} cases are completed, and need no prediction "
            f"({status.describe_completion(case_events)}). --end-activity none treats them as open."
        )

    coverage = detect_coverage(case_events, status, metadata.training_summary.non_start_activities)
    warnings += coverage.build_warnings(case_events)

    prefixes = replace(Prefixes.from_last_rows(events), is_completed=~is_open)
    cases = OpenCases(
        table, schema, case_events, status, events, prefixes, is_open, row_warnings, warnings, coverage, table
    )
    if cutoff is not None and not re.search(r"\d:\d|\dT\d|now", str(as_of), re.IGNORECASE):
        # A log of dates includes the events of the whole day, regardless of whether this table has any.
        cutoff += case_events.resolution
    cases = cases if as_of == LATEST else _advance_time(metadata, cases, cutoff, has_later_events)
    cases = replace(cases, warnings=[*cases.warnings, *describe_model_age(metadata, cases.prefixes)])
    return _exclude_milestones(metadata, cases)


def describe_model_age(metadata: ModelMetadata, prefixes: Prefixes) -> list[str]:
    """Format a warning if the training data ended long before the latest prediction time of `prefixes`."""
    end_time = metadata.training_summary.end_time
    if (day_count := int(prefixes.as_of.max() - end_time) // DAY) <= _MAX_MODEL_AGE_DAYS:
        return []
    return [
        f"The model is old: its training data ends on {format_local_time(end_time, metadata.schema.timezone)}"
        f", {day_count:,} days before as_of. Fit it again on a recent log, or check it with evaluate."
    ]


def _is_now(as_of: AsOf) -> bool:
    return str(as_of).strip().lower() == NOW


def _describe_future_events(events: Events, as_of: AsOf, cutoff: int | None) -> list[str]:
    """Format a warning that names the cases with events after `cutoff`, if `as_of` is the current time."""
    if cutoff is None or not _is_now(as_of) or not (is_future := events.time > cutoff).any():
        return []
    case_ids = format_list(events.ids[np.unique(events.sequence[is_future])].tolist(), 5)
    return [f"Events after the current time are ignored, in the cases {case_ids}. Check their timestamps."]


def _parse_as_of(as_of: AsOf, columns: CaseColumns) -> int | None:
    """Convert `as_of` to the time scale of `columns.events`, or to `None` if it is not a point in time."""
    if as_of in (None, "", LATEST):
        return None
    if not _is_now(as_of):
        return parse_timestamp(str(as_of), "as_of (--as-of)", columns.schema.timezone)
    # Timestamps without a zone are taken to be in this machine's zone.
    now = datetime.now(None if columns.has_local_times else UTC).replace(tzinfo=None, microsecond=0)
    time, event_times = int(np.datetime64(now, "us").astype(np.int64)), columns.events.time
    # The sender's clock or zone may be ahead of this machine's, which must not hide its latest events.
    return int(event_times.max(initial=time, where=event_times < time + DAY))


def parse_export_time(text: str | None, events: Events) -> int | None:
    """Convert the option `export_time` to microseconds since 1970, and check it against `events`."""
    if not text:
        return None
    return resolve_export_time(
        events, parse_timestamp(str(text), "export_time (--export-time)", events.timezone)
    )


def _detect_status(
    events: Events,
    summary: TrainingSummary,
    end_activities: Sequence[str],
    pending_ids: list[str],
    cancelled_ids: list[str],
    export_time: int,
) -> CaseStatus:
    """Detect the open cases by `end_activities`, which default to those of the training log."""
    if end_activities:
        training_names = [*summary.activities, *summary.end_activities, *summary.explicit_end_activities]
        valid_names = {
            NO_END_ACTIVITY,
            *training_names,
            *(name.rpartition("+")[0] for name in training_names),
        }
        validate_end_activities(events, [name for name in end_activities if name not in valid_names])
    explicit_end_activities = end_activities or summary.explicit_end_activities
    return detect_open_cases(
        events,
        explicit_end_activities,
        summary.end_activities,
        pending_ids,
        summary.status_rules,
        export_time,
        cancelled_case_ids=cancelled_ids,
    )


def _advance_time(
    metadata: ModelMetadata, cases: OpenCases, cutoff: int | None, has_later_events: bool
) -> OpenCases:
    """Set every prefix's prediction time to `cutoff`, or to the export time if that is later.

    `has_later_events` means that the input continued after `cutoff`, so the time up to it was observed.
    """
    events, is_open, warnings = cases.events, cases.is_open, list(cases.warnings)
    timezone = cases.schema.timezone
    export_time, training_end = cases.export_time, metadata.training_summary.end_time
    if (
        cutoff is not None
        and cutoff > export_time + DAY
        and not has_later_events
        and metadata.head.depends_on_as_of
    ):
        warnings.append(
            f"The log ends at {format_local_time(export_time, timezone)}. The predictions assume that "
            f"no event occurred between then and as_of, {format_local_time(cutoff, timezone)}."
        )
    if cutoff is not None and cutoff < training_end - DAY:
        warnings.append(
            f"as_of is {format_local_time(cutoff, timezone)}, before the end of the training data at "
            f"{format_local_time(training_end, timezone)}, so these predictions are not a valid test of "
            "the model."
        )
    prefixes = Prefixes.from_last_rows(events, export_time if cutoff is None else max(cutoff, export_time))
    prefixes = replace(prefixes, is_completed=~is_open)
    return replace(cases, prefixes=prefixes, is_open=is_open, warnings=warnings)


def _exclude_milestones(metadata: ModelMetadata, cases: OpenCases) -> OpenCases:
    """Clear `is_open` for the cases that have reached a milestone of `remaining-time:until=...`."""
    if not isinstance(head := metadata.head, DurationHead):
        return cases
    if not (has_milestone := cases.is_open & head.has_event_occurred(cases.prefixes)).any():
        return cases
    warning = f"Omitted {has_milestone.sum():,} open cases that have reached {format_list(head.milestones)}."
    return replace(cases, is_open=cases.is_open & ~has_milestone, warnings=[*cases.warnings, warning])
