"""Tests of tables with one row per case."""

import numpy as np
import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from tests.support import get_sample_file
from zoo.errors import UserError

STAGES = ["new", "working", "resolved", "closed", "cancelled"]
# For each system: the date format, the name of each exported column, and the status of each of `STAGES`.
EXPORTS = {
    "servicenow": (
        "%d-%m-%Y %H:%M:%S",
        "id=number;created=opened_at;copy=sys_created_on;status=state;resolved=resolved_at;closed=closed_at;"
        "updated=sys_updated_on;due=due_date;assignee=assigned_to;count=sys_mod_count;priority=priority",
        "New,On Hold,Resolved,Closed,Canceled",
    ),
    "servicenow_codes": (
        "%Y-%m-%d %H:%M:%S",
        "id=number;created=opened_at;status=state;resolved=resolved_at;final=closed_at;priority=priority",
        "1,2,6,7,8",
    ),
    "jira": (
        "%d/%b/%y %I:%M %p",
        "summary=Summary;id=Issue key;serial=Issue id;status=Status;priority=Priority;assignee=Assignee;"
        "created=Created;updated=Updated;viewed=Last Viewed;resolved=Resolved;due=Due date",
        "To Do,In Review,Done,Done,Cancelled",
    ),
    "jira_without_resolution_date": (
        "%d/%b/%y %I:%M %p",
        "id=Issue key;status=Status;priority=Priority;created=Created;updated=Updated",
        "To Do,In Review,Done,Done,Cancelled",
    ),
    "glpi": (
        "%d-%m-%Y %H:%M",
        "serial=ID;summary=Titre;status=Statut;updated=Dernière modification;created=Date d'ouverture;"
        "priority=Priorité;assignee=Attribué à - Technicien;due=Temps de résolution;"
        "resolved=Date de résolution;closed=Date de clôture",
        "Nouveau,En cours (Attribué),Résolu,Clos,Annulé",
    ),
    "azure_devops": (
        "%m/%d/%Y %I:%M:%S %p",
        "serial=ID;summary=Title;assignee=Assigned To;status=State;priority=Priority;created=Created Date;"
        "started=Activated Date;resolved=Resolved Date;closed=Closed Date;updated=Changed Date;"
        "due=Target Date;count=Comment Count",
        "New,Active,Resolved,Closed,Removed",
    ),
    "unknown_language": (
        "%d.%m.%Y %H:%M",
        "id=Tunnus;priority=Kiireellisyys;status=Tila;created=Luotu;started=Aloitettu;final=Suljettu;"
        "updated=Muokattu",
        "Uusi,Kesken,Ratkaistu,Valmis,Peruttu",
    ),
}


def simulate_tickets(seed=0, count=120):
    rng = np.random.default_rng(seed)

    def add_delay(times):
        return times + pd.to_timedelta(rng.integers(5, 9_000, count), "min")

    stage = pd.Series(rng.choice(STAGES, count, p=[0.1, 0.15, 0.1, 0.55, 0.1]))
    created = pd.Series(pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 200_000, count), "min"))
    started = add_delay(created).where(stage != "new")
    resolved = add_delay(started).where(stage.isin(["resolved", "closed"]))
    closed = add_delay(resolved).where(stage == "closed")
    updated = add_delay(closed.fillna(resolved).fillna(started).fillna(created))
    return pd.DataFrame(
        {
            "id": [f"INC{index:04}" for index in range(count)],
            "serial": np.arange(count) + 100,
            "summary": [f"Printer {index} is broken" for index in range(count)],
            "stage": stage,
            "created": created,
            "copy": created,
            "started": started,
            "resolved": resolved,
            "closed": closed,
            "final": resolved.mask(stage == "cancelled", updated),
            "updated": updated,
            "viewed": add_delay(updated),
            "due": add_delay(created).dt.ceil("D"),
            "assignee": rng.choice(["ann", "bob", "eve"], count),
            "count": rng.integers(0, 9, count),
            "priority": rng.choice(["low", "high"], count),
        }
    )


def export_tickets(tickets, system):
    date_format, columns, statuses = EXPORTS[system]
    names = dict(pair.split("=") for pair in columns.split(";"))
    table = tickets.assign(status=tickets["stage"].map(dict(zip(STAGES, statuses.split(","), strict=True))))
    dates = {name: table[name].dt.strftime(date_format) for name in table.select_dtypes("datetime")}
    return table.assign(**dates)[list(names)].rename(columns=names), names


def list_events(log, case_id):
    rows = log.events.ids[log.events.sequence] == case_id
    times = log.events.time[rows].astype("datetime64[us]")
    return list(zip(log.events.activity.text()[rows], map(pd.Timestamp, times), strict=True))


@pytest.mark.parametrize(("seed", "system"), list(enumerate(EXPORTS)))
def test_open_log_ticket_list_without_options(seed, system, tmp_path):
    tickets = simulate_tickets(seed)
    table, names = export_tickets(tickets, system)
    table.to_csv(tmp_path / "export.csv", index=False)
    log = open_log(tmp_path / "export.csv")

    assert log.schema.layout.name == "cases"
    assert log.case_status.is_open.tolist() == tickets["stage"].isin(["new", "working"]).tolist()
    assert (log.events.time[log.events.first_rows] == tickets["created"].dt.as_unit("us").astype(int)).all()
    known_at_creation = {names.get(key) for key in ("priority", "due", "summary", "serial")}
    assert names["priority"] in log.events.attributes
    assert set(log.events.attributes) <= known_at_creation
    non_milestones = {names.get(key) for key in ("due", "updated", "viewed", "copy")}
    assert not non_milestones & set(log.events.activity.names)
    assert names.get("started") in (None, *log.events.activity.names)


@pytest.mark.parametrize("end_activity", ["Closed", "Closed Date"])
def test_open_log_end_activity_leaves_resolved_open(end_activity):
    tickets = simulate_tickets()
    log = open_log(export_tickets(tickets, "azure_devops")[0], Reading(end_activity=end_activity))
    assert log.case_status.is_open.tolist() == tickets["stage"].isin(["new", "working", "resolved"]).tolist()


def test_open_log_irregular_rows():
    table = pd.DataFrame(
        [
            ("A", "Done", "2025-01-05", "2025-01-04", "2025-01-06"),
            ("B", "Cancelled", "2025-01-05", "1900-01-01", "2025-01-08"),
            ("C", "Reopened", "2025-01-05", "2025-01-06", "2025-01-09"),
        ],
        columns=["id", "status", "created", "resolved", "updated"],
    )
    log, day = open_log(table), {number: pd.Timestamp(2025, 1, number) for number in (5, 8)}
    assert list_events(log, "A") == [("created", day[5]), ("resolved", day[5])]
    assert list_events(log, "B") == [("created", day[5]), ("Cancelled", day[8])]
    assert list_events(log, "C") == [("created", day[5])]
    assert log.case_status.is_open.tolist() == [False, False, True]
    warnings = " ".join(log.diagnostics.warnings)
    for expected in ("row 1, a date precedes", "row 2, the case is completed", "row 3, the status is open"):
        assert expected in warnings


def test_open_log_repeated_id_keeps_latest_row():
    table = export_tickets(simulate_tickets(), "jira")[0]
    first_done = table[table["Status"] == "Done"].head(1)
    stale_row = first_done.assign(Status="To Do", Resolved=None, Updated=first_done["Created"])
    log = open_log(pd.concat([table, stale_row], ignore_index=True))
    assert log.fingerprint == open_log(table).fingerprint


def test_open_log_ignored_milestone():
    table = export_tickets(simulate_tickets(), "azure_devops")[0]
    assert "Activated Date" not in open_log(table, Reading(ignore="Activated Date")).events.activity.names


def test_open_log_without_closing_date():
    table = export_tickets(simulate_tickets(), "jira")[0][["Issue key", "Status", "Created"]]
    with pytest.raises(UserError, match="no column tells when the cases with the status"):
        open_log(table)


def test_open_log_events_with_unique_row_id():
    table = export_tickets(simulate_tickets(), "azure_devops")[0].assign(ticket_id=np.arange(120) // 3)
    assert open_log(table, Reading(activity="State", timestamp="Created Date")).schema.layout is None


def test_convert_table_request_with_creation_only():
    schema = open_log(export_tickets(simulate_tickets(), "jira")[0]).schema
    events = schema.convert_table(pd.DataFrame({"Issue key": ["X"], "Created": ["2025-07-01 09:00"]}))
    assert events[schema.activity].tolist() == ["Created"]


def test_open_log_one_row_per_ticket_sample():
    log = open_log(get_sample_file("failing/tickets", "one_row_per_ticket.csv"), Reading(timestamp="created"))
    assert (len(log.events), len(log.events.ids), log.case_status.is_open.sum()) == (1158, 395, 25)


@pytest.mark.parametrize(
    ("status", "end_activity"),
    [("Duplicate check", ()), ("Duplicate check", "Done"), ("Rejected by QA", "Done"), ("Rejected", "Done")],
)
def test_open_log_undated_status_with_end_word_stays_open(status, end_activity):
    tickets = simulate_tickets()
    table = export_tickets(tickets, "jira")[0].replace({"Status": {"In Review": status}})
    log = open_log(table, Reading(end_activity=end_activity))
    assert log.case_status.is_open.sum() == tickets["stage"].isin(["new", "working"]).sum()


def test_open_log_end_activity_keeps_dated_rejection_completed():
    tickets = simulate_tickets()
    table = export_tickets(tickets, "jira")[0]
    table.loc[tickets["stage"] == "resolved", "Status"] = "Rejected by QA"
    log = open_log(table, Reading(end_activity="Done"))
    assert log.case_status.is_open.sum() == tickets["stage"].isin(["new", "working"]).sum()
    assert log.schema.layout.end_milestones == ["Resolved"]
