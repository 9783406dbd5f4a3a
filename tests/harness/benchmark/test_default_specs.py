"""When `MODEL:trials=0` is added beside a tuned result, through a real store."""

from dataclasses import replace

import pytest

from harness.benchmark.default_specs import add_default_specs
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.results import compute_config_hash, create_unscored_result
from harness.scoring.budget import TuningBudget
from harness.store import runs
from harness.store.connection import Store
from harness.store.reuse import ReusableResults
from tests.support import build_problem, simulate_order_table


@pytest.fixture(scope="module")
def list_default_tasks(tmp_path_factory, empty_store):
    """Return a function that lists the tasks of `markov:trials=0`, if each task has one stored result."""
    directory, spec = tmp_path_factory.mktemp("defaults"), ModelSpec.from_text("markov")
    (directory / "mlflow.db").write_bytes(empty_store)
    table = simulate_order_table(60)
    states = {"next-activity": (3, ""), "next-time": (0, ""), "remaining-time": (3, "edited")}
    problems = [build_problem(table, task, "temporal") for task in states]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        store = Store.open()
        for problem, (trials, config_hash) in zip(problems, states.values(), strict=True):
            result = replace(
                create_unscored_result(problem, "markov", 0, problem.task.name),
                budget=TuningBudget(trials, refit=True, version="0.4.0"),
                trial_count=trials or 1,
                config_hash=config_hash or compute_config_hash(spec, problem),
                refit_policy=True,
            )
            with runs.start_result_run(store, result):
                pass
        stored = {
            item.benchmark_key: ReusableResults.from_store(store, item.benchmark_key) for item in problems
        }

        def list_tasks(trials, refit):
            assignments = add_default_specs([spec], problems, RunOptions(trials), refit, stored)
            return [problem.task.name for _, subset in assignments[1:] for problem in subset]

        yield list_tasks


@pytest.mark.parametrize(
    ("trials", "refit", "expected"), [(0, True, ["next-activity"]), (3, True, ["next-time"]), (0, False, [])]
)
def test_add_default_specs_only_beside_comparable_result(list_default_tasks, trials, refit, expected):
    assert list_default_tasks(trials, refit) == expected
