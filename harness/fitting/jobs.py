"""Build fit jobs. A job's cache directory is named by the digest of all its inputs."""

from collections.abc import Iterator, Sequence

from harness.common import directories
from harness.common.naming import compute_digest
from harness.fitting.fits import FIT_VERSION, Job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.training_data import TaskFoldData
from harness.fitting.tuning.budgets import resolve_budget
from harness.problems.problem import Problem
from harness.problems.protocols.final import get_final_protocol
from harness.problems.protocols.protocol import Split


def build_job(
    problem_splits: Sequence[tuple[Problem, Split]], fold: int | str, spec: ModelSpec, options: RunOptions
) -> Job:
    """Build the job that fits one model for one fold of one or more problems.

    Args:
        problem_splits: Problems with the same viewpoint and protocol, each with its split for `fold`.
        fold: The fold index, or `"final"` for a fit on all the data.
    """
    first_problem, seed, time_budget = problem_splits[0][0], options.seed, options.time_budget
    spec, max_trials = resolve_budget(spec.select_variant(first_problem.head_type.kind), options)
    benchmarks = [(problem.benchmark_key.digest, problem.unit) for problem, _ in problem_splits]
    # A time budget can stop a trial early, so a study is continued only under the same one.
    study_key = compute_digest(FIT_VERSION, benchmarks, fold, spec.cache_key_parts, seed, time_budget)
    key = compute_digest(study_key, max_trials, 1 if max_trials == 1 else spec.ensemble_size)
    tasks = " ".join(problem.task.name for problem, _ in problem_splits)
    study_name = f"{spec.family} {first_problem.log.name} {tasks} fold {fold} seed {seed}"
    return Job(
        directory=directories.get_fit_directory() / key,
        events=first_problem.events,
        task_data=tuple(TaskFoldData.from_problem(problem, split) for problem, split in problem_splits),
        spec=spec,
        runtime=options.runtime,
        max_trials=max_trials,
        time_budget=time_budget,
        # `--deadline` replays worklists with the models of the later cutoffs.
        saves_model=fold in (0, "final") or first_problem.protocol.evaluates_open_cases,
        study_directory=directories.get_study_directory() / study_key,
        study_name=study_name,
        trial_jobs=options.trial_jobs,
    )


def build_final_job(problems: Sequence[Problem], spec: ModelSpec, options: RunOptions) -> Job:
    """Build the job that fits on all the data, without test rows, for a champion or for `api.fit`."""
    protocol = get_final_protocol(problems[0].protocol.evaluates_open_cases)
    problem_splits = [
        (
            problem,
            protocol.build_corrected_splits(problem.log, problem.events, problem.task, problem.label)[0],
        )
        for problem in problems
    ]
    return build_job(problem_splits, "final", spec, options)


def iter_job_groups(
    problems: Sequence[Problem], spec: ModelSpec, options: RunOptions
) -> Iterator[tuple[list[Problem], list[Job]]]:
    """Yield each group of `problems` that the model can fit jointly, with one job per fold."""
    groups: list[list[Problem]] = []
    for problem in sorted(problems, key=lambda problem: problem.task.name):
        for group in groups:
            if spec.model_class.multi_head and problem.can_share_fit_with(group[0]):
                group.append(problem)
                break
        else:
            groups.append([problem])
    for group in groups:
        inputs = group if spec.has_lookahead else [problem.truncate_to_scored_lengths() for problem in group]
        folds = zip(*([(problem, split) for split in problem.splits] for problem in inputs), strict=True)
        yield group, [build_job(pairs, fold, spec, options) for fold, pairs in enumerate(folds)]
