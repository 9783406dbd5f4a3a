"""Tests of the tasks next-time, suffix and outcome."""

import json
from contextlib import chdir
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from rapidfuzz.distance import DamerauLevenshtein

from harness import api
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from harness.problems.tasks.task import UnsuitableError, find_task
from tests.support import TRACE_STRATEGY, build_events, build_problem, open_public_log, simulate_order_table
from zoo.data.events import UNITS
from zoo.errors import UserError
from zoo.inference.heads.suffix import decode_suffix
from zoo.inference.heads.suffix_clusters import SuffixClusters


@given(TRACE_STRATEGY)
def test_label_suffix_matches_trace_slices(traces):
    events = build_events(traces)
    label = find_task("suffix").compute_label(events)
    actual = [
        "".join(decode_suffix(text, events.activity.names)) for text in label.values[label.defined].text()
    ]
    assert actual == [trace[length:] for trace in traces for length in range(1, len(trace))]


@given(TRACE_STRATEGY)
def test_label_next_time_matches_event_spacing(traces):
    label = find_task("next-time").compute_label(build_events(traces))
    assert label.values[label.defined].tolist() == [UNITS["hours"]] * sum(len(trace) - 1 for trace in traces)


def test_select_most_similar_differs_from_greedy_decoding():
    # The most probable first activity, X, is dissimilar to 60% of the suffixes.
    events = build_events(["AX"] * 40 + ["ABEFG"] * 30 + ["ACEFG"] * 30)
    label, weights = find_task("suffix").compute_label(events), np.ones(len(events))
    clusters = SuffixClusters.fit(events.activity, label.values, label.defined, weights, label.defined)
    counts = np.bincount(clusters.cluster_labels[events.first_rows], minlength=clusters.cluster_count)
    probabilities, first_activity = counts[np.newaxis] / 100, events.activity[events.first_rows[:1]]
    greedy_suffix = clusters.decode_greedily(first_activity, probabilities)[0]
    similar_suffix = clusters.candidates.select_most_similar(first_activity, probabilities)[0]
    assert decode_suffix(greedy_suffix, events.activity.names) == ["X"]
    assert decode_suffix(similar_suffix, events.activity.names)[1:] == ["E", "F", "G"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("occurs=C", ["yy-", "nnn-", "y--"]),
        ("occurs=C|D", ["yy-", "y---", "y--"]),
        ("ends=B", ["nn-", "yyy-", "yy-"]),
        ("outlasts=150 minutes", ["nn-", "yyy-", "nn-"]),
        ("column=state,value=bad", ["y--", "nnn-", "---"]),
    ],
)
def test_label_outcome_is_undefined_from_deciding_event(rule, expected):
    states = ["new", "bad", "bad", *["good"] * 4, None, None, None]
    log = open_log(build_trace_table(["ABC", "ADAB", "ACB"]).assign(state=states))
    label = find_task(f"outcome:{rule}").compute_label(log.events, log)
    actual = "".join(
        value[0] if is_defined else "-"
        for value, is_defined in zip(label.values.text(), label.defined, strict=True)
    )
    assert actual == "".join(expected)


def test_label_outcome_hides_source_column_and_proxies():
    table = simulate_order_table(300)
    is_won = np.random.default_rng(7).random(300)[table["case"].cat.codes] < 0.5
    problem = build_problem(
        table.assign(Won=is_won, code=np.where(is_won, "W", "L")), "outcome:column=won,value=true"
    )
    assert {"Won", "code", "channel"} & set(problem.events.attributes) == {"channel"}
    assert not problem.can_share_fit_with(build_problem(problem.log, "remaining-time"))


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        ("", UnsuitableError, "needs a rule"),
        (":occurs=Reject", UserError, "Did you mean 'Reject order'"),
        (":occurs=Rework,ends=Rework", UserError, "one rule"),
        (":outlasts=soon", UserError, "a duration"),
        (":outlasts=9999", UnsuitableError, "one outcome"),
        (":column=channel,value=fax", UserError, "'fax'"),
    ],
)
def test_label_outcome_rejects_invalid_rule(rule, error, message):
    with pytest.raises(error, match=message):
        build_problem(simulate_order_table(60), f"outcome{rule}")


@pytest.mark.parametrize("name", ["sepsis", "bpic12", "traffic-fines"])
def test_label_outcome_has_both_classes_for_catalogue_rules(name):
    problem = build_problem(open_public_log(name), "outcome", "temporal")
    assert 0.1 < problem.y_true.equals("yes")[problem.events.first_rows].mean() < 0.5


TASK_NAMES = ["next-time", "suffix", "outcome:occurs=Reject order"]


@pytest.fixture(scope="module")
def benchmark_outputs(tmp_path_factory, empty_store):
    """Scores, test predictions and served predictions from one benchmark of `TASK_NAMES`."""
    directory, table = tmp_path_factory.mktemp("benchmark"), simulate_order_table(500)
    first_events = table.groupby("case", observed=True).head(1)
    (directory / "mlflow.db").write_bytes(empty_store)
    with chdir(directory):
        models = ["baseline", "lightgbm", "lstm:epochs=4"]
        summary = api.benchmark(table, task=TASK_NAMES, model=models, name="shop")
        assert not summary.failures
        return SimpleNamespace(
            scores=summary.standings.pivot(index="model", columns="task", values="score"),
            test_suffixes=pd.read_parquet("results/predictions/shop/suffix/temporal/lightgbm-seed0.parquet"),
            served_suffixes=api.predict("models:/shop-suffix@lightgbm", first_events).set_index("case"),
            joint_predictions=api.predict(summary.champions, first_events),
        )


def test_benchmark_ranks_baseline_last_on_each_task(benchmark_outputs):
    scores = benchmark_outputs.scores
    assert scores.loc["baseline", TASK_NAMES[2]] == 0.5
    assert scores.loc["lightgbm", TASK_NAMES[2]] > 0.75
    assert scores["suffix"].idxmin() == scores["next-time"].idxmax() == "baseline"


def test_benchmark_suffix_score_matches_rapidfuzz(benchmark_outputs):
    y_true, y_pred = (
        map(json.loads, benchmark_outputs.test_suffixes[name]) for name in ("truth", "prediction")
    )
    expected = np.mean(list(map(DamerauLevenshtein.normalized_similarity, y_true, y_pred, strict=True)))
    assert benchmark_outputs.scores.loc["lightgbm", "suffix"] == pytest.approx(expected)


def test_predict_suffix_matches_test_predictions(benchmark_outputs):
    expected = benchmark_outputs.test_suffixes.query("position == 1")
    actual = benchmark_outputs.served_suffixes["prediction"][expected["sequence"].astype(str)]
    assert actual.tolist() == list(map(json.loads, expected["prediction"]))


def test_predict_joins_columns_of_several_models(benchmark_outputs):
    predictions = benchmark_outputs.joint_predictions
    assert len(predictions) == 500
    assert {"next-time expected_next_event", "suffix prediction", f"{TASK_NAMES[2]} risk"} < set(predictions)


def test_benchmark_key_depends_on_hidden_outcome_column():
    table = simulate_order_table(100)
    is_lost = table["case"].cat.codes % 2 == 0
    logs = (
        open_log(table.assign(lost=values), api.Reading(ignore=("lost",))) for values in (is_lost, ~is_lost)
    )
    assert len({build_problem(log, "outcome:column=lost,value=true").benchmark_key for log in logs}) == 2


def test_predict_returns_risk_one_for_occurred_outcome(workdir):
    (uri,) = api.benchmark(simulate_order_table(200), task="outcome:occurs=Rework", model="markov").champions
    predictions = api.predict(
        uri, build_trace_table([["Inspect quality", "Rework", "Inspect quality"], ["Inspect quality"]])
    )
    assert (predictions["prediction"][0], predictions["risk"][0]) == ("yes", 1)
    assert predictions["risk"][1] < 0.9
