"""Reads the worklist files that `predict --out` wrote, and scores their risks against a later log."""

import glob
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from harness.logs.read_options import Reading
from harness.logs.readers.files import get_format_suffix, read_table
from harness.problems.deadline_config import DeadlineConfig
from harness.promotion.deadlines.history import CaseHistory
from harness.scoring.deadline_metrics import compute_deadline_scores, has_scorable_rows
from harness.scoring.deadline_results import DeadlineScores
from zoo.data.events import UNITS, Array
from zoo.data.parsing.cells import to_timestamps
from zoo.data.timezones import convert_to_utc
from zoo.errors import UserError, format_list
from zoo.inference.deadlines.timeline import Deadlines
from zoo.inference.heads.base import Prefixes
from zoo.inference.predictor import ModelMetadata
from zoo.limits import check_limit

_SUFFIXES = (".csv", ".xlsx", ".txt", ".gz")
_MAX_FILE_COUNT = 2000
# At most this fraction of the listed cases may be absent from the log, or have another due time there.
_MAX_MISMATCH_FRACTION = 0.2


def list_worklist_paths(items: Sequence[str | Path]) -> list[Path]:
    """Expand `items`, each a file, a directory of CSV and xlsx files, or a glob pattern, to files."""
    paths: list[Path] = []
    for item in items:
        if (path := Path(item).expanduser()).is_dir():
            matches = [child for child in path.iterdir() if child.suffix.lower() in _SUFFIXES]
        else:
            matches = [path] if path.is_file() else list(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not matches:
            raise UserError(f"--worklist {str(item)!r} matches no file. Pass files that predict --out wrote.")
        paths += sorted(matches)
    check_limit(len(paths), _MAX_FILE_COUNT, "The number of --worklist files is", "Pass a shorter period.")
    return list(dict.fromkeys(paths))


def read_worklists(paths: Sequence[Path], metadata: ModelMetadata) -> pd.DataFrame:
    """Read `paths` as one table with `sequence`, `as_of`, `due_time` (both UTC), `risk` and `is_paused`.

    Rows without a risk are dropped. Files with the same `as_of`, such as one per team, form one worklist.
    """
    rows = pd.concat([_read_worklist(path, metadata) for path in paths], ignore_index=True)
    rows = rows.dropna().drop_duplicates()
    if rows.empty:
        raise UserError("The --worklist files have no case with a deadline and a risk.")
    if len(conflicts := rows[rows.duplicated(["as_of", "sequence"])]):
        raise UserError(
            f"The --worklist files have several risks for the case {conflicts['sequence'].iloc[0]!r} as of "
            f"{conflicts['as_of'].iloc[0]}. Pass the files of one model and one deadline."
        )
    return rows


def _read_worklist(path: Path, metadata: ModelMetadata) -> pd.DataFrame:
    remedy = f"Pass a .csv or .xlsx file as predict --deadline --out wrote it for the task {metadata.task}."
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"Cannot read the worklist {path}. {remedy}")
    try:
        options = Reading(sheet="Sheet1") if get_format_suffix(path) == ".xlsx" else None
        return _parse_worklist(read_table(path, options), metadata)
    except UserError as error:
        raise UserError(f"Cannot read the worklist {path}. {error} {remedy}") from None


def _parse_worklist(table: pd.DataFrame, metadata: ModelMetadata) -> pd.DataFrame:
    """Extract the columns of `read_worklists`. With several models, `deadline` and `risk` name their task."""

    def get_cells(name: str, alternative: str = "") -> pd.Series:
        if (column := alternative if alternative in table else name) not in table:
            raise UserError(f"It lacks the column {name!r}, and has {format_list(table.columns, 8)}.")
        cells = table[column].astype("str")
        return cells.where(cells != "")

    ids, as_of = get_cells(metadata.id_column, f"{metadata.id_column} (log)"), get_cells("as_of")
    due_cells, risk_cells = (get_cells(name, f"{metadata.task} {name}") for name in ("deadline", "risk"))
    risk = pd.to_numeric(risk_cells, errors="coerce")
    if len(invalid_cells := risk_cells[risk_cells.notna() & ~risk.between(0, 1)]):
        raise UserError(f"A risk must be between 0 and 1, not {invalid_cells.iloc[0][:80]!r}.")
    if (time_count := as_of.nunique()) > 1:
        raise UserError(f"It has {time_count:,} values of as_of, as with --as-of latest, and must have one.")
    timezone = next(iter(get_cells("timezone").dropna()), None) if "timezone" in table else None
    columns = {
        "sequence": ids,
        "as_of": convert_to_utc(to_timestamps(as_of), timezone),
        "due_time": convert_to_utc(to_timestamps(due_cells), timezone),
        "risk": risk,
        "is_paused": "note" in table and get_cells("note").str.contains("clock paused", na=False),
    }
    return pd.DataFrame(columns)


def score_issued_worklists(
    history: CaseHistory, issued: pd.DataFrame, config: DeadlineConfig
) -> DeadlineScores:
    """Score the table of `read_worklists` against the outcomes in `history`.

    Without `config.options.deadline`, the due times are those of the files.

    Raises:
        UserError: The log or the SLA does not match the files, or no outcome is known yet.
    """
    events, tables = history.problem.events, []
    if issued["is_paused"].any() and not config.options.pause_statuses:
        raise UserError(
            "The worklists have cases whose clock is paused, so their deadlines have moved since. Repeat the "
            "--deadline and --pause-status that predict was given."
        )
    # A CSV file escapes an id that resembles a formula with an apostrophe.
    ids = issued["sequence"]
    issued = issued.assign(sequence=ids.where(ids.isin(events.ids), ids.str.removeprefix("'")))
    is_in_log = issued["sequence"].isin(events.ids)
    if (missing_fraction := 1 - is_in_log.mean()) > _MAX_MISMATCH_FRACTION:
        raise UserError(
            f"{missing_fraction:.0%} of the worklists' rows have a case that is not in the log, such as "
            f"{issued['sequence'][~is_in_log].iloc[0]!r}. Pass a later export that includes the closed cases."
        )
    issued = issued[issued["due_time"] >= issued["as_of"]]
    for as_of, worklist in issued.groupby(issued["as_of"].to_numpy().view(np.int64)):
        tables += _match_worklist(history, worklist.set_index("sequence"), int(as_of))
    rows = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    if not has_scorable_rows(rows):
        raise UserError(
            "No case of the worklists was open, not yet late, and due before the end of the log. Pass a "
            "later export."
        )
    if (moved_fraction := rows["has_other_due_time"].mean()) > _MAX_MISMATCH_FRACTION:
        raise UserError(
            f"--deadline {config.label!r} gives another due time than the worklists in {moved_fraction:.0%} "
            "of their rows. Repeat the options that predict was given, or omit --deadline."
        )
    notes = []
    if dropped_count := len(issued) - len(rows):
        notes.append(
            f"{dropped_count:,} of {len(issued):,} rows are left out, because the log lacks their case, "
            "or shows it as completed or late at as_of."
        )
    label, timezone = config.label or "as in the worklists", history.problem.log.schema.timezone
    return compute_deadline_scores(
        rows, rows["risk"].to_numpy(), config.daily_budget, label, "", timezone, notes
    )


def _match_worklist(history: CaseHistory, worklist: pd.DataFrame, as_of: int) -> list[pd.DataFrame]:
    """Return the outcome table of one `worklist`, indexed by case id, or nothing if no case is pending."""
    events = history.problem.events
    # `predict` sees an event at exactly `as_of`. With dates only, such an event is of the following day.
    rows = history.find_open_rows(as_of + (not events.resolution))
    rows = rows[pd.Index(events.ids[events.sequence[rows]]).isin(worklist.index)]
    if not len(rows):
        return []
    prefixes = history.build_prefixes(rows, as_of)
    worklist = worklist.loc[prefixes.events.ids]
    due_times = worklist["due_time"].to_numpy("datetime64[us]")
    deadlines = _resolve_deadlines(history, prefixes, due_times)
    table = history.build_outcome_table(rows, prefixes, deadlines)
    table["risk"] = worklist["risk"].to_numpy()
    table["has_other_due_time"] = abs(table["due_time"] - due_times.view(np.int64)) > UNITS["minutes"]
    return [table[history.find_pending_cases(rows, deadlines)]]


def _resolve_deadlines(history: CaseHistory, prefixes: Prefixes, issued_due_times: Array) -> Deadlines:
    """Apply the SLA if there is one, and otherwise use the `issued_due_times`."""
    if history.options.deadline:
        return history.compute_deadlines(prefixes)
    return Deadlines.from_due_times(issued_due_times, prefixes.events, prefixes.as_of)
