"""Tables of steps with start and end times, cancelled engine instances, and totals rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from tests.support import get_sample_file
from zoo.data.cancellations import find_cancelled_cases
from zoo.errors import UserError

END_AT_C = api.Reading(end_activity="C")


def build_step_table(traces):
    table = build_trace_table(traces).rename(columns={"timestamp": "start"})
    minutes = np.random.default_rng(0).integers(2, 50, len(table))
    return table.assign(end=table["start"] + pd.to_timedelta(minutes, "min"), cost=minutes * 1.5)


def test_read_events_starts_case_at_first_step_without_revealing_it():
    table = build_step_table([*["ABC"] * 5, "A"])
    table.loc[15, "end"] = pd.NaT
    events = open_log(table, api.Reading(keep="cost")).events
    assert (events.time[events.first_rows].view("datetime64[us]") == table["start"].iloc[::3]).all()
    assert set(events.activity[events.first_rows].text()) == {"Created"}
    assert np.isnan(events.attributes["cost"][events.first_rows]).all()
    assert events.lengths.tolist() == [4, 4, 4, 4, 4, 1]


def test_read_events_starts_at_first_end_for_released_schema():
    table = build_step_table(["ABC"] * 5)
    events = replace(open_log(table).schema, starts_at_first_step=False).read_events(table)
    assert (events.time.view("datetime64[us]") == table["end"]).all()


@pytest.mark.parametrize(
    ("column", "normal", "cancelled"),
    [
        ("ACT_INST_STATE_", 4, 2),
        ("DELETE_REASON_", None, "Customer withdrew"),
        ("deleteReason", "completed", "deleted"),
        ("canceled", False, True),
        ("STATE_", "COMPLETED", "EXTERNALLY_TERMINATED"),
    ],
)
def test_open_log_closes_case_only_if_last_step_is_cancelled(column, normal, cancelled):
    table = build_step_table([*["ABC"] * 5, "AB", "AB", "AB"])
    table[column] = [cancelled if row in (16, 17, 19) else normal for row in range(len(table))]
    table.loc[20, "end"] = pd.NaT
    log = open_log(table, END_AT_C)
    assert log.events.ids[log.case_status.is_open].tolist() == ["c6", "c7"]


def test_open_log_closes_case_at_pi_abort():
    table = build_trace_table(["ABC", "AB", "AB"])
    log = open_log(table.assign(lifecycle=[*["complete"] * 4, "pi_abort", "complete", "ate_abort"]), END_AT_C)
    assert log.events.ids[log.case_status.is_open].tolist() == ["c2"]


def test_find_cancelled_cases_ignores_cancellation_after_cutoff():
    table = build_step_table(["AB"]).assign(STATE_="EXTERNALLY_TERMINATED")
    events = open_log(table).events
    cutoffs = events.time[-2:]
    assert [find_cancelled_cases(table, ["STATE_"], events, [], time) for time in cutoffs] == [[], ["c0"]]


ROWS = "case,activity,timestamp,cost\n1,A,2025-01-02 10:00,2\n1,B,2025-01-03 10:00,3\n"


@pytest.mark.parametrize(
    "footer",
    ["Total,,,5", "Gesamtergebnis,2,,5", ",Sum,,5 h", ",,,5", "2,,Total,5", "Total,,,5\nFilter: all,,,"],
)
def test_open_log_skips_totals_row(tmp_path, footer):
    (tmp_path / "log.csv").write_text(ROWS + footer)
    log = open_log(tmp_path / "log.csv")
    assert len(log.events) == 2
    assert "totals row" in log.diagnostics.warnings[0]


@pytest.mark.parametrize("row", ["2,,,5", "Total,,2025-01-04 10:00,5", "7,Total,,5", ",,,6"])
def test_open_log_rejects_last_event_with_empty_cell(tmp_path, row):
    (tmp_path / "log.csv").write_text(ROWS + row)
    with pytest.raises(UserError, match="is empty in data row 3"):
        open_log(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("name", "case_count", "activity_count"),
    [
        ("changelog_authors_in_bursts", 395, 4),
        ("engine_history", 191, 5),
        ("engine_cancelled_instances", 191, 5),
        ("total_row", 395, 4),
    ],
)
def test_inspect_reads_ticket_sample_without_options(name, case_count, activity_count):
    description = api.inspect(get_sample_file("failing/tickets", f"{name}.csv"))
    keys = ("cases", "activities", "running_cases", "end_activities")
    assert [description[key] for key in keys] == [case_count, activity_count, 25, ["Done"]]
