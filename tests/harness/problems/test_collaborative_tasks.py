from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.fitting.fits import run_job
from harness.fitting.jobs import build_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.results import create_unscored_result, score_fits
from harness.logs.catalogue.derived import derive_handovers
from harness.logs.collaboration.keys import SOURCE_KEYS
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.supply import simulate_supply
from harness.logs.sources import read_raw_table, read_table_and_schema
from harness.problems.tasks.task import TASKS, UnsuitableError, find_task
from tests.support import ROOT, build_problem, build_training_data, open_public_log, simulate_order_table
from zoo.data.events import Categories
from zoo.data.viewpoints.collaboration import group_by_collaboration
from zoo.errors import UserError
from zoo.features.encoder import Encoder
from zoo.features.graph import find_nearest_ancestors, find_parent_rows
from zoo.registry import import_model_class

TASK_NAMES = [name for name, task in TASKS.items() if task.viewpoint == "collaboration"]
PUBLISHED = pd.read_csv(ROOT / "benchmarks/published/collab-cv5.csv", keep_default_na=False)
SMALL_LOGS = ["collab-artificial1", "collab-healthcare", "collab-real4", "collab-artificial5"]


def compute_reference_label(task_name, value, current_event, later_events):
    """Compute the label of one prefix directly from the source rows of its case; `None` if undefined."""
    messages = [event for event in later_events if event.element != "task"]
    participant_events = [event for event in later_events if event.participant == value]
    participant_messages = [event for event in messages if event.participant == value]
    directed_messages = [event for event in messages if event.element == f"{str(value).title()}Task"]

    def compute_seconds_until(event):
        return (event.timestamp - current_event.timestamp) // pd.Timedelta(microseconds=1) / 1e6

    return {
        "NE-NEPr": later_events[0].activity,
        "NE-NPaA": later_events[0].participant,
        "NE-NEPa": f"{later_events[0].activity} | {later_events[0].participant}",
        "NE-NPaM": directed_messages[0].participant if directed_messages else None,
        "NE-NMPa": participant_messages[0].activity if participant_messages else None,
        "NE-NMPr": messages[0].activity if messages else None,
        "NV-PrT": compute_seconds_until(later_events[-1]),
        "NV-PaT": compute_seconds_until(participant_events[-1]) if participant_events else 0,
        "NV-TNE": compute_seconds_until(later_events[0]),
        "NV-TNM": compute_seconds_until(directed_messages[0]) if directed_messages else None,
        "NV-NMPr": len(messages),
        "NV-NMPa": len(participant_messages),
        "OB-P": str(bool(participant_events)).lower(),
        "OB-M": str(any(event.activity == value for event in messages)).lower(),
    }[task_name]


@pytest.mark.parametrize("name", ["simulated", *SMALL_LOGS])
def test_compute_label_matches_reference_implementation(name, tmp_path):
    source = simulate_supply(30) if name == "simulated" else open_public_log(name) and read_raw_table(name)
    api.convert(source, tmp_path / "log.json")
    events = group_by_collaboration(open_log(tmp_path / "log.json").events)

    table = source.rename(columns={column: role for role, column in SOURCE_KEYS.items()})
    table["timestamp"] = pd.to_datetime(table["timestamp"], format="ISO8601", utc=True)
    cases = [
        list(rows.sort_values("timestamp", kind="stable").itertuples()) for _, rows in table.groupby("case")
    ]
    options = {
        "participant": table["participant"].unique(),
        "message": table.loc[table["element"] != "task", "activity"].unique(),
        "direction": ["send", "receive"],
    }
    for task_name in TASK_NAMES:
        for parameter, value in [
            (name, value) for name in TASKS[task_name].parameters for value in options[name]
        ] or [(None, None)]:
            label = find_task(f"{task_name}:{parameter}={value}" if parameter else task_name).compute_label(
                events
            )
            values = label.values.text() if isinstance(label.values, Categories) else label.values
            values = values / 1e6 if TASKS[task_name].duration else values
            expected = [
                compute_reference_label(task_name, value, current_event, case[index + 1 :])
                if current_event is not case[-1]
                else None
                for case in cases
                for index, current_event in enumerate(case)
            ]
            assert np.where(label.defined, values, None).tolist() == expected, (task_name, value)


def compute_mean_score(problem, model):
    spec = ModelSpec.from_text(model)
    fits = [
        run_job(build_job([(problem, split)], fold, spec, RunOptions()))
        for fold, split in enumerate(problem.splits)
    ]
    result, predictions = score_fits(create_unscored_result(problem, spec, 0, ""), problem, fits)
    return result.compute_mean_scores()[problem.benchmark_key.metric], len(predictions)


@pytest.mark.parametrize("name", [*SMALL_LOGS, "collab-bpic13"])
def test_collab_cv5_baseline_matches_published_results(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = open_public_log(name)
    published = PUBLISHED[(PUBLISHED["dataset"] == name) & (PUBLISHED["approach"] == "random_forest")]
    assert sorted(published["task"]) == sorted(TASK_NAMES)
    for row in published.itertuples():
        problem = build_problem(log, row.task, "collab-cv5")
        assert (problem.benchmark_key.metric, "".join(problem.label.parameters.values())) == (
            row.metric,
            row.parameter,
        )
        assert compute_mean_score(problem, "baseline") == (
            pytest.approx(row.baseline, rel=1e-5),
            row.samples,
        ), row.task
        assert problem.has_constant_label == (row.baseline == 1 and row.metric == "f1_macro")


@pytest.mark.parametrize("name", SMALL_LOGS)
def test_random_forest_matches_published_remaining_time_mae(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (published,) = PUBLISHED.query("dataset == @name and task == 'NV-PrT' and approach == 'random_forest'")[
        "mean"
    ]
    error, _ = compute_mean_score(
        build_problem(open_public_log(name), "NV-PrT", "collab-cv5"), "random-forest:preset=calegari"
    )
    assert error == pytest.approx(published, rel=0.02)


def test_build_problem_rejects_log_without_participants():
    with pytest.raises(UnsuitableError, match="collab:participant"):
        build_problem(simulate_order_table(), "NV-PrT")


def test_build_problem_suggests_participant_for_typo():
    with pytest.raises(UserError, match="Did you mean 'Buyer'"):
        build_problem(simulate_supply(30), "OB-P:participant=buyer")


@pytest.mark.parametrize("encoding", ["default", "ocpa"])
def test_encoder_is_causal_for_collaborative_log(encoding):
    problem = build_problem(simulate_supply(30), "NE-NEPr")
    encoder, events = Encoder.fit({"encoding": encoding}, build_training_data(problem)), problem.events
    for length in range(1, events.lengths.max()):
        row_mask = events.position < length
        np.testing.assert_array_equal(encoder.matrix(events.take(row_mask)), encoder.matrix(events)[row_mask])


@pytest.mark.parametrize(("encoding", "expected"), [("default", True), ("ocpa", False)])
def test_xgboost_uses_current_activity_only_with_default_encoding(encoding, expected):
    data = build_training_data(build_problem(simulate_supply(30), "NE-NEPr"))
    model, events = import_model_class("xgboost")({"encoding": encoding, "rounds": 5}), data.events
    model.fit(data)

    def replace_last_values(column):
        codes = column.codes.copy()
        codes[events.last_rows] = codes[0]
        return Categories(codes, column.names)

    roles = {
        role: replace_last_values(column) if role == "step" else column
        for role, column in events.roles.items()
    }
    modified_events = replace(events, activity=replace_last_values(events.activity), roles=roles)
    before, after = (
        model.predict(inputs, events.last_rows, data.only.target) for inputs in (events, modified_events)
    )
    assert (before != after).any() == expected


def test_encoder_counts_sent_but_unreceived_messages():
    problem = build_problem(simulate_supply(30), "NE-NEPr")
    encoder, events = Encoder.fit({}, build_training_data(problem)), problem.events
    pending_counts = encoder.matrix(events)[:, encoder.names.index("Supplier: messages waiting")]
    assert set(pending_counts[events.activity.equals("Send order")]) == {1}
    assert set(pending_counts[events.activity.equals("Plan purchase", "Receive order")]) == {0}


def test_find_nearest_ancestors_matches_breadth_first_search():
    parent_rows = find_parent_rows(build_problem(simulate_supply(20), "NE-NEPr").events)
    for row, ancestors in enumerate(find_nearest_ancestors(parent_rows, 8)):
        visited, level = [row], [row]
        while level:
            level = sorted(set(parent_rows[level].ravel()) - {-1, *visited}, reverse=True)
            visited += level
        assert ancestors.tolist() == [*visited, *[-1] * 8][:8]


def test_training_weights_favor_minority_class_for_macro_f1():
    labels = build_training_data(build_problem(simulate_supply(60), "NE-NEPr")).only
    (majority_class, _), *_, (minority_class, _) = Counter(labels.train.values).most_common()
    weights = dict(zip(labels.train.values, labels.train.weights, strict=True))
    assert weights[minority_class] > 1 > weights[majority_class]


def test_training_weights_are_uniform_for_accuracy():
    assert set(build_training_data(build_problem(simulate_supply(60))).only.train.weights) == {1}


def test_benchmark_serves_all_tasks_from_one_gnn_fit_per_fold(workdir):
    table = simulate_supply(40)
    summary = api.benchmark(table, task=TASK_NAMES, model="gnn:epochs=2", protocol="collab-cv5")
    assert (len(summary.champions), summary.failures) == (14, [])
    networks = [path for path in workdir.glob(".ppm-zoo/fits/*/fit.json") if "ancestors" in path.read_text()]
    assert len(networks) == 5 + 1
    predictions = api.predict("models:/log-NE-NPaA@champion", table.head(2))
    assert predictions["prediction"].tolist() == ["Supplier"]


def test_benchmark_does_not_rank_constant_target(workdir):
    table = simulate_supply(40).query("`concept:name` in ['Plan purchase', 'Send order']")
    summary = api.benchmark(table, task="NE-NMPr", model=["baseline", "markov"], protocol="collab-cv5")
    assert set(summary.standings["status"]) == {"unranked"}
    assert set(summary.standings["note"]) == {"the target is constant"}


def build_handover_events(next_line, next_group):
    incidents = pd.DataFrame(
        {
            "case:concept:name": "1",
            "concept:name": ["Accepted", "Queued", "Completed"],
            "time:timestamp": pd.date_range("2024-01-01", periods=3),
            "organization involved": ["A", next_line, next_line],
            "org:group": ["first", next_group, next_group],
            "effort": [1.0, len(next_group), 2.0],
        }
    )
    table = derive_handovers(incidents)
    return group_by_collaboration(
        read_table_and_schema(table, Reading(), ReadDiagnostics())[1].read_events(table)
    )


def test_derive_handovers_does_not_leak_receiver_into_send_event():
    def get_values_until_send(events):
        columns = {**events.attributes, **events.roles}
        return {
            name: repr((column.text() if isinstance(column, Categories) else column)[:2].tolist())
            for name, column in columns.items()
        }

    events, other_events = build_handover_events("B", "second"), build_handover_events("C", "another")
    assert events.roles["element"].text().tolist() == ["task", "SendTask", "ReceiveTask", "task"]
    assert get_values_until_send(events) == get_values_until_send(other_events)
    assert (events.roles["sender"].text()[1], events.roles["receiver"].text()[2]) == ("A", "B")
