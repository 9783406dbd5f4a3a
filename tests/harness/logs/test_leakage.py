import numpy as np
import pandas as pd
import pytest

from harness.logs.diagnostics.drift import detect_drift
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import START_TIME, build_trace_table
from tests.support import get_data_file, simulate_order_table, truncate_log
from zoo.features.text import is_free_text


def build_leaky_table(seed):
    """Build a log with leaky columns (`leak_*`) and valid ones (`valid_*`)."""
    table, rng = simulate_order_table(600, seed), np.random.default_rng(seed)
    by_case = table.groupby("case", observed=True)
    case = table["case"].cat.codes.to_numpy()
    start, end = by_case["timestamp"].transform("min"), by_case["timestamp"].transform("max")
    return table.assign(
        leak_path=table["activity"].astype(str).groupby(case).transform("".join).factorize()[0],
        leak_ending=by_case["activity"].transform("last").cat.rename_categories(lambda name: name[::-1]),
        leak_length=by_case["activity"].transform("size"),
        leak_duration=(end - start).dt.total_seconds(),
        leak_end_day=end.dt.floor("D"),
        leak_closed=end + pd.Timedelta(days=30),
        leak_next=by_case["timestamp"].shift(-1),
        leak_left=(end - table["timestamp"]).dt.total_seconds(),
        leak_wait=-by_case["timestamp"].diff(-1).dt.total_seconds(),
        leak_steps_left=by_case.cumcount(ascending=False),
        leak_next_step=by_case["activity"].shift(-1),
        leak_with_a_gap=(end - start).dt.days.mask(table.index == 0),
        leak_status=np.where(by_case["activity"].transform("last") == "Reject order", "lost", "won"),
        leak_in_time=(end - start).dt.days < 10,
        leak_took=(end - start).dt.days.astype(str) + " days",
        leak_closed_month=end.dt.strftime("%b %Y"),
        leak_reworked=(table["activity"] == "Rework").groupby(case).transform("any"),
        leak_reminders=(table["activity"] == "Send reminder").groupby(case).transform("sum"),
        leak_key=rng.permutation(600)[case],
        valid_step=by_case.cumcount(),
        leak_month=start.dt.strftime("%B"),
        leak_number=case + 1000,
        leak_row=np.arange(len(table)),
        leak_event_id=[f"e{row}" for row in range(len(table))],
        valid_deadline=start + pd.Timedelta(days=14),
        valid_estimate=start + (end - start) * rng.lognormal(0, 0.6, 600)[case],
        valid_region=rng.choice(list("NESW"), 600)[case],
        valid_customer=rng.integers(200, size=600)[case].astype(str) + "x",
        valid_opened=start,
        valid_verdict=np.where(table["activity"] == "Reject order", "no", None),
    )


@pytest.mark.parametrize("seed", range(3))
def test_detect_leaky_columns_finds_exactly_injected_leaks(seed):
    table = build_leaky_table(seed)
    assert set(open_log(table).excluded) == {name for name in table if name.startswith("leak")}


def test_open_log_keep_overrides_leakage_exclusion():
    assert "leak_path" in open_log(build_leaky_table(0), Reading(keep=("leak_path",))).events.attributes


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("Helpdesk.xes.gz", {"case:variant", "case:variant-index"}),
        ("BPI_Challenge_2013_closed_problems.xes.gz", {"case:variant", "case:variant-index"}),
        ("env_permit.xes.gz", {"case:enddate", "concept:instance"}),
        ("nasa.xes.gz", {"apprun:nanotime"}),
        # The diagnosis is set almost only for patients who are admitted later.
        ("SEPSIS.xes.gz", {"Diagnose"}),
    ],
)
def test_detect_leaky_columns_matches_known_leaks_of_public_logs(file, expected):
    assert set(open_log(get_data_file(file)).excluded) == expected


def test_detect_leaky_columns_finds_status_coarser_than_end_activities():
    status_by_trace = {"ABCZ": "won", "ABDZ": "won", "ABEZ": "lost", "ABFZ": "lost"}
    traces = np.random.default_rng(0).choice(list(status_by_trace), 300)
    table = build_trace_table(traces).assign(x=np.repeat([status_by_trace[trace] for trace in traces], 4))
    assert open_log(table).excluded == {"x": "leakage: it is determined by the case's last activities"}


def test_detect_leaky_columns_finds_value_missing_in_open_cases():
    table, open_ids = truncate_log(simulate_order_table(1500))
    rating = np.random.default_rng(0).integers(1, 6, 1500)[table["case"].cat.codes]
    assert set(open_log(table.assign(x=np.where(table["case"].isin(open_ids), np.nan, rating))).excluded) == {
        "x"
    }


def test_detect_leaky_columns_finds_bpic15_end_date_and_phase():
    excluded = set(open_log(get_data_file("BPIC15_1.xes.gz")).excluded)
    assert {"case:endDate", "case:last_phase", "case:caseStatus"} <= excluded
    assert not excluded & {"case:parts", "case:Responsible_actor", "case:endDatePlanned"}


def build_ticket_table(case_count=600):
    """Build a leakage-free log of tickets that are reassigned, resolved and then closed."""
    rng, rows = np.random.default_rng(0), []
    for case in range(case_count):
        activities = ["Open", *["Assign"] * rng.integers(1, 5), "Resolve", "Close"]
        times = START_TIME + pd.to_timedelta(
            2 * case + rng.exponential(30, len(activities)).cumsum(), unit="h"
        )
        agents = [*rng.choice(list("abcdefgh"), len(activities) - 1), "system"]
        topic = rng.choice(["mail", "print", "network"])
        rows += [(f"c{case}", *event, topic) for event in zip(activities, times, agents, strict=True)]
    return pd.DataFrame(rows, columns=["case", "activity", "timestamp", "agent", "topic"])


def broadcast_activity_value(table, activity, column):
    """Broadcast the value of `column` at `activity` to all rows of its case."""
    return table[column].where(table["activity"] == activity).groupby(table["case"]).transform("last")


def test_detect_leaky_columns_finds_value_set_only_after_milestone():
    table = truncate_log(build_ticket_table())[0]
    code = (table["case"].str[1:].astype(int) % 5).astype(str) + "x"
    is_resolved = broadcast_activity_value(table, "Resolve", "agent").notna()
    is_closed = broadcast_activity_value(table, "Close", "agent").notna()
    excluded = open_log(
        table.assign(x=code.where(is_resolved, "?"), y=code.where(is_closed, "none yet"))
    ).excluded
    assert set(excluded) == {"x", "y"}
    assert "reached 'Resolve'" in excluded["x"]


def test_detect_leaky_columns_finds_final_values_and_case_counts():
    table = build_ticket_table()
    is_noisy = table["case"].str.endswith("00")
    is_handover = (table["agent"] != table["agent"].shift()) & (table["activity"] != "Open")
    table = table.assign(
        who=broadcast_activity_value(table, "Resolve", "agent").mask(is_noisy, "other").str.upper(),
        when=broadcast_activity_value(table, "Resolve", "timestamp"),
        count=is_handover.groupby(table["case"]).transform("sum").mask(is_noisy, 0),
        opener=broadcast_activity_value(table, "Open", "agent").str.upper(),
    )
    assert set(open_log(table).excluded) == {"who", "when", "count"}


def test_detect_leaky_columns_uses_name_only_for_case_constant_column():
    table = build_ticket_table(100)
    code = (table["case"].str[1:].astype(int) % 5).astype(str) + "x"
    leaky_names = ["closeCode", "Resolution type", "case:status", "FINAL_GRADE"]
    valid_names = ["marital status", "planned closure", "disclosure", "last name"]
    table = table.assign(
        **dict.fromkeys(leaky_names + valid_names, code), outcome=code.where(table["activity"] == "Close")
    )
    assert set(open_log(table).excluded) == set(leaky_names)


def test_detect_calendar_period_ignores_rare_value_at_log_end():
    table = build_ticket_table()
    is_late = table["case"].str[1:].astype(int) >= 595
    assert open_log(table.assign(contact=np.where(is_late, "Email", "Phone"))).excluded == {}


@pytest.mark.parametrize("name", ["Lifecycle", "Participant"])
def test_detect_leaky_columns_finds_outcome_with_role_name(name):
    traces = np.random.default_rng(0).choice(["ABCW", "ABCL"], 100)
    log = open_log(
        build_trace_table(traces).assign(**{name: np.repeat([trace[-1].lower() for trace in traces], 4)})
    )
    assert (set(log.excluded), log.schema.roles) == ({name}, {})
    assert log.events.activity.names.tolist() == list("ABCLW")


def test_open_log_does_not_append_ignored_lifecycle():
    table = build_trace_table(["AA", "AA"]).assign(Lifecycle=["start", "complete"] * 2)
    log = open_log(table, Reading(ignore="lifecycle"))
    assert (log.events.activity.names.tolist(), log.schema.columns) == (
        ["A"],
        ["case", "activity", "timestamp"],
    )


def test_detect_drift_warns_only_if_column_is_blank_in_open_cases():
    table = build_ticket_table(200)
    schema, (inference_table, open_ids) = open_log(table).schema, truncate_log(table)

    def list_warnings(rows):
        events = schema.read_events(rows)
        return list(
            detect_drift(schema, events.activity.names, rows, events, np.isin(events.ids, list(open_ids)), {})
        )

    assert list_warnings(inference_table) == []
    topics = inference_table["topic"].mask(inference_table["case"].isin(open_ids), "?")
    (warning,) = list_warnings(inference_table.assign(topic=topics))
    assert "'topic' is blank for 100% of the open cases" in warning


def test_detect_leaky_columns_finds_servicenow_closure_columns():
    excluded = set(open_log(get_data_file("incident_event_log.zip")).excluded)
    # A case starts at `opened_at`, which precedes `sys_created_at`.
    assert excluded == {"closed_at", "closed_code", "resolved_at", "resolved_by", "sys_created_at"}


def test_open_log_excludes_short_phrase_that_names_next_activity():
    table, rng = simulate_order_table(600), np.random.default_rng(0)
    next_activity = table.groupby("case", observed=True)["activity"].shift(-1).astype("str")
    teams = rng.choice([f"team{letter}" for letter in "abcdefghijkl"], len(table))
    table["plan"] = next_activity.fillna("nothing").str.replace(" ", "").str.lower() + " by " + teams
    assert is_free_text(
        open_log(table, Reading(keep="plan")).events.attributes["plan"], table.index.to_numpy()
    )
    assert "plan" in open_log(table).excluded
