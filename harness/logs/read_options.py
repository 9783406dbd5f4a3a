"""The options for reading a log, as set on the command line, in Python or in a dataset card."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from zoo.errors import UserError

#: The command-line help text of each field of `Reading`.
OPTION_HELP = {
    "case": "The case id column.",
    "activity": "The activity column.",
    "timestamp": "The timestamp column, or a date column and a time-of-day column as Date,Time.",
    "resource": "The resource column, or 'none'.",
    "lifecycle": "The lifecycle column, whose value is appended to the activity, or 'none'.",
    "sort_by": "The numeric column that orders events with equal timestamps, or 'none' for row order.",
    "date_format": "day-first, month-first, year-first, epoch-s, epoch-ms, excel, or a strptime pattern.",
    "table_layout": "What a row is: events, cases, changelog, intervals or snapshots. Detected by default.",
    "created_at": "The column with each case's creation time, or 'none'.",
    "timezone": "The zone of timestamps without an offset, and of all output, such as Europe/Berlin.",
    "export_time": "When the log was exported, such as 2025-03-31T08:00. Estimated by default.",
    "encoding": "The encoding of a text file, such as cp1250.",
    "sheet": "The workbook sheet that contains the events.",
    "table": "The database table or view that contains the events, as name or schema.name.",
    "query": "A SELECT statement that returns the events, or a .sql file that contains one.",
    "object_type": "The OCEL object type whose objects are the cases.",
    "case_table": "A second file with one row of attributes per case.",
    "end_activity": "An activity that completes a case, or 'none' to skip open-case detection. Repeatable.",
    "keep": "A column to use even if it is detected as leaky or excluded by the card. Repeatable.",
    "ignore": "A column to exclude from the model inputs. Repeatable.",
}
#: The options that accept several values.
REPEATABLE_OPTIONS = ("end_activity", "keep", "ignore")


@dataclass(frozen=True)
class Reading:
    """Options for reading a log. Columns that are not specified are inferred from their names or values.

    Args:
        case: The case id column.
        activity: The activity column.
        timestamp: The timestamp column, or a date column and a time-of-day column as `"Date,Time"`.
        resource: The resource column, or `"none"`.
        lifecycle: The lifecycle column, whose value is appended to the activity, or `"none"`.
        date_format: `"day-first"`, `"month-first"`, `"year-first"`, `"epoch-s"`, `"epoch-ms"`, `"excel"`,
            or a `strptime` pattern.
        object_type: The OCEL object type whose objects are the cases.
        case_table: The path of a second file with one row of attributes per case.
        end_activity: The activity or activities that complete a case. `"none"` skips open-case detection.
        keep: One or more columns to use even if they are detected as leaky or excluded by the card.
        ignore: One or more columns to exclude from the model inputs.
        sort_by: The numeric column that orders events with equal timestamps, or `"none"` for row order.
        encoding: The encoding of a text file, such as `"cp1250"`.
        sheet: The workbook sheet that contains the events.
        table: The database table or view that contains the events, as `"name"` or `"schema.name"`.
        query: A SELECT statement that returns the events, or a `.sql` file that contains one.
        table_layout: What a row is: `"events"`, `"cases"`, `"changelog"`, `"intervals"` or `"snapshots"`.
        created_at: The column with each case's creation time, or `"none"`.
        timezone: The zone of timestamps without an offset, and of all output, such as `"Europe/Berlin"`.
        export_time: When the log was exported, such as `"2025-03-31T08:00"`.

    Example:
        reading = api.Reading(case="Ticket", ignore=["closed_by", "rating"])
    """

    case: str | None = None
    activity: str | None = None
    timestamp: str | None = None
    resource: str | None = None
    lifecycle: str | None = None
    date_format: str | None = None
    object_type: str | None = None
    case_table: str | None = None
    end_activity: Sequence[str] = ()
    keep: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sort_by: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    table_layout: str | None = None
    created_at: str | None = None
    timezone: str | None = None
    export_time: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.case_table, str | PathLike | None):
            raise UserError(
                f"case_table has the unsupported type {type(self.case_table).__name__}. Pass the path of a "
                "file with one row per case, or merge its columns into the log."
            )
        for name in REPEATABLE_OPTIONS:
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))

    @property
    def query_file(self) -> Path | None:
        # `query` is a path if it is a single line that ends in .sql.
        is_path = self.query and self.query.lower().endswith(".sql") and "\n" not in self.query
        return Path(str(self.query)).expanduser() if is_path else None

    def over(self, other: Self) -> Self:
        """Return these options, with unset ones taken from `other`. `keep` and `ignore` are united."""
        options = {name: value or getattr(other, name) for name, value in vars(self).items()}
        default_keep = [column for column in other.keep if column not in self.ignore]
        default_ignore = [column for column in other.ignore if column not in self.keep]
        options["keep"] = dict.fromkeys([*self.keep, *default_keep])
        options["ignore"] = dict.fromkeys([*self.ignore, *default_ignore])
        if self.table or self.query:
            options |= {"table": self.table, "query": self.query}
        return type(self)(**options)
