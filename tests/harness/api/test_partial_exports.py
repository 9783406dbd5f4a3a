"""Training, worklists and forecasts on exports with a window, a filter or a bulk operation."""

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.simulators.tickets import simulate_tickets
from tests.support import build_problem, build_training_data, get_sample_file, truncate_log
from zoo.data.coverage.bulk_operations import find_bursts
from zoo.data.events import DAY
from zoo.errors import UserError
from zoo.features.landmarks import sample_training_landmarks
from zoo.inference.predictor import Predictor
from zoo.inference.responses import predict_request

READING = api.Reading(end_activity="Closed")
FULL_EXPORT, OPEN_IDS = truncate_log(simulate_tickets(2400, days=240), 0.75)
WINDOW_START = pd.Timestamp("2024-05-15")
START_TIMES, LAST_TIMES = (
    FULL_EXPORT.groupby("case")["timestamp"].transform(name) for name in ("min", "max")
)
IS_OPEN = FULL_EXPORT["case"].isin(OPEN_IDS)
EVENT_WINDOW = FULL_EXPORT[FULL_EXPORT["timestamp"] >= WINDOW_START]
CLOSED_PLUS_OPEN = FULL_EXPORT[IS_OPEN | (LAST_TIMES >= WINDOW_START)]


def fit_model(export, model="markov"):
    return api.fit(export, task="remaining-time", model=model, reading=READING)


def add_bulk_cases(start_times, end_times):
    """Add cases to `FULL_EXPORT` that have only the events Opened and Closed."""
    cases = pd.DataFrame({"Opened": start_times, "Closed": end_times, "priority": "Low"})
    cases["case"] = [f"B{index}" for index in cases.index]
    return pd.concat([FULL_EXPORT, cases.melt(["case", "priority"], None, "activity", "timestamp")])


IMPORT_TIMES = pd.date_range("2024-06-15 22:00", periods=600, freq="s")
BULK_IMPORT = add_bulk_cases(IMPORT_TIMES, IMPORT_TIMES + pd.to_timedelta(np.arange(600) * 20, "min"))
BULK_CLOSURE = add_bulk_cases(pd.date_range("2024-01-02", periods=600, freq="4h"), IMPORT_TIMES)


@pytest.fixture(scope="module")
def model():
    return fit_model(FULL_EXPORT)


@pytest.mark.parametrize("seed", range(4))
def test_detect_coverage_complete_log_finds_nothing(seed):
    table = simulate_tickets(200 * (seed + 1), seed, days=120)
    assert open_log(truncate_log(table, 0.5 + seed / 10)[0], READING).coverage.is_complete


def test_detect_coverage_event_window_marks_cases_without_start():
    log = open_log(EVENT_WINDOW, READING)
    expected_ids = set(EVENT_WINDOW["case"][START_TIMES.loc[EVENT_WINDOW.index] < WINDOW_START])
    assert set(log.events.ids[log.coverage.lacks_start]) == expected_ids


def test_detect_coverage_new_first_step_finds_nothing():
    is_old_start = (FULL_EXPORT["activity"] == "Opened") & (START_TIMES < "2024-02-15")
    export = pd.concat([FULL_EXPORT[~is_old_start], FULL_EXPORT[is_old_start].assign(activity="Triaged")])
    triage_events = FULL_EXPORT[(FULL_EXPORT["activity"] == "Opened") & ~is_old_start]
    export = pd.concat([export, triage_events.assign(activity="Triaged")])
    assert open_log(export, READING).coverage.is_complete


def test_find_bursts_monthly_batch_finds_nothing():
    daily_times, batch_times = np.arange(0, 365 * DAY, DAY // 3), np.arange(0, 365 * DAY, 30 * DAY)
    assert not find_bursts(np.append(daily_times, batch_times.repeat(500))).any()
    assert find_bursts(np.append(daily_times, batch_times[5].repeat(500))).sum() == 501


@pytest.mark.parametrize("protocol", ["live", "temporal"])
def test_build_splits_closed_plus_open_tests_inside_window(protocol):
    problem = build_problem(open_log(CLOSED_PLUS_OPEN, READING), "remaining-time", protocol)
    cutoffs = [problem.events.time[split.visible].max() for split in problem.splits]
    assert pd.Timestamp(min(cutoffs), unit="us") > WINDOW_START + pd.Timedelta(days=14)


def test_sample_landmarks_closed_plus_open_samples_inside_window():
    data = build_training_data(build_problem(open_log(CLOSED_PLUS_OPEN, READING), "remaining-time", "live"))
    landmarks = sample_training_landmarks(data, 2000, seed=0)
    times = data.events.time[landmarks.rows] + landmarks.silence * DAY
    assert pd.Timestamp(int(times.min()), unit="us") >= WINDOW_START


@pytest.mark.parametrize("export", [CLOSED_PLUS_OPEN, BULK_IMPORT], ids=["closed-plus-open", "import"])
@pytest.mark.parametrize("model_name", ["baseline", "markov"])
def test_fit_partial_export_matches_full_export(export, model_name):
    new_case = FULL_EXPORT.head(1)
    actual, expected = (
        fit_model(table, model_name).predict(new_case, deadline="15 days")["risk"].item()
        for table in (export, FULL_EXPORT)
    )
    assert actual == pytest.approx(expected, abs=0.04)


def test_build_labels_bulk_closure_is_censored():
    log = open_log(BULK_CLOSURE, READING)
    data = build_training_data(build_problem(log, "remaining-time", "live:cutoffs=0.99,horizon=1"))
    is_bulk = np.strings.startswith(data.events.ids.astype(str), "B")[
        data.events.sequence[data.only.train.rows]
    ]
    assert is_bulk.sum() > 400
    assert not data.only.train.ended[is_bulk].any()
    assert any("closed in bulk on 2024-06-15" in warning for warning in log.diagnostics.warnings)


@pytest.mark.parametrize(("horizon_days", "is_scored"), [(1, True), (100, False)])
def test_build_splits_live_scores_no_bulk_closure_within_horizon(horizon_days, is_scored):
    log = open_log(BULK_CLOSURE, READING)
    (split,) = build_problem(log, "remaining-time", f"live:cutoffs=0.6,horizon={horizon_days}").splits
    assert log.coverage.is_bulk_closed[log.events.sequence[split.test]].any() == is_scored


def test_predict_event_window_has_no_deadline_for_unknown_age(model):
    worklist = model.predict(EVENT_WINDOW, deadline="60 days").set_index("case")
    lacks_start = worklist.index.isin(FULL_EXPORT["case"][START_TIMES < WINDOW_START])
    assert lacks_start.any()
    assert (worklist["note"].str.startswith("age unknown") == lacks_start).all()
    assert worklist.loc[lacks_start, ["age_days", "deadline", "risk"]].isna().all(axis=None)


@pytest.mark.parametrize(("deadline", "has_risk"), [("9 days", False), ("1 day", True), ("2024-07-01", True)])
def test_predict_request_missing_start_warns(model, tmp_path, deadline, has_risk):
    model.save(tmp_path / "model")
    predictor = Predictor.load(next(tmp_path.rglob("question.json")).parent)
    request = pd.DataFrame([{"case": "A", "activity": "Resolved", "timestamp": "2024-06-28 10:00"}])
    response = predict_request(predictor, request, as_of="2024-06-30", deadline=deadline).iloc[0]
    assert "age is unknown" in response["warning"]
    assert (response["risk"] is not None) == has_risk


@pytest.mark.parametrize("export", [EVENT_WINDOW, CLOSED_PLUS_OPEN, BULK_IMPORT])
def test_forecast_partial_export_keeps_arrival_rate(model, export):
    actual, expected = (model.forecast(table)["arriving"].sum() for table in (export, FULL_EXPORT))
    assert actual == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("row_mask", "message"),
    [(~IS_OPEN, "only closed cases"), (START_TIMES < "2024-06-01", "created after 2024-05-31")],
)
def test_forecast_filtered_export_is_refused(model, row_mask, message):
    with pytest.raises(UserError, match=message):
        model.forecast(FULL_EXPORT[row_mask])


def test_forecast_failing_inputs():
    paths = {
        name: get_sample_file("failing/tickets", f"{name}.csv")
        for name in ("train", "bulk_import", "closed_plus_open", "closed_tickets_only", "created_until_may")
    }
    model = api.fit(paths["train"], task="remaining-time", model="markov")
    for name, expected_closings in [("bulk_import", 170), ("closed_plus_open", 120)]:
        totals = model.forecast(paths[name])[["arriving", "closing"]].sum().tolist()
        assert totals == pytest.approx([120, expected_closings], rel=0.05)
    for name, message in [("closed_tickets_only", "only closed"), ("created_until_may", "created after")]:
        with pytest.raises(UserError, match=message):
            model.forecast(paths[name])
    worklist = model.predict(get_sample_file("failing/tickets", "last_three_months.csv"), deadline="90 days")
    assert worklist["note"].str.startswith("age unknown").sum() == 6
