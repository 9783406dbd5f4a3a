"""The CLI and the server agree on which cases are open, and on their predictions."""

import io

import pandas as pd
import pytest
import requests

from harness import api
from harness.cli import main
from harness.logs.simulators.traces import build_trace_table
from tests.support import simulate_order_table, start_model_server, truncate_log
from zoo.serving import ServedModel

PAIR_END_TRACES = [["Open", "Call", "Cancel", "Call"]] * 30 + [["Open", "Call"]]


def fit_served_model(table, end_activity=()):
    model = api.fit(table, "next-activity", "markov", reading=api.Reading(end_activity=end_activity))
    return model, ServedModel(model._predictor)


def get_open_ids(response):
    return set(response["case"][response["warning"] == ""])


def test_predict_over_http_equals_command_with_pair_end_activity(workdir, capsys):
    table = build_trace_table(PAIR_END_TRACES)
    as_of = str(table["timestamp"].max() + pd.Timedelta(minutes=5))
    read_options = api.Reading(end_activity="Cancel > Call")
    directory = api.fit(table, "remaining-time", "baseline", reading=read_options).save(workdir / "model")
    table.to_csv("log.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(directory), "log.csv", "--as-of", as_of, "--deadline", "3 hours"])
    worklist = pd.read_csv(io.StringIO(capsys.readouterr().out)).set_index("case")

    with start_model_server(str(directory), f"sqlite:///{workdir}/mlflow.db", workdir) as url:
        records = table.astype(str).to_dict("records")
        body = {"dataframe_records": records, "params": {"as_of": as_of, "deadline": "3 hours"}}
        response = pd.DataFrame(requests.post(f"{url}/invocations", json=body).json()["predictions"])

    assert get_open_ids(response) == set(worklist.index) == {"c30"}
    row = response.set_index("case").loc["c30"]
    columns = ["prediction", "lower", "upper", "risk"]
    assert row[columns].tolist() == pytest.approx(worklist.loc["c30", columns].tolist(), abs=0.01)
    assert row["expected_end"] > row["as_of"]


def test_predict_request_agrees_with_worklist_on_idle_cases_of_full_export():
    table = build_trace_table([*(["ABC"] * 9 + ["AB"]) * 10, "AB"])
    model, served_model = fit_served_model(table)
    assert get_open_ids(served_model.predict(table)) == set(model.predict(table)["case"])
    assert len(model.predict(table)) == 11


def test_predict_request_agrees_with_worklist_on_earlier_as_of():
    table = truncate_log(simulate_order_table(200))[0]
    model, served_model = fit_served_model(table)
    as_of = str(table["timestamp"].median())
    assert get_open_ids(served_model.predict(table, {"as_of": as_of})) == set(
        model.predict(table, as_of=as_of)["case"]
    )


def test_predict_request_infers_no_end_activity_from_small_input():
    model, served_model = fit_served_model(build_trace_table(["ABC", "ADC"] * 10))
    table = build_trace_table(["AD", "ABC"])
    assert get_open_ids(served_model.predict(table)) == set(model.predict(table)["case"]) == {"c0"}


def test_predict_request_preserves_as_of_if_events_have_same_time_of_day():
    served_model = ServedModel(
        api.fit(build_trace_table(["ABC"] * 30), "remaining-time", "baseline")._predictor
    )
    table = build_trace_table(["AB"]).assign(timestamp=["2025-02-03 09:00", "2025-02-06 09:00"])
    assert served_model.predict(table, {"as_of": "2025-02-06 12:00"})["as_of"][0] == "2025-02-06T12:00:00"
