"""Refit each benchmark's selected model on all the data, and register it as champion or challenger."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mlflow.entities.model_registry import ModelVersion

from harness.fitting.executors.pool import run_jobs
from harness.fitting.fits import Fit, FitFailure, Job
from harness.fitting.jobs import build_final_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.logs.catalogue.cards import is_user_dataset
from harness.problems.deadline_config import DeadlineConfig, can_score_deadline
from harness.problems.problem import Problem
from harness.promotion.policy import decide_promotion
from harness.promotion.snapshot import build_snapshot
from harness.scoring.selection import ModelSelection, select_model, sort_candidates
from harness.store import champions, runs
from harness.store.aliases import Aliases, find_run_version, get_version_uri
from harness.store.connection import Store
from harness.store.registry import register_model
from harness.store.transitions import CHALLENGER, CHAMPION, DECISION_TAG
from harness.store.trial_params import build_model_params
from zoo.errors import UserError
from zoo.inference.heads.base import ContractError
from zoo.inference.predictor import ReferenceScore


@dataclass
class ChampionPromoter:
    """Updates the registry aliases for the problems of one log, and collects the failures."""

    store: Store
    options: RunOptions
    print_message: Callable[[str], None]
    #: The SLA of the report's worklists.
    deadline: DeadlineConfig | None = None
    failures: list[str] = field(default_factory=list)
    #: The registered models whose candidate, trained on a user's new data, did not become champion.
    not_promoted: list[str] = field(default_factory=list)

    def update_champions(self, problems: list[Problem]) -> None:
        """For each problem, select, refit and register a model, decide its promotion and save a snapshot."""
        selections = {
            problem: selection for problem in problems if (selection := self._select_model(problem))
        }
        jobs: dict[Problem, Job] = {}
        for problem, selection in selections.items():
            if not self._reuse_decision(problem, self._find_refit_version(problem, selection)):
                try:
                    jobs[problem] = self._build_refit_job(selection, problems)
                except UserError as error:
                    self._record_failure(problem, error)

        versions = {problem: self._find_refit_version(problem, selections[problem]) for problem in jobs}
        unique_jobs = {job.directory: job for problem, job in jobs.items() if not versions[problem]}
        fits = dict(zip(unique_jobs, run_jobs(list(unique_jobs.values()), self.options), strict=True))
        for problem, job in jobs.items():
            try:
                version = self._find_refit_version(problem, selection := selections[problem])
                version = version or self._register_refit(problem, selection, job, fits[job.directory])
            except ContractError as error:
                self._record_failure(problem, error)
            else:
                self._apply_promotion_policy(problem, version, job)
        for problem, selection in selections.items():
            if version := self._find_refit_version(problem, selection):
                self._ensure_snapshot(problem, version)

    def _load_aliases(self, problem: Problem) -> Aliases:
        return Aliases.from_registry(self.store, problem.benchmark_key.registered_name)

    def _select_model(self, problem: Problem) -> ModelSelection | None:
        """Select among the active results, and point each family's alias at that family's best result."""
        records = runs.load_active_results(self.store, contest=problem.benchmark_key.digest)
        results = [record.result for record in records]
        run_ids = {record.result.key: record.run_id for record in records}
        best_run_by_family = {
            candidate.model.partition(":")[0]: run_ids[candidate.seed_results[0].key]
            for candidate in reversed(sort_candidates(results))
        }
        aliases = self._load_aliases(problem)
        aliases.complete_pending_transition()
        aliases.set_family_aliases(best_run_by_family)
        return select_model(results)

    def _find_refit_version(self, problem: Problem, selection: ModelSelection) -> ModelVersion | None:
        run_id = champions.find_refit_run_id(self.store, selection)
        return find_run_version(self.store, problem.benchmark_key.registered_name, run_id) if run_id else None

    def _reuse_decision(self, problem: Problem, version: ModelVersion | None) -> bool:
        """Return whether `version` already has a promotion decision, and report it again if it is challenger.

        Each version is decided once, so that a rerun does not undo a manual promotion or rollback.
        """
        versions = self._load_aliases(problem).versions
        if version is None or not version.tags.get(DECISION_TAG) or CHAMPION not in versions:
            return False
        if CHALLENGER in versions and versions[CHALLENGER].version == version.version:
            self._record_not_promoted(problem, versions[CHAMPION])
        return True

    def _build_refit_job(self, selection: ModelSelection, problems: list[Problem]) -> Job:
        """Build the selected model's final job, with its fold 0 settings and its jointly fitted tasks."""
        result = selection.selected.seed_results[0]
        problem_by_task = {problem.task.name: problem for problem in problems}
        joint_problems = [problem_by_task[task] for task in result.fitted_tasks if task in problem_by_task]
        spec = ModelSpec.from_result(result, joint_problems[0].head_type.kind)
        return build_final_job(joint_problems, spec, replace(self.options, seed=result.seed))

    def _register_refit(
        self, problem: Problem, selection: ModelSelection, job: Job, fit: Fit | FitFailure
    ) -> ModelVersion:
        """Log `fit` as a run, and register its model with the holdout score as its reference score."""
        if isinstance(fit, FitFailure):
            raise ContractError(fit.message)
        store, benchmark, spec = self.store, problem.benchmark_key, job.spec
        score, result_key = selection.selected.holdout_score, selection.selected.seed_results[0].key
        baseline_score = selection.baseline.holdout_score if selection.baseline else None
        reference = ReferenceScore(benchmark.metric, score, baseline_score, problem.splits[0].horizon or None)
        tags = {"kind": CHAMPION, "key": champions.compute_refit_key(selection), "contest": benchmark.digest}
        tags["result_run"] = runs.find_finished_run_id(store, result_key) or ""
        run_name = runs.format_run_name(f"refit {spec.name}", benchmark.dataset, benchmark.task)
        with runs.start_run(store, run_name, tags, seconds=fit.fit_seconds) as run_id:
            params = {"dataset": benchmark.dataset, "task": benchmark.task, "model": spec.name}
            params |= {"settings_from": "fold 0 of result_run", **build_model_params(fit.study)}
            runs.log_values(store, run_id, params, [("fit_seconds", fit.fit_seconds, 0)])
            importance = fit.feature_importance[benchmark.task]
            store.client.log_dict(run_id, importance, champions.FEATURE_IMPORTANCE_FILE)
            version_number = register_model(store, run_id, problem, fit, spec, {}, reference, result_key)
        return store.client.get_model_version(benchmark.registered_name, version_number)

    def _apply_promotion_policy(self, problem: Problem, version: ModelVersion, job: Job) -> None:
        """Make `version` the champion or the challenger, according to `decide_promotion`."""
        aliases, options = self._load_aliases(problem), replace(self.options, seed=job.runtime.seed)
        champion = aliases.versions.get(CHAMPION)
        should_promote, reason = decide_promotion(problem, job.spec, options, champion)
        if should_promote:
            message = aliases.set_champion(version, reason)
            if champion:
                self.print_message(f"  {message} {reason}")
        elif champion:
            aliases.set_challenger(version, reason)
            self._record_not_promoted(problem, champion)

    def _ensure_snapshot(self, problem: Problem, version: ModelVersion) -> None:
        """Save the report snapshot of `version`, unless a complete one exists for the requested deadline.

        Rendering the report reads no log and loads no model, so its data must be precomputed.
        """
        snapshot = champions.load_snapshot(self.store, version.run_id)
        deadline = self.deadline if can_score_deadline(problem.task, problem.protocol) else None
        has_other_deadline = False
        if deadline and snapshot and problem.log.case_status.is_open.any():
            has_other_deadline = not snapshot.worklist or snapshot.worklist.deadline_digest != deadline.digest
        if snapshot is None or not snapshot.is_complete or has_other_deadline:
            importance = champions.load_feature_importance(self.store, version.run_id)
            snapshot = build_snapshot(get_version_uri(version), problem, importance, deadline)
            champions.save_snapshot(self.store, version.run_id, snapshot)
            for failure in snapshot.failures:
                self.print_message(f"  The report on {problem.task.name} is incomplete: {failure}")

    def _record_not_promoted(self, problem: Problem, champion: ModelVersion) -> None:
        benchmark = problem.benchmark_key
        if is_user_dataset(problem.log.card) and champion.tags.get("data") != benchmark.fingerprint:
            self.not_promoted.append(benchmark.registered_name)

    def _record_failure(self, problem: Problem, error: Exception) -> None:
        self.failures.append(f"Cannot refit the champion of {problem.benchmark_key.registered_name}: {error}")
