"""Detection of open cases, and their treatment in splits, `predict` and `evaluate`."""

import logging
from logging.handlers import BufferingHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from harness import api
from harness.cli import main
from harness.logs.log import open_log
from harness.logs.simulators.orders import simulate_orders
from harness.logs.simulators.traces import build_trace_table
from harness.store import runs
from harness.store.connection import Store
from tests.support import build_problem, simulate_order_table, truncate_log
from zoo.errors import UserError

END_ACTIVITIES = ["Receive payment", "Reject order"]
# Every tenth case stops after B and stays idle. Only the last case, c100, is recent.
IDLE_CASE_TRACES = [*(["ABC"] * 9 + ["AB"]) * 10, "AB"]
IDLE_CASE_IDS = {"c100", *(f"c{index}" for index in range(9, 100, 10))}


def get_open_ids(log):
    return set(log.events.ids[log.case_status.is_open])


@pytest.fixture(scope="module", params=range(3))
def truncated_orders(request):
    """An order log that was cut off at a timestamp, and the ids of the cases that were then open."""
    return truncate_log(simulate_orders(1000, request.param, days=40).table)


def test_open_log_infers_end_activities(truncated_orders):
    assert open_log(truncated_orders[0]).case_status.end_activities == END_ACTIVITIES


def test_open_log_infers_open_cases_within_2_percent(truncated_orders):
    table, expected = truncated_orders
    assert len(get_open_ids(open_log(table)) ^ expected) <= 0.02 * len(expected)


def test_open_log_finds_exact_open_cases_with_explicit_end_activities(truncated_orders):
    table, expected = truncated_orders
    assert get_open_ids(open_log(table, api.Reading(end_activity=tuple(END_ACTIVITIES)))) == expected


def test_open_log_finds_no_open_case_with_end_activity_none(truncated_orders):
    assert not get_open_ids(open_log(truncated_orders[0], api.Reading(end_activity=("none",))))


@pytest.mark.parametrize("seed", range(3))
def test_open_log_finds_no_open_case_in_complete_log(seed):
    assert not get_open_ids(open_log(simulate_order_table(300, seed)))


def test_open_log_treats_long_idle_cases_without_end_status_as_open():
    assert get_open_ids(open_log(build_trace_table(IDLE_CASE_TRACES))) == IDLE_CASE_IDS


def test_open_log_finds_open_cases_despite_outlier_timestamp():
    table, expected = truncate_log(simulate_order_table(1000))
    table.loc[1, "timestamp"] = pd.Timestamp("2099-12-31")
    assert get_open_ids(open_log(table)) >= expected


@pytest.mark.parametrize(("gap_days", "is_export_time"), [(3, True), (365, False)])
def test_export_time_is_last_timestamp_only_after_short_gap(gap_days, is_export_time):
    table = simulate_orders(100, days=5).table
    table = table[table["timestamp"] < table["timestamp"].min() + pd.Timedelta(days=5)]
    last_timestamp = table["timestamp"].max() + pd.Timedelta(days=gap_days)
    log = open_log(pd.concat([table, table.head(1).assign(case="new", timestamp=last_timestamp)]))
    assert (pd.Timestamp(log.case_status.export_time, unit="us") == last_timestamp) == is_export_time


@pytest.fixture(scope="module")
def truncated_log():
    return open_log(truncate_log(simulate_order_table(400))[0])


def find_used_open_rows(log, problem):
    """Return a mask of the events of open cases that any split trains, validates or tests on."""
    is_used = np.logical_or.reduce([split.train | split.valid | split.test for split in problem.splits])
    return is_used & log.case_status.is_open[log.events.sequence]


@pytest.mark.parametrize("protocol", ["temporal", "cv5"])
def test_splits_use_open_cases_for_next_activity_except_last_event(truncated_log, protocol):
    is_used = find_used_open_rows(truncated_log, build_problem(truncated_log, "next-activity", protocol))
    assert is_used.any()
    assert not is_used[truncated_log.events.last_rows].any()


@pytest.mark.parametrize(
    ("task", "protocol"),
    [
        ("remaining-time", "cv5"),
        ("suffix", "temporal"),
        ("suffix", "cv5"),
        ("outcome:occurs=Rework", "temporal"),
        ("outcome:occurs=Rework", "cv5"),
    ],
)
def test_splits_exclude_open_cases_if_label_needs_case_end(truncated_log, task, protocol):
    assert not find_used_open_rows(truncated_log, build_problem(truncated_log, task, protocol)).any()


def test_temporal_split_excludes_open_cases_from_remaining_time_training(truncated_log):
    (split,) = build_problem(truncated_log, "remaining-time", "temporal").splits
    is_open = truncated_log.case_status.is_open[truncated_log.events.sequence]
    assert not (is_open & (split.train | split.valid)).any()


def test_temporal_split_tests_open_cases_only_if_observed_for_whole_horizon(truncated_log):
    """The truncated remaining time of such a prefix equals the horizon, whenever its case ends."""
    problem = build_problem(truncated_log, "remaining-time", "temporal")
    is_used, horizon = find_used_open_rows(truncated_log, problem), problem.splits[0].horizon
    assert (truncated_log.case_status.export_time - truncated_log.events.time[is_used] >= horizon).all()
    assert (problem.label.values[is_used] >= horizon).all()


@pytest.fixture(scope="module")
def drift_run(enter_new_store):
    """The workbook and warnings of `predict` on a log with a missing column and an unseen activity."""
    complete_table = simulate_order_table(300).astype({"activity": str, "case": str})
    complete_table = complete_table.replace({"Send reminder": "=1+1"})
    table, open_ids = truncate_log(complete_table)
    handler, logger = BufferingHandler(1000), logging.getLogger("ppm_zoo")
    with enter_new_store():
        uris = api.benchmark(table, model="lightgbm", name="shop").champions
        table.drop(columns="amount").replace({"Rework": "Mend"}).to_csv("today.csv", index=False)
        logger.addHandler(handler)
        try:
            with pytest.raises(SystemExit, match="0"):
                main(["predict", uris[0], "today.csv", "--also", uris[1], "--explain", "--out", "open.xlsx"])
        finally:
            logger.removeHandler(handler)
        sheet = CalamineWorkbook.from_path("open.xlsx").get_sheet_by_index(0, load_merged_cells=False)
        header, *rows = sheet.to_python()
        return SimpleNamespace(
            worklist=pd.DataFrame(rows, columns=header),
            warnings=[record.getMessage() for record in handler.buffer],
            open_ids=open_ids,
            export_time=table["timestamp"].max(),
            complete_log_worklist=api.predict(uris, complete_table, explain=True),
        )


def test_predict_lists_exactly_the_open_cases(drift_run):
    assert set(drift_run.worklist["case"]) == drift_run.open_ids


def test_predict_writes_formula_like_activity_as_text(drift_run):
    assert "=1+1" in set(drift_run.worklist.filter(like="next-activity prediction").to_numpy().ravel())


def test_predict_reasons_have_direction_for_time_task(drift_run):
    assert drift_run.worklist["remaining-time reasons"].str.contains(r"\(later\)|\(sooner\)").all()


def test_predict_expected_end_is_export_time_plus_prediction(drift_run):
    durations = pd.to_datetime(drift_run.worklist["remaining-time expected_end"]) - drift_run.export_time
    expected = drift_run.worklist["remaining-time prediction"]
    np.testing.assert_allclose(durations / pd.Timedelta(days=1), expected, atol=0.01)


@pytest.mark.parametrize("name", ["'amount'", "'Mend'"])
def test_predict_warns_once_about_missing_column_or_unseen_activity(drift_run, name):
    assert sum(name in warning and "training" in warning for warning in drift_run.warnings) == 1


def test_predict_returns_only_header_without_open_cases(drift_run):
    assert len(drift_run.complete_log_worklist) == 0
    assert list(drift_run.complete_log_worklist) == list(drift_run.worklist)


class TestEvaluate:
    @pytest.fixture(scope="class")
    @staticmethod
    def evaluation_run(enter_new_store):
        """Champions for three tasks, and their evaluations on a newer log that has one unseen activity."""
        table = simulate_order_table(2000).astype({"activity": str})
        old_table, new_table = (truncate_log(table, fraction)[0] for fraction in (0.6, 0.9))
        is_last_event = new_table.index == new_table["timestamp"].idxmax()
        new_table = new_table.assign(activity=new_table["activity"].mask(is_last_event, "A new step"))
        with enter_new_store():
            tasks = ["next-activity", "suffix", "outcome:occurs=Rework"]
            summary = api.benchmark(old_table, task=tasks, model="lightgbm", name="shop")
            yield SimpleNamespace(
                summary=summary,
                results=[api.evaluate(uri, new_table) for uri in summary.champions],
                old_table=old_table,
                new_event_count=len(new_table) - len(old_table),
            )

    def test_evaluate_scores_only_new_events(self, evaluation_run):
        for result in evaluation_run.results:
            assert 0 < result["prefixes"] <= evaluation_run.new_event_count

    def test_evaluate_score_is_near_benchmark_score(self, evaluation_run):
        champion_rows = evaluation_run.summary.standings.query("champion").itertuples()
        for result, row in zip(evaluation_run.results, champion_rows, strict=True):
            assert result["scores"][row.metric] == pytest.approx(row.score, rel=0.25)

    def test_evaluate_logs_scores_to_mlflow(self, evaluation_run):
        for result in evaluation_run.results:
            assert Store.open().client.get_run(result["run"]).data.metrics == pytest.approx(result["scores"])

    def test_evaluate_rejects_training_log_without_recording_run(self, evaluation_run):
        for uri in evaluation_run.summary.champions:
            with pytest.raises(UserError, match="no later event"):
                api.evaluate(uri, evaluation_run.old_table)
        assert len(runs.search_runs(Store.open(), kind="evaluation")) == 3


@pytest.fixture(scope="module")
def idle_case_model(enter_new_store):
    with enter_new_store():
        summary = api.benchmark(build_trace_table(IDLE_CASE_TRACES), task="next-activity", model="markov")
        return api.load(summary.champion("next-activity"))


def test_predict_includes_long_idle_cases_of_full_log(idle_case_model):
    assert set(idle_case_model.predict(build_trace_table(IDLE_CASE_TRACES))["case"]) == IDLE_CASE_IDS


@pytest.mark.parametrize("end_activity", [(), ("C",)])
def test_predict_includes_idle_cases_if_no_case_is_completed(idle_case_model, end_activity):
    read_options = api.Reading(end_activity=end_activity)
    assert len(idle_case_model.predict(build_trace_table(["AB"] * 50), read_options)) == 50


def test_benchmark_rerun_updates_champion_end_activities(workdir):
    table, read_options = (
        build_trace_table(["ABC", [*"ABC", "Survey"]] * 20),
        api.Reading(end_activity=("C", "Survey")),
    )
    api.benchmark(table, task="next-activity", model="markov")
    (uri,) = api.benchmark(table, task="next-activity", model="markov", reading=read_options).champions
    assert api.predict(uri, build_trace_table([["Survey"], ["A"]]))["case"].tolist() == ["c1"]
