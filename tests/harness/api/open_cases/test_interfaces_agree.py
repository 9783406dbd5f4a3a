"""The command, Python and HTTP give the same deadlines and risks for the same `as_of`."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import requests

from harness.cli import main
from tests.harness.api.open_cases.simulation import (
    DAY,
    EXPORT_TIME,
    FULL_LOG,
    OPEN_IDS,
    TRUNCATED_LOG,
)
from tests.support import start_model_server
from zoo.errors import UserError

EVENTS = FULL_LOG[FULL_LOG["case"].isin(OPEN_IDS)].astype({"timestamp": str})


@pytest.fixture(scope="module")
def post_events(model_path, tmp_path_factory):
    def post_request(table, **params):
        body = {"dataframe_records": json.loads(table.to_json(orient="records")), "params": params}
        return requests.post(f"{url}/invocations", json=body)

    directory = tmp_path_factory.mktemp("server")
    with start_model_server(model_path, f"sqlite:///{directory}/mlflow.db", directory) as url:
        yield post_request


def test_invocations_with_as_of_matches_predict(post_events, model):
    response = post_events(EVENTS, as_of=str(EXPORT_TIME), deadline="10")
    actual = pd.read_json(io.StringIO(json.dumps(response.json()["predictions"])))
    expected = model.predict(TRUNCATED_LOG, deadline="10 days").set_index("case").loc[actual["case"]]
    columns = ["prediction", "risk"]
    np.testing.assert_allclose(actual[columns], expected[columns], atol=1e-6)
    assert pd.to_datetime(actual["expected_end"]).tolist() == expected["expected_end"].tolist()


def test_invocations_defaults_as_of_to_last_event(post_events):
    (row,) = post_events(EVENTS.head(1)).json()["predictions"]
    assert pd.Timestamp(row["as_of"]) == pd.Timestamp(EVENTS["timestamp"].iloc[0])


def test_invocations_returns_400_for_invalid_as_of(post_events):
    response = post_events(EVENTS, as_of="last Monday")
    assert response.status_code == 400
    assert "as_of (--as-of) must be an ISO timestamp" in response.text


def test_invocations_with_deadline_defaults_as_of_to_current_time(post_events):
    start_time = pd.Timestamp.now().floor("s")
    (row,) = post_events(EVENTS.head(1), deadline="5 days").json()["predictions"]
    assert start_time <= pd.Timestamp(row["as_of"]) <= pd.Timestamp.now()
    assert row["risk"] == 1


def test_invocations_with_as_of_now_keeps_events_of_clock_that_is_ahead(post_events):
    event_time = pd.Timestamp.now().floor("s") + pd.Timedelta(hours=3)
    (row,) = post_events(EVENTS.head(1).assign(timestamp=str(event_time)), as_of="now").json()["predictions"]
    assert pd.Timestamp(row["as_of"]) == event_time


def test_invocations_with_deadline_names_case_dated_after_current_time(post_events):
    future_event = EVENTS.head(1).assign(case="mistyped", timestamp="2199-01-01 10:00:00")
    response = post_events(pd.concat([EVENTS.head(1), future_event]), deadline="5 days")
    (row,) = response.json()["predictions"]
    assert "Events after the current time are ignored, in the cases mistyped." in row["warning"]


def test_invocations_gives_no_reasons_for_completed_case(post_events):
    completed_ids = sorted(set(TRUNCATED_LOG["case"]) - set(OPEN_IDS))[:20]
    events = TRUNCATED_LOG[TRUNCATED_LOG["case"].isin(completed_ids)].astype({"timestamp": str})
    rows = post_events(events, deadline="5 days", explain=True).json()["predictions"]
    assert {row["reasons"] for row in rows} == {""}


def test_invocations_echoes_deadline_rule_and_unit(post_events):
    (row,) = post_events(EVENTS.head(1), deadline="5 days", as_of="latest").json()["predictions"]
    assert (row["deadline_rule"], row["unit"], row["warning"]) == ("5 days", "days", "")


def test_invocations_warns_of_old_model(post_events):
    (row,) = post_events(EVENTS.head(1), as_of=str(EXPORT_TIME + 400 * DAY)).json()["predictions"]
    assert "The model is old" in row["warning"]


@pytest.mark.parametrize(("name", "expected"), [("as-of", "as_of"), ("deadine", "deadline")])
def test_invocations_returns_400_for_unknown_parameter(post_events, name, expected):
    response = post_events(EVENTS.head(1), **{name: "2025-07-14"})
    assert response.status_code == 400
    assert f"no parameter {name!r}. Did you mean {expected!r}?" in response.json()["message"]


def test_invocations_accepts_label_that_only_training_cases_have(post_events):
    events = EVENTS.head(1).assign(priority="Low")
    (row,) = post_events(events, deadline="priority:High=1,*=2", as_of="latest").json()["predictions"]
    assert row["warning"] == ""


NEW_YORK_HOURS = "Mon-Fri 09:00-17:00 America/New_York"
# The events of one case, its other columns, `as_of`, the options, and the expected local due time.
DEADLINE_EXAMPLES = {
    "holiday range": (
        {"Opened": "2025-12-22 10:00"}, {}, "2025-12-23 11:00",
        {"deadline": "3 working days", "holidays": "2025-12-24..2025-12-26"}, "2025-12-30 10:00",
    ),
    "country code": (
        {"Opened": "2025-12-22 10:00"}, {}, "2025-12-23 11:00",
        {"deadline": "3 working days", "holidays": "DE-BY,2025-12-24"}, "2025-12-30 10:00",
    ),
    "offset": (
        {"Opened": "2025-07-08T14:00:00-04:00"}, {}, "2025-07-08T21:00:00-04:00",
        {"deadline": "2 working hours"}, "2025-07-08 16:00",
    ),
    "end of local day": (
        {"Opened": "2025-07-08T14:00:00-04:00"}, {"due": "2025-07-08"}, "2025-07-08T21:00:00-04:00",
        {"deadline": "due", "working_hours": NEW_YORK_HOURS}, "2025-07-08 23:59:59",
    ),
    "explicit midnight": (
        {"Opened": "2025-07-08 14:00"}, {"due": "2025-07-11 00:00"}, "2025-07-09 10:00",
        {"deadline": "due"}, "2025-07-11 00:00",
    ),
    "naive times": (
        {"Opened": "2025-07-08 10:00"}, {}, "2025-07-08 11:00",
        {"deadline": "4 working hours", "working_hours": NEW_YORK_HOURS}, "2025-07-08 14:00",
    ),
    "clock change": (
        {"Opened": "2025-10-25T22:00:00+02:00"}, {}, "2025-10-25T23:00:00+02:00",
        {"deadline": "8 working hours", "working_hours": "Mon-Sun 00:00-24:00 Europe/Berlin"},
        "2025-10-26 06:00",
    ),
    "dates only": (
        {"Opened": "2025-07-07"}, {}, "2025-07-11", {"deadline": "5 working days"}, "2025-07-14 23:59:59",
    ),
    **{
        hours: (
            {"Opened": "2025-07-10 15:00"}, {}, "2025-07-10 16:00",
            {"deadline": f"{count} working hours", "working_hours": hours}, expected,
        )
        for hours, count, expected in [
            ("Mon-Fri 09:00-17:00, Sat 09:00-13:00", 16, "2025-07-14 11:00"),
            ("Mon-Fri 09:00-12:00,13:00-17:00", 8, "2025-07-11 16:00"),
            ("Mon-Fri 22:00-06:00", 8, "2025-07-11 06:00"),
            ("Thu 09:00-17:00", 8, "2025-07-17 15:00"),
        ]
    },
    "pause": (
        {"Opened": "2025-07-07 09:00", "Resolved": "2025-07-07 13:00", "Reopened": "2025-07-10 13:00"}, {},
        "2025-07-10 14:00", {"deadline": "16 working hours", "pause_status": "Resolved"}, "2025-07-11 17:00",
    ),
    "numeric label": (
        {"Opened": "2025-07-08 09:00"}, {"Level": 2}, "2025-07-08 11:00",
        {"deadline": "Level:2=8 hours,*=10 days"}, "2025-07-08 17:00",
    ),
}  # fmt: skip


def build_case(timestamp_by_activity, columns):
    activities, timestamps = list(timestamp_by_activity), list(timestamp_by_activity.values())
    return pd.DataFrame(
        {"case": "T1", "activity": activities, "timestamp": timestamps, "priority": "Low"} | columns
    )


@pytest.fixture(scope="module")
def run_predict(model_path, tmp_path_factory):
    """A function that runs the command `predict` on a table, and returns its exit status."""
    log_path = tmp_path_factory.mktemp("command") / "log.csv"

    def run_command(table, options):
        table.to_csv(log_path, index=False)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        with pytest.raises(SystemExit) as exit_info:
            main(["predict", model_path, str(log_path), *flags])
        return exit_info.value.code

    return run_command


@pytest.mark.parametrize("name", DEADLINE_EXAMPLES)
def test_predict_gives_same_deadline_through_all_interfaces(model, run_predict, post_events, capsys, name):
    events, columns, as_of, options, expected = DEADLINE_EXAMPLES[name]
    table, options = build_case(events, columns), options | {"as_of": as_of}
    assert run_predict(table, options) == 0
    rows = [
        pd.read_csv(io.StringIO(capsys.readouterr().out)).iloc[0],
        model.predict(table, **options).iloc[0],
        post_events(table, **options).json()["predictions"][0],
    ]
    assert [pd.Timestamp(row["deadline"]) for row in rows] == [pd.Timestamp(expected)] * 3
    assert [row["risk"] for row in rows] == pytest.approx([rows[1]["risk"]] * 3, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deadline": "8 hours", "working_hours": "Mon-Fri 09:00-17:00"}, "have no effect"),
        (
            {"deadline": "Level:P2=8 hours,*=10 days"},
            "'P2' matches no value of 'Level', whose values are '2'",
        ),
        ({"pause_status": "Resolved"}, "require --deadline"),
    ],
)
def test_predict_rejects_same_rule_through_all_interfaces(
    model, run_predict, post_events, capsys, options, message
):
    table = build_case({"Opened": "2025-07-11 15:00"}, {"Level": 2})
    assert (run_predict(table, options), message in capsys.readouterr().err) == (2, True)
    assert message in post_events(table, **options).json()["message"]
    with pytest.raises(UserError, match=message):
        model.predict(table, **options)


def test_invocations_for_one_case_matches_worklist_of_dates(model, post_events):
    table = pd.DataFrame(
        {"case": ["T1", "T2"], "activity": "Opened", "timestamp": ["2025-07-07", "2025-07-11"]}
    )
    options = {"deadline": "8 days", "as_of": "2025-07-11"}
    (row,) = post_events(table.head(1), **options).json()["predictions"]
    assert row["risk"] == pytest.approx(model.predict(table, **options).set_index("case")["risk"]["T1"])


@pytest.mark.parametrize(
    "options",
    [{"by": "priority", "periods": 3, "arrival_scale": 2, "holidays": "DE"}, {"cases": "T1400,T1390"}],
)
def test_invocations_forecast_matches_api_forecast(model, post_events, options):
    table, options = (
        TRUNCATED_LOG.head(4500).astype({"timestamp": str}),
        options | {"as_of": "2024-02-15T12:00"},
    )
    actual = pd.DataFrame(post_events(table, forecast=True, **options).json()["predictions"])
    expected = model.forecast(
        table, **options | ({"cases": ["T1400", "T1390"]} if "cases" in options else {})
    )
    columns = list(expected.select_dtypes("number"))
    np.testing.assert_allclose(actual[columns].astype(float), expected[columns])
    assert actual["warning"][0].endswith(expected.attrs["notes"][-1])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"by": "priority"}, "applies only to a forecast"),
        ({"forecast": True, "deadline": "5"}, "does not apply"),
    ],
)
def test_invocations_returns_400_for_parameter_of_other_request_type(post_events, params, message):
    response = post_events(EVENTS.head(1), **params)
    assert (response.status_code, message in response.text) == (400, True)
