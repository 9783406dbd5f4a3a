"""Reading changelogs, in training and in prediction."""

import io

import mlflow.pyfunc
import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.jira import simulate_jira_export
from harness.packaging.pyfunc import load_input_example
from tests.support import get_sample_file
from zoo.errors import UserError

ISSUES, CHANGELOG = simulate_jira_export(120, days=40)
STATUS_CHANGES = CHANGELOG.query("field == 'status'").drop(columns="field")


def read_csv(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def open_export(directory, changelog=CHANGELOG, issues=ISSUES, **options):
    issues.to_csv(directory / "issues.csv", index=False)
    return open_log(
        changelog, Reading(case_table=str(directory / "issues.csv"), end_activity="Done", **options)
    )


def list_events(log, *attributes):
    events = log.events
    columns = [events.attributes[name].text() for name in attributes]
    times = pd.to_datetime(events.time, unit="us")
    return list(zip(events.ids[events.sequence], times, events.activity.text(), *columns, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_convert_replays_history_in_any_row_order(seed, tmp_path):
    issues, changelog = simulate_jira_export(40, seed, days=20)
    expected = []
    for issue in issues.itertuples():
        state = {"status": "Open", "assignee": None}
        expected.append((str(issue.id), issue.created, *state.values()))
        for change in changelog[changelog["issueid"] == issue.id].itertuples():
            state[change.field] = change.toString
            expected.append((str(issue.id), change.created, *state.values()))
    log = open_export(tmp_path, changelog.sample(frac=1, random_state=seed), issues)
    assert list_events(log, "assignee") == expected


def test_open_log_excludes_values_as_of_export(tmp_path):
    issues = ISSUES.assign(wf_waiting=ISSUES["id"] % 7, seen=ISSUES["created"] + pd.Timedelta(days=1))
    expected = {"case:status", "case:assignee", "resolved", "comment_count", "wf_waiting", "seen"}
    log = open_export(tmp_path, issues=issues)
    assert expected <= set(log.excluded)
    assert "priority" in log.events.attributes


def test_convert_without_old_values_hides_whether_field_changes(tmp_path):
    issues = ISSUES.assign(assignee=ISSUES["assignee"].fillna("ana"))
    events = open_export(tmp_path, CHANGELOG.drop(columns="fromString"), issues).events
    assert set(events.activity.text()[events.first_rows]) == {"Created"}
    assert set(events.attributes["assignee"].text()[events.first_rows]) == {None}


def test_convert_hides_first_author_from_creation_event(tmp_path):
    changelog = CHANGELOG.assign(
        user=["ana", "ben", "eve"] * (len(CHANGELOG) // 3) + ["ana"] * (len(CHANGELOG) % 3)
    )
    events = open_export(tmp_path, changelog).events
    assert (events.roles["resource"].codes < 0).tolist() == (events.position == 0).tolist()


def test_open_log_skips_closed_case_without_history(tmp_path):
    log = open_export(tmp_path, CHANGELOG[CHANGELOG["issueid"] != 10_001])
    assert len(log.events.ids) == len(ISSUES) - 1
    assert any("10001" in warning for warning in log.diagnostics.warnings)


def test_open_log_adds_unchanged_cases_to_status_history(tmp_path):
    history = STATUS_CHANGES.drop(columns="fromString").rename(columns={"toString": "status"})
    assert open_export(tmp_path, history).case_status.is_open.sum() == (ISSUES["status"] != "Done").sum()


@pytest.mark.parametrize(
    ("header", "status_field"),
    [
        ("documentkey,sys_created_on,fieldname,oldvalue,newvalue", "incident_state"),
        ("WorkItemId,ChangedDate,Field,OldValue,NewValue", "System.State"),
        ("bug_id,bug_when,what,removed,added", "bug_status"),
        ("Vorgang,Geändert am,Feld,Alter Wert,Neuer Wert", "Status"),
        ("ticket,quand,quoi,a,b", "Statut"),
    ],
)
def test_detect_changelog_with_other_systems_names(header, status_field):
    table = CHANGELOG.replace({"field": {"status": status_field}}).sort_values(["issueid", "created"])
    layout = open_log(table.set_axis(header.split(","), axis=1)).schema.layout
    columns = (layout.case, layout.timestamp, layout.field_name, layout.old_value, layout.new_value)
    assert (",".join(columns), layout.activity) == (header, status_field)


def test_detect_changelog_prefers_names_to_numeric_ids():
    codes = {"Open": "1", "In Progress": "3", "Waiting": "4", "Done": "6"}
    ids = {"from": CHANGELOG["fromString"].map(codes), "to": CHANGELOG["toString"].map(codes)}
    assert open_log(CHANGELOG.assign(**ids), Reading(case="issueid")).schema.layout.new_value == "toString"


@pytest.mark.parametrize(
    "names",
    [
        {"toString": "activity", "fromString": "previous_activity"},
        {"toString": "to_team", "fromString": "from_team", "copy": "status"},
    ],
)
def test_detect_changelog_keeps_event_log_with_previous_values(names):
    table = STATUS_CHANGES.assign(copy=STATUS_CHANGES["toString"].str.lower()).rename(columns=names)
    assert open_log(table, Reading(case="issueid")).schema.layout is None


def test_detect_changelog_requires_activity_for_unknown_status_field():
    table = CHANGELOG.replace({"field": {"status": "12", "assignee": "5"}})
    with pytest.raises(UserError, match="Set --activity to the field"):
        open_log(table, Reading(case="issueid"))
    log = open_log(table, Reading(case="issueid", activity="12"))
    assert log.events.activity.names.tolist() == ["Done", "In Progress", "Waiting"]


def test_open_log_rejects_invalid_creation_time(tmp_path):
    issues = ISSUES.assign(created=ISSUES["created"].astype(str).mask(ISSUES.index == 5, "soon"))
    with pytest.raises(UserError, match="'soon'"):
        open_export(tmp_path, issues=issues)


def test_open_log_rejects_unknown_layout():
    with pytest.raises(UserError, match="changelog"):
        open_log(CHANGELOG, Reading(table_layout="changes"))


def test_convert_names_input_row_of_invalid_cell():
    table = read_csv(
        "case,time,field,value\n1,2025-01-01,priority,High\n1,2025-01-02,status,New\n1,2025-01-03,status,\n"
    )
    with pytest.raises(UserError, match="'status' is empty in data row 3"):
        open_log(table)


@pytest.mark.parametrize(("name", "counts"), [("changelog_from_to", (393, 23)), ("field_history", (395, 25))])
def test_open_log_sample_changelogs(name, counts):
    log = open_log(get_sample_file("failing", f"tickets/{name}.csv"))
    assert (len(log.events.ids), log.case_status.is_open.sum()) == counts
    assert (len(log.events.activity.names), log.case_status.end_activities) == (4, ["Done"])


def test_predict_counts_sample_tickets_from_creation():
    model = api.fit(get_sample_file("failing", "tickets/changelog_from_to.csv"), "remaining-time", "markov")
    worklist = model.predict(get_sample_file("failing", "tickets/changelog_two_tickets.csv"))
    assert worklist.set_index("issue_key")["age_days"].to_dict() == {"T2001": 14, "T2002": 3}


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("changelog")
    ISSUES.to_csv(directory / "issues.csv", index=False)
    options = Reading(case_table=str(directory / "issues.csv"), end_activity="Done")
    api.fit(CHANGELOG, "remaining-time", "markov", reading=options).save(directory / "model")
    return directory / "model"


def test_served_model_accepts_input_example(model_directory):
    example = load_input_example(model_directory)
    assert {"field", "toString", "case:created"} <= set(example)
    assert mlflow.pyfunc.load_model(str(model_directory)).predict(example)["warning"].tolist() == [""]


def test_served_model_matches_worklist(model_directory):
    options = Reading(case_table=str(model_directory.parent / "issues.csv"))
    worklist = api.predict(str(model_directory), CHANGELOG, reading=options).set_index("issueid")
    issues = ISSUES.rename(columns={"id": "issueid", "created": "case:created"})
    parameters = {"as_of": str(worklist["as_of"].iloc[0])}
    response = mlflow.pyfunc.load_model(str(model_directory)).predict(
        issues.merge(CHANGELOG, "left"), parameters
    )
    predictions = response.set_index("issueid")["prediction"][worklist.index]
    assert predictions.tolist() == pytest.approx(worklist["prediction"].tolist(), abs=0.01)


def test_predict_without_case_table_names_options(model_directory):
    with pytest.raises(UserError, match="--case-table or --created-at"):
        api.predict(str(model_directory), CHANGELOG)
