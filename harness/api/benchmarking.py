"""The API functions that run benchmarks, check models and maintain the store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.console import Console

from harness.api.arguments import SINGLE_NAME_MESSAGE, to_list
from harness.benchmark.suites import BenchmarkConfig, filter_benchmarks, read_suite
from harness.io.writer import OutputDirectory
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource, list_input_paths
from harness.problems.deadline_config import (
    NO_DEADLINE_TASK_MESSAGE,
    DeadlineFields,
    HolidayItems,
    can_score_deadline,
)
from zoo.devices import resolve_device
from zoo.errors import UserError

if TYPE_CHECKING:
    from harness.api.summary import Summary
    from harness.fitting.user_models.arguments import ModelArgument


def benchmark(
    log: LogSource | Sequence[LogSource] | Mapping[str, LogSource] = (),
    *,
    suite: str | Path | None = None,
    task: str | Sequence[str] = (),
    model: ModelArgument | Sequence[ModelArgument] = (),
    protocol: str | None = None,
    metric: str | Sequence[str] = (),
    trials: int | None = None,
    time_budget: float | None = None,
    presets: str | Path | None = None,
    refit: bool | None = None,
    seed: int | Sequence[int] = (),
    train_fraction: float | Sequence[float] = (),
    device: str = "auto",
    jobs: int = 1,
    trial_jobs: int = 1,
    ray_address: str | None = None,
    out: str | Path = "results",
    reading: Reading | None = None,
    name: str | None = None,
    reuse_name: bool = False,
    deadline: str | None = None,
    working_hours: str | None = None,
    holidays: HolidayItems = (),
    pause_status: str | Sequence[str] = (),
    daily_budget: int | None = None,
) -> Summary:
    """Tune, fit, score, register and rank models. Without `log` and `suite`, run the `demo` suite.

    Args:
        log: A log, a list of logs, or a mapping from dataset names to logs.
        suite: A suite's name or YAML file. `log`, `task` and `model` filter its benchmarks. If it names
            a paper, that paper's tables and figures are written to `reproduction/<paper>` in `out`.
        task: The tasks. The default is `next-activity` and `remaining-time`.
        model: The models, each a name or a `.py` file with optional settings, or a class. The default is
            `baseline`, `markov`, `lightgbm` and `auto`.
        protocol: The evaluation protocol, with optional settings, such as `"cv5:folds=10"`. The default is
            `live` for time tasks on a log outside the catalogue, and otherwise `temporal`.
        metric: The metrics to tune and rank by. Each applies to the tasks that it can score.
        trials: The number of Optuna trials for each fit. With 0, only the grids and ranges in `model` are
            tuned. A higher number continues the studies of an earlier call.
        time_budget: The time limit for each fit in seconds, including tuning.
        presets: A YAML file of presets, which a model selects as in `"lightgbm:preset=NAME"`.
        refit: Whether every model is refitted on its training and validation rows after tuning. The default
            is the suite's policy, or else true.
        seed: One or several random seeds for models and tuning, whose scores are averaged. They do not affect
            the splits. The default is the suite's, or else 0.
        train_fraction: One or several fractions of the training cases, for a learning curve.
        device: `"auto"`, `"cpu"` or `"cuda"`.
        jobs: The number of fits that run in parallel.
        trial_jobs: The number of trials of each fit that run in parallel, sharing its cores or its GPU.
        ray_address: The address of a Ray cluster to run the fits on.
        out: The output directory for the report, the tables and the test predictions.
        reading: The options for reading the logs.
        name: The name of a single log. The default is its file or table name (`log` for a DataFrame).
        reuse_name: Whether to accept a dataset name that is registered for a different log.
        deadline: An SLA as for `predict`, at which the risks of `remaining-time` are also scored.
        working_hours: The calendar of a `deadline` in working time, as for `predict`.
        holidays: The holidays of that calendar, as for `predict`.
        pause_status: The statuses during which the deadline's clock is stopped.
        daily_budget: The number of cases that are picked from each worklist, for `recall_at_k`. By default,
            it is the number of late cases divided by the number of worklists.

    Example:
        summary = api.benchmark({"north": north, "south": south}, model=["baseline", "lightgbm"])
        model = api.load(summary.champion("next-activity", "north"))
    """
    from harness.api.summary import Summary
    from harness.benchmark.plans import NamedLog, build_plans
    from harness.benchmark.run_cache import RunCache
    from harness.benchmark.runner import Runner
    from harness.fitting.executors import cluster
    from harness.fitting.options import RunOptions
    from harness.fitting.tuning.presets import Presets
    from harness.reporting.export import REPORT_FILES, check_predictions_replaceable, publish_leaderboard
    from harness.reporting.papers.files import check_reproduction_writable
    from harness.store import runs
    from harness.store.connection import Store, translate_store_errors
    from harness.store.locks import acquire_shared_lock

    logs = [NamedLog(str(key), log[key]) for key in log] if isinstance(log, Mapping) else to_list(log)
    if name and len(logs) != 1:
        raise UserError(SINGLE_NAME_MESSAGE)
    seeds, paper = to_list(seed), None
    if suite or not logs:
        suite_config, configs = read_suite(suite or "demo")
        configs = filter_benchmarks(configs, "logs", logs)
        trials = suite_config.trials if trials is None and time_budget is None else trials
        time_budget = time_budget or suite_config.time_budget
        presets = presets or suite_config.presets
        refit = suite_config.refit if refit is None else refit
        seeds = seeds or suite_config.seeds
        paper = suite_config.paper
    else:
        configs = [BenchmarkConfig.model_construct(logs=logs)]
    configs = filter_benchmarks(filter_benchmarks(configs, "tasks", to_list(task)), "models", to_list(model))
    overrides = {"protocol": protocol, "metrics": to_list(metric), "train_fractions": to_list(train_fraction)}
    overrides = {key: value for key, value in overrides.items() if value}
    fields = DeadlineFields.from_arguments(deadline, working_hours, holidays, pause_status, daily_budget)
    configs = [config.model_copy(update=overrides).override_deadline(fields) for config in configs]
    options = RunOptions(trials, time_budget, 0, device, jobs, ray_address, trial_jobs)
    # `RunOptions` validates each seed.
    seeds = [replace(options, seed=value).seed for value in seeds]
    resolve_device("auto" if ray_address and device == "cuda" else device)
    # Some default settings depend on the device. On a cluster, use that of the workers.
    worker_device = cluster.connect_to_cluster(ray_address, device) if ray_address else device
    plans = build_plans(configs, worker_device, reading, refit is not False, Presets.from_file(presets))
    plans = [replace(plan, name=name or plan.name) for plan in plans]
    if deadline and not any(can_score_deadline(*pair) for plan in plans for pair in plan.tasks):
        raise UserError(f"{NO_DEADLINE_TASK_MESSAGE}. Add that task, and omit --protocol.")
    input_paths = [path for plan in plans for path in list_input_paths(plan.source, reading)]
    if suite and (suite_path := Path(suite).expanduser()).is_file():
        input_paths.append(suite_path)
    output = OutputDirectory.prepare(out, REPORT_FILES, input_paths)
    for plan in plans:
        check_predictions_replaceable(output, plan.name)
    if paper is not None:
        check_reproduction_writable(output, paper)

    store = Store.open()
    with translate_store_errors(), acquire_shared_lock(store):
        runs.close_stale_runs(store)
        cache = RunCache(store, output, [plan.name for plan in plans], bool(suite), paper)
        runner = Runner(store, options, Console(stderr=True), seeds, cache)
        result = runner.run(plans, reading or Reading(), reuse_name)
        if not result.benchmark_keys:
            raise UserError(" ".join(result.skipped) or "No benchmark matches --log, --task and --model.")
        publish = partial(
            publish_leaderboard,
            store,
            output,
            result.benchmark_keys,
            result.skipped,
            is_suite=bool(suite),
            paper=paper,
        )
        has_deadline = any(plan.deadline for plan in plans)
        leaderboard = cache.get_or_publish(publish, result.is_complete and not has_deadline)
        return Summary(leaderboard, store, output.path, result.failures, result.not_promoted)


def leaderboard(
    out: str | Path = "results",
    paper: bool = False,
    *,
    log: str | Sequence[str] = (),
    task: str | Sequence[str] = (),
    protocol: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
    display_names: Mapping[str, str] | None = None,
    published: str | Sequence[str] = (),
) -> Summary:
    """Rebuild the leaderboard tables and the report from the results in the store.

    Ranks and significance tests cover only the results that pass the filters.

    Args:
        out: The output directory.
        paper: Whether to also write each table as LaTeX and each figure as PDF, to the subdirectory `paper`.
        log: The dataset names to include. The default is all.
        task: The tasks to include. A name without settings matches all settings.
        protocol: The protocols to include, matched as for `task`.
        model: The models to include, matched as for `task`.
        display_names: The names to show in tables and figures, such as `{"lstm:width=128": "Wide LSTM"}`.
        published: The models to compare with published scores. The default is the selected model.
    """
    from harness.api.summary import Summary
    from harness.leaderboard.view import LeaderboardView
    from harness.reporting.export import REPORT_FILES, publish_leaderboard
    from harness.scoring.result_filter import ResultFilter
    from harness.store.connection import Store, translate_store_errors

    result_filter = ResultFilter(to_list(log), to_list(task), to_list(protocol), to_list(model))
    view = LeaderboardView(result_filter, display_names or {}, to_list(published))
    with translate_store_errors():
        store, output = Store.open(create=False), OutputDirectory.prepare(out, REPORT_FILES)
        summary = Summary(
            publish_leaderboard(store, output, view=view), store, output.path, show_comparisons=True
        )
        if paper:
            from harness.reporting.typesetting import write_paper_files

            write_paper_files(summary.leaderboard, output)
    return summary


def check(model: ModelArgument) -> pd.DataFrame:
    """Test a model against the model contract on small simulated logs. No store is required.

    Args:
        model: The model's name or `.py` file, with optional settings, or its class.

    Returns:
        One row for each `kind` of target and `check`, with its `status` and the `reason` for a failure.
    """
    from harness.benchmark.contract_checks import check_model
    from harness.fitting.model_spec import ModelSpec

    return check_model(ModelSpec.from_text(model))


def clean(remove: bool = False) -> pd.DataFrame:
    """List the cached fits and studies, superseded results and unused models, except those with an alias.

    Args:
        remove: Whether to also delete the listed items.

    Returns:
        One row for each item, with its `kind`, `name`, `reason` and size in `bytes`.
    """
    from harness.store.cleanup import clean_store

    return clean_store(remove)
