"""The `Log` class, and `open_log`, which builds one from any supported source."""

import logging
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd

from harness.common.naming import compute_digest
from harness.logs.catalogue.cards import Card
from harness.logs.diagnostics.anomalies import detect_anomalies
from harness.logs.diagnostics.drift import compute_fill_rates
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.leakage import detect_leaky_columns
from harness.logs.read_options import Reading
from harness.logs.schema_inference.column_names import resolve_column_names
from harness.logs.sources import LogSource, find_card, get_log_name, load_parsed_table, resolve_read_options
from zoo import limits
from zoo.data.cancellations import find_cancelled_cases
from zoo.data.case_status import detection
from zoo.data.case_status.export_time import describe_late_rows
from zoo.data.coverage.detection import Coverage, detect_coverage
from zoo.data.events import Events
from zoo.data.rows import find_duplicate_events
from zoo.data.schema import Schema
from zoo.data.skipped_rows import find_skipped_rows
from zoo.errors import UserError, format_list
from zoo.inference.open_cases import parse_export_time

logger = logging.getLogger("ppm_zoo")


@dataclass(frozen=True, eq=False)
class Log:
    """A parsed event log, with its schema and the status of its cases."""

    name: str
    table: pd.DataFrame
    schema: Schema
    #: The events, grouped by case, without the excluded columns.
    events: Events
    #: Maps each column that is excluded from the model inputs to the reason.
    excluded: dict[str, str]
    card: Card | None
    #: Whether this is a catalogue log read with its card's options, so that published scores are comparable.
    is_as_published: bool
    case_status: detection.CaseStatus
    #: The time unit of duration labels.
    unit: str
    diagnostics: ReadDiagnostics = field(default_factory=ReadDiagnostics)

    @cached_property
    def coverage(self) -> Coverage:
        """The window and the bulk operations of the export."""
        return detect_coverage(self.events, self.case_status)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the events and of the ids of the open cases."""
        open_ids = self.events.ids[self.case_status.is_open].tolist()
        if not self.coverage.is_complete:
            # The coverage changes the splits and the training samples, so earlier results are not comparable.
            return compute_digest(self.events.fingerprint, open_ids, "partial export")[:16]
        return compute_digest(self.events.fingerprint, open_ids)[:16] if open_ids else self.events.fingerprint


def open_log(source: LogSource, read_options: Reading | None = None, name: str | None = None) -> Log:
    """Read an event log, infer its schema, detect its open cases and exclude its leaky columns.

    Assumptions and skipped rows are recorded in `Log.diagnostics`, and logged as warnings for user datasets.

    Args:
        source: A catalogue name, path, database URL, DataFrame or pm4py object.
        read_options: Overrides for the dataset card's options and for inference.
        name: The log's name. By default it is derived from `source`.
    """
    name, card = name or get_log_name(source, read_options), find_card(source)
    uses_card_options = card is not None and read_options in (None, Reading())
    in_catalogue = card is not None and card.in_catalogue
    read_options = resolve_read_options(source, read_options)
    table, schema, diagnostics = load_parsed_table(source, card, read_options)
    schema = replace(schema, activity_display_names=card.activity_names) if card else schema
    events = schema.read_events(table)
    _check_limits(events, schema)
    skipped_rows = find_skipped_rows(table, schema, events)
    diagnostics.warnings += skipped_rows.warnings

    is_complete = in_catalogue and not (read_options.end_activity or schema.end_activities)
    status = _detect_status(table, events, schema, read_options, skipped_rows.pending_case_ids, is_complete)
    all_events, events = events, status.trim_events(events)
    diagnostics.warnings += describe_late_rows(table, all_events, status.export_time)
    if dropped_count := len(all_events) - len(events):
        diagnostics.warnings.append(
            f"Left out {dropped_count:,} events that follow an end status and do not reopen their case. The "
            f"end statuses are {format_list(status.end_activities, 4)}; --end-activity sets others."
        )

    columns = list(dict.fromkeys([*table.columns, *events.attributes, *diagnostics.unusable_columns]))
    forced_columns = resolve_column_names(read_options.keep, columns)
    ignored_columns = resolve_column_names(read_options.ignore, columns)
    if required_columns := ignored_columns - {*events.attributes, *diagnostics.unusable_columns}:
        raise UserError(
            f"Column {required_columns.pop()!r} cannot be ignored: it is the case, activity or timestamp "
            "column. Remove it from --ignore."
        )
    checks_leakage = not card or card.checks_leakage
    untested = {
        name: column for name, column in events.attributes.items() if name not in diagnostics.leaky_columns
    }
    candidates = replace(events, attributes=untested)
    leaky_columns = detect_leaky_columns(candidates, schema, status.is_open) if checks_leakage else {}
    leaky_columns = diagnostics.leaky_columns | leaky_columns
    for pattern, reason in card.excluded.items() if card else ():
        leaky_columns |= {name: reason for name in columns if name == pattern or fnmatchcase(name, pattern)}
    excluded = {column: reason for column, reason in leaky_columns.items() if column not in forced_columns}
    excluded |= diagnostics.unusable_columns | dict.fromkeys(sorted(ignored_columns), "left out by --ignore")
    if excluded:
        schema, all_events = _exclude_columns(table, schema, set(excluded))
        events = status.trim_events(all_events)
    if card and uses_card_options:
        _check_expected_counts(name, card, all_events)

    # These two fields affect only how requests and inference logs are read, so `events` stays valid.
    duplicates = events.activity[find_duplicate_events(events, table[schema.columns])]
    schema = replace(schema, repeatable_activities=duplicates.names[np.unique(duplicates.codes)].tolist())
    schema = replace(schema, non_null_fractions=compute_fill_rates(events))
    is_as_published, unit = uses_card_options and in_catalogue, card.unit if card else "days"
    log = Log(name, table, schema, events, excluded, card, is_as_published, status, unit, diagnostics)
    diagnostics.warnings += log.coverage.build_warnings(events)
    if not in_catalogue:
        diagnostics.warnings += detect_anomalies(table, events)
        for warning in diagnostics.warnings:
            logger.warning(warning)
    return log


def _detect_status(
    table: pd.DataFrame,
    events: Events,
    schema: Schema,
    read_options: Reading,
    pending_case_ids: list[str],
    is_complete: bool,
) -> detection.CaseStatus:
    """Detect the open cases. Published benchmarks treat a catalogue log as complete, with no open case."""
    if is_complete:
        return detection.mark_all_completed(events)
    end_activities = read_options.end_activity
    export_time = parse_export_time(read_options.export_time, events)
    if end_activities != (detection.NO_END_ACTIVITY,):
        names = [name for name in end_activities if name not in schema.end_activities]
        detection.validate_end_activities(events, names)
        end_activities = (*names, *schema.end_activities)
    keeps_tie_order = bool(schema.order or read_options.sort_by)
    return detection.detect_open_cases(
        events,
        end_activities,
        None,
        pending_case_ids,
        export_time=export_time,
        keeps_tie_order=keeps_tie_order,
        cancelled_case_ids=find_cancelled_cases(table, schema.cancellation_columns, events, pending_case_ids),
    )


def _exclude_columns(table: pd.DataFrame, schema: Schema, columns: set[str]) -> tuple[Schema, Events]:
    """Remove `columns` from `schema`, and rebuild the events so that no value derived from them remains."""
    optional_columns = columns - set(schema.required_columns)
    attribute_types = {name: dtype for name, dtype in schema.attributes.items() if name not in columns}
    roles = {role: column for role, column in schema.roles.items() if column not in optional_columns}
    schema = replace(schema, attributes=attribute_types, roles=roles)
    events = schema.read_events(table)
    attributes = {name: values for name, values in events.attributes.items() if name not in columns}
    return schema, replace(events, attributes=attributes)


def _check_limits(events: Events, schema: Schema) -> None:
    remedy = "If that is not the {0} column, set --{0}."
    subject = f"The number of distinct activities in column {schema.activity!r} is"
    limits.check_limit(len(events.activity.names), limits.MAX_ACTIVITIES, subject, remedy.format("activity"))
    subject = f"The number of events of the longest case in column {schema.case!r} is"
    limits.check_limit(int(events.lengths.max()), limits.MAX_CASE_EVENTS, subject, remedy.format("case"))


def _check_expected_counts(log_name: str, card: Card, events: Events) -> None:
    counts = {"cases": len(events.ids), "events": len(events), "activities": len(events.activity.names)}
    if card.counts and counts != card.counts.model_dump():
        raise UserError(
            f"The card of {log_name} expects {card.counts}, but the file has {counts}. To use this version "
            "of the file, pass its path to --log and specify its columns."
        )
