"""Reading and filtering of benchmark suites."""

import pytest

from harness.benchmark.plans import build_plans
from harness.benchmark.suites import BenchmarkConfig, filter_benchmarks, list_suite_names, read_suite
from zoo.errors import UserError

CONFIGS = [
    BenchmarkConfig(logs=["a", "b"], models=["lstm", "markov:order=1", "markov:order=2"]),
    BenchmarkConfig(logs=["c"], models=["lstm"]),
]


@pytest.mark.parametrize("name", list_suite_names())
def test_build_plans_resolves_bundled_suite(name):
    assert build_plans(read_suite(name)[1])


def test_filter_benchmarks_keeps_requested_log():
    assert [config.logs for config in filter_benchmarks(CONFIGS, "logs", ["b"])] == [["b"]]


@pytest.mark.parametrize(
    ("requested", "expected"),
    [
        (["markov"], [["markov:order=1", "markov:order=2"]]),
        (["markov:order=5"], [["markov:order=5"]]),
        (["new", "lstm"], [["new", "lstm"]] * 2),
    ],
)
def test_filter_benchmarks_matches_models_by_family(requested, expected):
    assert [config.models for config in filter_benchmarks(CONFIGS, "models", requested)] == expected


def test_read_suite_resolves_log_paths_relative_to_suite_file(tmp_path):
    (tmp_path / "suite.yaml").write_text("benchmarks: [{logs: [sepsis, data/a.csv]}]")
    assert read_suite(tmp_path / "suite.yaml")[1][0].logs == ["sepsis", str(tmp_path / "data/a.csv")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("benchmarks: [{logs: [a], modles: [b]}]", "benchmarks.0.modles: Extra inputs"),
        ("trials: -1\nbenchmarks: [{logs: [a]}]", "trials: Input should be greater"),
        ("benchmarks: [{logs: []}]", "at least 1 item"),
        ("benchmarks: [", "not valid YAML"),
        ("", "not a valid suite"),
    ],
)
def test_read_suite_rejects_invalid_file(text, message, tmp_path):
    (tmp_path / "suite.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_suite(tmp_path / "suite.yaml")
