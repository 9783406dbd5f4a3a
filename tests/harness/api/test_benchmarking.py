"""The arguments of `api.benchmark`, its `Summary`, and the names that `harness.api` exports."""

import pkgutil

import pytest

from harness import api
from tests.support import simulate_order_table
from zoo.errors import UserError

LOGS = {"north": simulate_order_table(60), "<i>south": simulate_order_table(60, seed=1)}
OPTIONS = {"task": ["next-activity", "next-time"], "model": ["baseline", "markov"], "protocol": "temporal"}


@pytest.fixture(scope="module")
def summary(enter_new_store):
    with enter_new_store():
        return api.benchmark(LOGS, task="next-activity", model="markov", reading=api.Reading(ignore="amount"))


@pytest.fixture(scope="module")
def log_loss_leaderboard(enter_new_store):
    with enter_new_store():
        return api.benchmark(simulate_order_table(100), metric="log_loss", **OPTIONS).standings


def test_api_submodules_do_not_shadow_exported_functions():
    """Importing a submodule binds its name in the package, which would replace a function of that name."""
    assert not {module.name for module in pkgutil.iter_modules(api.__path__)} & set(api.__all__)


def test_champion_returns_uri_for_named_log(summary):
    assert summary.champion("next-activity", "north") == "models:/north-next-activity@champion"


def test_champion_requires_log_if_several_match(summary):
    with pytest.raises(UserError, match="Set `log` to one of"):
        summary.champion("next-activity")


def test_champions_by_task_has_key_for_each_log(summary):
    assert list(summary.champions_by_task) == [("<i>south", "next-activity"), ("north", "next-activity")]


def test_repr_html_escapes_dataset_name(summary):
    assert "&lt;i&gt;south: next-activity (temporal)" in summary._repr_html_()


def test_repr_marks_champion(summary):
    assert "markov (champion)" in repr(summary)


def test_benchmark_rejects_several_unnamed_dataframes(workdir):
    with pytest.raises(UserError, match="name each"):
        api.benchmark(list(LOGS.values()))


def test_benchmark_applies_metric_only_to_compatible_tasks(log_loss_leaderboard):
    assert log_loss_leaderboard["metric"].tolist() == ["log_loss"] * 2 + ["mae_days"] * 2


def test_benchmark_ranks_by_ascending_log_loss(log_loss_leaderboard):
    assert log_loss_leaderboard.loc[0, ["model", "champion"]].tolist() == ["markov", True]
    assert log_loss_leaderboard["score"][0] < log_loss_leaderboard["score"][1]


@pytest.mark.parametrize(
    ("metric", "message"),
    [("coverage", "cannot rank"), ("dl_similarity", "scores none"), ("acuracy", "Did you mean")],
)
def test_benchmark_rejects_invalid_metric(metric, message, workdir):
    with pytest.raises(UserError, match=message):
        api.benchmark(simulate_order_table(100), metric=metric, **OPTIONS)
