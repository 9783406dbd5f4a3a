from contextlib import chdir
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.fitting.model_spec import ModelSpec
from harness.fitting.prediction import check_causality
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from harness.problems.tasks.task import UnsuitableError
from harness.reporting.tables.encodings import build_encoding_tables
from tests.support import build_problem, build_training_data, open_public_log, simulate_order_table
from zoo.data.viewpoints.resources import MAX_LOOKBACK_EVENTS, group_by_resource
from zoo.features import resource
from zoo.features.encoder import ENCODINGS, Encoder
from zoo.inference.heads.base import ContractError, Prefixes
from zoo.models.trees.lightgbm import LightGBM

TASK = "resource-next-activity"
TRACE_TABLE = build_trace_table([["Pick items", "Pick items", "Rework", "Pick items"]]).assign(resource="ann")


def build_resource_table(case_count=400):
    """Simulate the order process with each event assigned to one of 120 resources at random."""
    table = simulate_order_table(case_count)
    return table.assign(
        resource=[f"r{number}" for number in np.random.default_rng(0).integers(120, size=len(table))]
    )


@cache
def get_problem():
    return build_problem(build_resource_table(), TASK, "resource-prefix")


def encode_table(encoding, table, **settings):
    encoder = Encoder.fit({"encoding": encoding, **settings}, build_training_data(get_problem()))
    return pd.DataFrame(
        encoder.matrix(group_by_resource(get_problem().log.schema.read_events(table))), columns=encoder.names
    )


def test_group_by_resource_spans_cases_and_adds_case_context():
    table = build_trace_table(["ABC", "DE"]).assign(resource=["ann", None, "ann", "bob", "ann"])
    events = group_by_resource(open_log(table).events)
    assert events.ids.tolist() == ["ann", "bob"]
    assert "".join(events.activity.text()) == "ACED"
    assert events.attributes["case: activity 1 before"].text().tolist() == [None, "B", "D", None]


def test_build_problem_rejects_log_without_resources():
    with pytest.raises(UnsuitableError, match="no event has a resource"):
        build_problem(simulate_order_table().drop(columns="resource"), TASK, "temporal")


def test_resource_prefix_rejects_too_few_resources():
    with pytest.raises(UnsuitableError, match="fewer than 100 resources"):
        build_problem(simulate_order_table(), TASK, "resource-prefix")


def test_resource_prefix_tests_each_resource_once_per_length():
    events, splits = get_problem().events, get_problem().splits
    assert splits[0].prefix_lengths == (10, 20)
    test_counts = sum(split.test for split in splits)
    for length in (10, 20):
        assert test_counts[events.position + 1 == length].sum() == (events.lengths > length).sum()
    assert test_counts.max() == 1


def test_resource_prefix_weights_lengths_equally():
    events = get_problem().events
    for split in get_problem().splits:
        assert np.bincount(events.position[split.test], split.weights[split.test])[[9, 19]] == pytest.approx(
            1
        )


def test_resource_prefix_hides_test_resources_from_training():
    events = get_problem().events
    for split in get_problem().splits:
        assert not set(events.sequence[split.test]) & set(events.sequence[split.visible])


def test_temporal_cutoff_is_equal_for_case_and_resource_viewpoints():
    case_problem, resource_problem = (
        build_problem(build_resource_table(), task, "temporal") for task in ("next-activity", TASK)
    )
    assert case_problem.splits[0].visible.sum() == resource_problem.splits[0].visible.sum()


def test_s2gr_encoding_computes_run_and_bigram_features():
    features = encode_table("s2gr", TRACE_TABLE)
    assert features["runs of one activity"].tolist() == [1, 1, 2, 3]
    assert features["mean length of a run"].tolist() == pytest.approx([1, 2, 1.5, 4 / 3])
    assert sum(name.startswith("count of") for name in features) == 20


def test_bigram_features_count_cumulatively():
    events = group_by_resource(open_log(TRACE_TABLE).events)
    feature = next(resource.BigramFeatures([["Pick items", "Rework"]]).compute_features(events))
    assert feature.values.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("encoding", "expected"), [("scap", [0, 0, 1, 1]), ("scap-whole-log", [1, 1, 1, 1])])
def test_scap_encoding_infers_capabilities_from_log(encoding, expected):
    assert encode_table(encoding, TRACE_TABLE)["can do Rework"].tolist() == expected


def test_scap_encoding_reads_capability_file(tmp_path):
    (tmp_path / "skills.csv").write_text("resource,activity\nann,Ship order\n")
    features = encode_table("scap", TRACE_TABLE, capabilities=str(tmp_path / "skills.csv"))
    assert (features["can do Ship order"].min(), features["can do Rework"].max()) == (1, 0)


def test_cache_key_depends_on_capability_file_content(tmp_path):
    def get_cache_key(text):
        (tmp_path / "skills.csv").write_text(text)
        return ModelSpec.from_text(
            f"lightgbm:encoding=scap,capabilities={tmp_path / 'skills.csv'}"
        ).cache_key_parts

    assert get_cache_key("resource,activity\nann,A\n") != get_cache_key("resource,activity\nann,B\n")


@pytest.mark.parametrize(
    "encoding", [name for name, encoding in ENCODINGS.items() if encoding.viewpoint != "collaboration"]
)
def test_encoder_is_causal_unless_encoding_declares_lookahead(encoding):
    table = build_resource_table(100).sort_values("timestamp", kind="stable")
    all_features = encode_table(encoding, table)
    row_mask = group_by_resource(get_problem().log.schema.read_events(table)).source_row < 400
    is_unchanged = np.array_equal(
        encode_table(encoding, table.head(400)), all_features[row_mask], equal_nan=True
    )
    assert is_unchanged != ENCODINGS[encoding].has_lookahead


def test_check_causality_rejects_bigram_counts_with_lookahead(monkeypatch):
    def compute_shifted_cumsum(events, values, compute_cumsum=resource.compute_cumsum):
        return compute_cumsum(events, values)[
            np.minimum(np.arange(len(events)) + 1, events.last_rows[events.sequence])
        ]

    monkeypatch.setattr(resource, "compute_cumsum", compute_shifted_cumsum)
    data, model = (
        build_training_data(get_problem()),
        LightGBM({"encoding": "s2gr", "rounds": 30, "patience": 0}),
    )
    model.fit(data)
    prefixes, head = Prefixes.from_rows(data.events, data.only.valid.rows), data.only.ensemble_loss
    with pytest.raises(ContractError, match="not causal"):
        check_causality(model, prefixes, head.predict_output(model, prefixes), head)


def test_default_encoding_depends_only_on_lookback_window():
    table = simulate_order_table(200).assign(resource="ann").sort_values("timestamp", kind="stable")
    recent_rows = table[table["case"].isin(table.tail(2 * MAX_LOOKBACK_EVENTS)["case"])]
    assert len(recent_rows) < len(table) / 4
    pd.testing.assert_series_equal(
        *(encode_table("default", rows).iloc[-1].rename(None) for rows in (table, recent_rows))
    )


@pytest.fixture(scope="module")
def benchmark_outputs(tmp_path_factory, empty_store):
    """The results of one benchmark with two causal encodings and one with look-ahead."""
    directory, table = tmp_path_factory.mktemp("benchmark"), build_resource_table()
    table.loc[:9, "resource"] = None
    encodings = ("seq-only", "s2gr", "scap-whole-log")
    models = [f"lightgbm:preset=kurowski,rounds=5,encoding={name}" for name in encodings]
    (directory / "mlflow.db").write_bytes(empty_store)
    with chdir(directory):
        summary = api.benchmark(table, task=TASK, model=models, protocol="resource-prefix", trials=1)
        client, name = summary.store.client, f"log-{TASK}"
        versions = client.get_registered_model(name).aliases.values()
        return SimpleNamespace(
            statuses=summary.standings.set_index("model").loc[models, "status"].tolist(),
            report=(directory / "results/report.html").read_text(),
            ranking=summary.leaderboard.rankings[0],
            aliased_models=[client.get_model_version(name, version).tags["model"] for version in versions],
            predictions=api.predict(summary.champions[0], table),
            demand=api.predict(summary.champions[0], table, demand=True),
        )


def test_benchmark_does_not_rank_lookahead_encoding(benchmark_outputs):
    assert benchmark_outputs.statuses == ["ranked", "ranked", "unranked"]


def test_benchmark_does_not_alias_lookahead_encoding(benchmark_outputs):
    assert not any("whole-log" in model for model in benchmark_outputs.aliased_models)


def test_report_counts_events_without_resource(benchmark_outputs):
    assert "10 events without a resource" in benchmark_outputs.report


def test_build_encoding_tables_includes_only_ranked_encodings(benchmark_outputs):
    headers = [table.header for table in build_encoding_tables(benchmark_outputs.ranking)]
    assert headers == [["model", "seq-only", "s2gr"], ["model", "s2gr"]]


def test_predict_returns_one_row_per_resource(benchmark_outputs):
    assert (benchmark_outputs.predictions.columns[0], len(benchmark_outputs.predictions)) == ("resource", 120)


def test_predict_demand_sums_to_resource_count(benchmark_outputs):
    assert benchmark_outputs.demand["expected"].sum() == pytest.approx(120)


def test_inspect_matches_published_bpic13_statistics():
    open_public_log("bpic13-incidents")
    views = api.inspect("bpic13-incidents")["views"]
    published = {"sequences": 1440, "variant_ratio": 0.62, "specialisation": 0.34, "repetition": 43.27}
    assert {name: views["resource"][name] for name in published} == pytest.approx(published, abs=0.005)
    assert views["case"]["variant_ratio"] == pytest.approx(0.20, abs=0.005)
