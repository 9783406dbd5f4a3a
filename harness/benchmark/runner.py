"""Run benchmark plans: fit the results that are not in the store, record them, and update the champions."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from io import StringIO
from itertools import islice, product
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from harness.benchmark.default_specs import add_default_specs
from harness.benchmark.plans import Plan
from harness.benchmark.run_cache import RunCache
from harness.common.naming import compute_digest
from harness.fitting.count_models import (
    backtest_count_model,
    create_count_result,
    get_decline_reason,
    is_count_backtest,
)
from harness.fitting.executors.pool import run_jobs
from harness.fitting.fits import Fit, FitFailure, Job
from harness.fitting.jobs import iter_job_groups
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.refit_policy import apply_refit_policy, resolve_refit_policy
from harness.fitting.results import compute_config_hash, create_unscored_result, get_tuning_budget, score_fits
from harness.logs.catalogue.download import DatasetUnavailableError
from harness.logs.log import Log, open_log
from harness.logs.read_options import Reading
from harness.problems.problem import Problem
from harness.problems.tasks.task import UnsuitableError
from harness.promotion.champions import ChampionPromoter
from harness.promotion.deadlines.benchmark import DeadlineScorer, validate_deadline
from harness.reporting.tables.cells import format_score
from harness.reporting.tuning.files import log_tuning_artifacts
from harness.scoring.results import BenchmarkKey, Result
from harness.store import runs
from harness.store.collisions import LINEAGE_TAG, check_distinct_names, resolve_lineage
from harness.store.connection import Store
from harness.store.registry import register_model
from harness.store.reuse import RequestedResults, ReusableResults
from zoo.inference.heads.base import ContractError


@dataclass
class RunRecord:
    """The benchmarks that a run completed, and what it skipped, failed to fit, or did not promote."""

    benchmark_keys: list[BenchmarkKey] = field(default_factory=list)
    #: One message per log or task that could not run.
    skipped: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    not_promoted: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        """Whether a rerun would have nothing to retry or to report again."""
        return not (self.skipped or self.failures or self.not_promoted)


class _JobGroup(NamedTuple):
    """One model's jobs for all folds, and the unscored results that depend on them."""

    jobs: list[Job]
    results: list[tuple[Problem, Result]]
    #: The number of `jobs` whose fit was cached by an earlier run.
    cached_count: int


class Runner:
    """Runs plans against one store, once for each of `seeds`, and prints the progress to `console`."""

    def __init__(
        self,
        store: Store,
        options: RunOptions,
        console: Console,
        seeds: Sequence[int] = (),
        cache: RunCache | None = None,
    ) -> None:
        self.store, self.options, self.record = store, options, RunRecord()
        self.seeds, self.cache = list(dict.fromkeys(seeds)) or [options.seed], cache
        self.lineages: dict[BenchmarkKey, str] = {}
        self.jobs_by_result: dict[str, list[Job]] = {}
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
        self.progress = Progress(*columns, TimeElapsedColumn(), console=console, transient=True)

    def run(self, plans: Sequence[Plan], read_options: Reading, reuse_name: bool = False) -> RunRecord:
        """Run `plans` in order. An unavailable log is skipped.

        Args:
            reuse_name: Allow a log to register models under a name that belongs to another log.
        """
        check_distinct_names((plan.name, task.name) for plan in plans for task, _ in plan.tasks)
        with self.progress:
            for plan in plans:
                try:
                    log = open_log(plan.source, read_options, plan.name)
                except DatasetUnavailableError as error:
                    self.record.skipped.append(f"{plan.name} is unavailable. {error}")
                else:
                    self._run_plan(plan, log, reuse_name)
        return self.record

    def _print(self, message: str) -> None:
        self.progress.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _format_title(self, problem: Problem, result: Result) -> str:
        """Format the model and task, with the seed and the training fraction if they distinguish results."""
        details = [f"seed {result.seed}"] if len(self.seeds) > 1 else []
        if (fraction := problem.protocol.train_fraction) < 1:
            details.append(f"train_fraction {fraction:g}")
        return f"{result.model} on {problem.task.name}" + (f" ({', '.join(details)})" if details else "")

    def _run_plan(self, plan: Plan, log: Log, reuse_name: bool) -> None:
        problems = []
        for task, protocol in plan.tasks:
            try:
                problems.append(Problem.from_task(log, task, protocol))
            except UnsuitableError as error:
                self.record.skipped.append(f"{task.name} cannot run on {log.name}: {error}.")
        if not problems:
            return
        if plan.deadline:
            validate_deadline(plan.deadline, problems)
        benchmark_keys = [problem.benchmark_key for problem in problems]
        reuse_messages = self._find_cached_plan(plan, problems)
        if reuse_messages is not None:
            self._print_log_summary(log, problems)
            for message in reuse_messages:
                self._print(message)
            self.record.benchmark_keys += benchmark_keys
            return

        for problem in problems:
            self.lineages[problem.benchmark_key] = resolve_lineage(self.store, problem, reuse_name)
        self._print_log_summary(log, problems)
        stored_results = {key: ReusableResults.from_store(self.store, key) for key in benchmark_keys}
        assignments = add_default_specs(plan.specs, problems, self.options, plan.refit, stored_results)
        groups = [
            group
            for seed, (spec, spec_problems) in product(self.seeds, assignments)
            for group in self._plan_jobs(spec, seed, plan.refit, spec_problems, stored_results)
        ]
        jobs = [job for group in groups for job in group.jobs]
        progress_id = self.progress.add_task(log.name, total=len(jobs) + 1)
        outcomes = run_jobs(jobs, self.options)
        for group in groups:
            self.progress.update(progress_id, description=f"{log.name}: {group.jobs[0].spec.name}")
            group_outcomes = []
            for outcome in islice(outcomes, len(group.jobs)):
                group_outcomes.append(outcome)
                self.progress.advance(progress_id)
            for problem, result in group.results:
                self._record_result(problem, result, group, group_outcomes)

        self.progress.update(progress_id, description=f"{log.name}: refitting the champions")
        promoter = ChampionPromoter(self.store, self.options, self._print, plan.deadline)
        promoter.update_champions([problem for problem in problems if problem.protocol.selects_champion])
        self.record.failures += promoter.failures
        self.record.not_promoted += promoter.not_promoted
        if plan.deadline:
            self.progress.update(progress_id, description=f"{log.name}: scoring the deadline")
            scorer = DeadlineScorer(self.store, plan.deadline, self.options, self.jobs_by_result)
            self.record.skipped += scorer.update_results(problems)
        self.jobs_by_result.clear()
        self.record.benchmark_keys += benchmark_keys
        self.progress.remove_task(progress_id)

    def _print_log_summary(self, log: Log, problems: list[Problem]) -> None:
        events = log.events
        protocols = " and ".join(dict.fromkeys(problem.protocol.name for problem in problems))
        self._print(f"{log.name}: {len(events.ids):,} cases, {len(events):,} events, protocol {protocols}")
        for column, reason in log.excluded.items():
            self._print(f"  column {column!r} is excluded ({reason})")
        if open_count := int(log.case_status.is_open.sum()):
            completion = log.case_status.describe_completion(log.events)
            self._print(f"  open cases: {open_count:,} ({completion}; see --end-activity)")

    def _find_cached_plan(self, plan: Plan, problems: list[Problem]) -> list[str] | None:
        """Return the progress messages of `plan` if `cache` shows that it has nothing to do, else `None`."""
        # A result's key does not cover its deadline scores.
        if self.cache is None or plan.deadline:
            return None
        requested, messages = RequestedResults(), StringIO()
        dry_runner = Runner(self.store, self.options, Console(file=messages, force_jupyter=False), self.seeds)
        results_by_key = {problem.benchmark_key: requested for problem in problems}
        for seed, spec in product(self.seeds, plan.specs):
            list(dry_runner._plan_jobs(spec, seed, plan.refit, problems, results_by_key))
        return messages.getvalue().splitlines() if self.cache.add_plan(requested.keys) else None

    def _plan_jobs(
        self,
        spec: ModelSpec,
        seed: int,
        refit: bool,
        problems: list[Problem],
        stored_results: Mapping[BenchmarkKey, ReusableResults | RequestedResults],
    ) -> Iterator[_JobGroup]:
        """Yield the job groups with results missing from the store, and record unsupported tasks."""
        policy = resolve_refit_policy(spec, refit)
        spec, supported_problems = apply_refit_policy(spec, refit), []
        for problem in problems:
            if reason := get_decline_reason(spec, problem):
                key = compute_digest(problem.benchmark_key.digest, spec.name, seed, reason)
                result = create_unscored_result(problem, spec.name, seed, key)
                if not stored_results[problem.benchmark_key].reuse_result(result):
                    with runs.start_result_run(self.store, replace(result, status="declined", reason=reason)):
                        self._print(f"  {spec.name} does not support {problem.task.name}: {reason}")
            elif is_count_backtest(spec, problem):
                self._run_count_model(spec, problem, seed, stored_results[problem.benchmark_key])
            else:
                supported_problems.append(problem)

        for group_problems, jobs in iter_job_groups(
            supported_problems, spec, replace(self.options, seed=seed)
        ):
            variant, fit_keys, results = jobs[0].spec, [job.directory.name for job in jobs], []
            for problem in group_problems:
                schema, summary = problem.log.schema, problem.training_summary
                benchmark, has_lookahead = problem.benchmark_key, variant.has_lookahead
                # Other column names or end activities give a new result and model, from the same cached fits.
                key = compute_digest(benchmark.digest, spec.name, fit_keys, asdict(schema), asdict(summary))
                result = create_unscored_result(problem, spec.name, seed, key, has_lookahead)
                self.jobs_by_result[key] = jobs
                if stored_results[benchmark].reuse_result(result):
                    self._print(f"  {self._format_title(problem, result)}: reused from the store")
                else:
                    config_hash = compute_config_hash(variant, problem)
                    result = replace(result, config_hash=config_hash, refit_policy=policy)
                    results.append((problem, result))
            if results:
                yield _JobGroup(jobs, results, sum(bool(Fit.load_cached(job.directory)) for job in jobs))

    def _run_count_model(
        self, spec: ModelSpec, problem: Problem, seed: int, stored: ReusableResults | RequestedResults
    ) -> None:
        """Backtest a count-level model and record its result, unless that is in `stored`."""
        title = self._format_title(problem, result := create_count_result(spec, problem, seed))
        if stored.reuse_result(result):
            self._print(f"  {title}: reused from the store")
            return
        try:
            runtime = replace(self.options.runtime, seed=seed)
            result, predictions = backtest_count_model(result, spec, problem, runtime)
        except Exception as error:
            failure = FitFailure(f"{type(error).__name__}: {error}", traceback.format_exc())
            self._record_failure(problem, result, failure)
            return
        with runs.start_result_run(self.store, result, predictions):
            metric = result.benchmark_key.metric
            self._print(f"  {title}: {metric} {format_score(result.compute_mean_scores()[metric])}")

    def _record_result(
        self, problem: Problem, result: Result, group: _JobGroup, outcomes: list[Fit | FitFailure]
    ) -> None:
        """Record `result` with its scores, or as failed if any fold or the model registration fails."""
        failure = next((outcome for outcome in outcomes if isinstance(outcome, FitFailure)), None)
        if failure is None:
            try:
                self._record_scores(problem, result, group, [fit for fit in outcomes if isinstance(fit, Fit)])
                return
            except ContractError as error:
                failure = FitFailure(str(error), traceback.format_exc())
        budget = get_tuning_budget(group.jobs, [])
        self._record_failure(problem, replace(result, budget=budget), failure)

    def _record_failure(self, problem: Problem, result: Result, failure: FitFailure) -> None:
        result = replace(result, status="failed", reason=failure.message)
        with runs.start_result_run(self.store, result) as run_id:
            self.store.client.log_text(run_id, failure.details, "traceback.txt")
        title = self._format_title(problem, result)
        self.record.failures.append(f"{title} of {problem.log.name}: {failure.message}")
        self._print(f"  {title} failed: {failure.message}")

    def _record_scores(self, problem: Problem, result: Result, group: _JobGroup, fits: list[Fit]) -> None:
        """Score `fits`, log the result and its trials, and register the model of fold 0."""
        result = replace(result, budget=get_tuning_budget(group.jobs, fits))
        result, predictions = score_fits(result, problem, fits)
        metric = result.benchmark_key.metric
        score = result.compute_mean_scores()[metric]
        with runs.start_result_run(self.store, result, predictions) as run_id:
            self.store.client.set_tag(run_id, LINEAGE_TAG, self.lineages[problem.benchmark_key])
            runs.log_trials(self.store, run_id, result)
            log_tuning_artifacts(self.store, run_id, result)
            register_model(self.store, run_id, problem, fits[0], group.jobs[0].spec, {metric: score})
        cache_note = f"; {group.cached_count} of {len(fits)} fits reused" if group.cached_count else ""
        timing = f"{result.fit_seconds:.1f} s per fit{cache_note}"
        self._print(f"  {self._format_title(problem, result)}: {metric} {format_score(score)} ({timing})")
        active_result = runs.load_active_results(self.store, slot=runs.get_result_group_key(result))[0].result
        if active_result.key != result.key:
            budget_label = active_result.budget.label
            self._print(f"    the earlier result stays active: its tuning budget is larger ({budget_label})")
