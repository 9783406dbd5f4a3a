"""Tests of the layouts `intervals` and `snapshots`."""

import numpy as np
import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from tests.support import get_sample_file
from zoo.errors import UserError

START = pd.Timestamp("2025-01-01")
EXPORT_TIME = START + pd.Timedelta(days=40)
ENGLISH, FINNISH = ("New", "Working", "Waiting", "Done"), ("Uusi", "Kesken", "Odottaa", "Valmis")


def simulate_changes(seed, statuses=ENGLISH):
    """Return the status changes of 60 tickets until `EXPORT_TIME`, at most one per ticket and day."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(60):
        path = [statuses[0], *statuses[1:3] * rng.integers(0, 2), statuses[1], statuses[3]]
        days = rng.integers(0, 35) + np.cumsum(rng.integers(1, 6, len(path)))
        times = START + pd.to_timedelta(days, "D")
        rows += [(f"T{index:02}", status, time) for status, time in zip(path, times, strict=True)]
    changes = pd.DataFrame(rows, columns=["ticket", "status", "time"])
    return changes[changes["time"] <= EXPORT_TIME].reset_index(drop=True)


def to_intervals(changes):
    return changes.assign(until=changes.groupby("ticket")["time"].shift(-1))


def to_snapshots(changes):
    states = changes.pivot(index="time", columns="ticket", values="status")
    return (
        states.reindex(pd.date_range(START, EXPORT_TIME, name="day"))
        .ffill()
        .stack()
        .dropna()
        .reset_index(name="status")
    )


def assert_same_events(log, changes, end_activity):
    events = log.events
    assert events.ids[events.sequence].tolist() == changes["ticket"].tolist()
    assert events.activity.text().tolist() == changes["status"].tolist()
    assert events.time.tolist() == changes["time"].dt.as_unit("us").astype(int).tolist()
    expected_open = changes.groupby("ticket")["status"].last() != end_activity
    assert log.case_status.is_open.tolist() == expected_open.tolist()


@pytest.mark.parametrize("statuses", [ENGLISH, FINNISH])
@pytest.mark.parametrize(
    ("seed", "current_end"), list(enumerate([pd.NaT, EXPORT_TIME, pd.Timestamp("2099-12-31")]))
)
def test_open_log_intervals_round_trip(seed, current_end, statuses):
    changes = simulate_changes(seed, statuses)
    table = to_intervals(changes).fillna({"until": current_end}).sample(frac=1, random_state=seed)
    log = open_log(table.assign(span=(table["until"] - table["time"]).dt.days))
    assert_same_events(log, changes, statuses[-1])
    assert not log.events.attributes


def test_open_log_intervals_without_end_status():
    changes = simulate_changes(0)
    log = open_log(to_intervals(changes).query("status != 'Done'"))
    assert_same_events(log, changes.replace({"Done": "Ended"}), "Ended")


def test_open_log_detects_events_layout_for_step_table():
    table = to_intervals(simulate_changes(0)).query("status != 'Done'")
    table = table.set_axis(["case", "activity", "start", "end"], axis="columns")
    assert open_log(table).schema.layout is None


@pytest.mark.parametrize(("seed", "statuses"), list(enumerate([ENGLISH, FINNISH])))
def test_open_log_snapshots_round_trip(seed, statuses):
    changes = simulate_changes(seed, statuses)
    log = open_log(to_snapshots(changes).sample(frac=1, random_state=seed))
    assert_same_events(log, changes, statuses[-1])


def test_open_log_snapshots_of_open_tickets():
    changes = simulate_changes(0)
    log = open_log(to_snapshots(changes).query("status != 'Done'"))
    assert_same_events(log, changes.replace({"Done": "Ended"}), "Ended")


def test_open_log_snapshots_with_gap():
    table = to_snapshots(simulate_changes(0)).query("status != 'Done'")
    log = open_log(table[~table["day"].between("2025-01-20", "2025-01-25")])
    times = pd.Series(log.events.time.astype("datetime64[us]"))
    assert not times.between("2025-01-20", "2025-01-25").any()
    assert "The longest lasts 7 days from 2025-01-19" in " ".join(log.diagnostics.warnings)


def test_open_log_snapshots_with_incomplete_key():
    table = to_snapshots(simulate_changes(0)).query("status != 'Done'")
    later_table = table.assign(day=table["day"] + pd.Timedelta(days=41), version="2")
    table = pd.concat([table.assign(version="1"), later_table], ignore_index=True)
    with pytest.raises(UserError, match="--case ticket,version"):
        open_log(table)
    assert len(open_log(table, Reading(case="ticket,version")).events.ids) == 2 * table["ticket"].nunique()


@pytest.mark.parametrize("layout", ["cases", "intervals"])
def test_open_log_requested_layout_does_not_fit(layout):
    with pytest.raises(UserError, match=f"--table-layout {layout} needs"):
        open_log(simulate_changes(0), Reading(table_layout=layout))


@pytest.mark.parametrize(
    ("name", "event_count", "open_count"),
    [
        ("daily_snapshots", 338, 24),
        ("status_periods_end_at_export", 1696, 25),
        ("status_periods_open_ended", 1696, 25),
    ],
)
def test_open_log_status_layout_samples(name, event_count, open_count):
    log = open_log(get_sample_file("failing/tickets", f"{name}.csv"))
    assert (len(log.events), log.case_status.is_open.sum()) == (event_count, open_count)
    assert log.case_status.end_activities == ["Done"]
