"""Keeps a model's default result beside its tuned one, which supersedes it under the model's name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.common.naming import append_setting
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.refit_policy import resolve_refit_policy
from harness.fitting.results import compute_config_hash
from harness.fitting.tuning.budgets import resolve_budget
from harness.problems.problem import Problem
from harness.scoring.results import BenchmarkKey
from harness.store.reuse import ReusableResults


def add_default_specs(
    specs: Sequence[ModelSpec],
    problems: list[Problem],
    options: RunOptions,
    refit: bool,
    stored_results: Mapping[BenchmarkKey, ReusableResults],
) -> list[tuple[ModelSpec, list[Problem]]]:
    """Pair each of `specs` with `problems`, and add `MODEL:trials=0` with the problems that need it.

    A problem needs it if the model is run tuned and stored untuned, or the reverse, with the same refit
    policy and configuration. Otherwise the new result supersedes the stored one whatever their budgets.
    """

    def needs_defaults(spec: ModelSpec, problem: Problem) -> bool:
        variant, max_trials = resolve_budget(spec.select_variant(problem.head_type.kind), options)
        results = stored_results[problem.benchmark_key].iter_results(spec.name, is_tuned=max_trials == 1)
        return any(
            result.refit_policy == resolve_refit_policy(spec, refit)
            and result.config_hash in ("", compute_config_hash(variant, problem))
            for result in results
        )

    assignments = {spec.name: (spec, problems) for spec in specs}
    for spec in specs:
        default_spec = replace(spec, name=append_setting(spec.name, "trials", "0"), trials=0)
        has_defaults = spec.trials is None and resolve_budget(default_spec, options)[1] == 1
        if has_defaults and (subset := [problem for problem in problems if needs_defaults(spec, problem)]):
            assignments.setdefault(default_spec.name, (default_spec, subset))
    return list(assignments.values())
