"""The table of a study's trials, and the table that sets tuned results beside their defaults."""

from collections import defaultdict

import numpy as np

from harness.fitting.tuning.budgets import strip_tuning_settings
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import format_ranking_name
from harness.reporting.tables.cells import Cell, Table, format_score
from harness.scoring.comparison import compare_scores
from harness.scoring.model_results import ModelResults
from harness.scoring.results import Result
from harness.scoring.trials import Trial


def build_trial_table(result: Result, fold: int) -> Table:
    """Build a table with one row for each trial of the study of `fold`, and mark the best trial."""
    study, benchmark = result.studies[fold], result.benchmark_key

    def build_row(number: int, trial: Trial) -> list[Cell]:
        is_best = number == study.best_number
        return [
            Cell(f"{number}{' (best)' if is_best else ''}", "best" if is_best else ""),
            Cell(trial.state, "missing" if trial.state == "failed" else ""),
            Cell(format_score(trial.scores.get(benchmark.task, np.nan))),
            Cell(format_score(np.nan if trial.loss is None else trial.loss)),
            Cell(f"{trial.weight:.2f}" if trial.weight else ""),
            Cell(f"{trial.seconds:.1f}"),
            *(Cell(_format_setting(trial.settings[name])) for name in study.distributions),
        ]

    member_count = len(study.members)
    tested_model = f"the weighted mean of {member_count} trials" if member_count > 1 else "that trial's"
    notes = [f"Trial {study.best_number} has the lowest validation loss. The tested model is {tested_model}."]
    if result.get_fold_scores("beyond_horizon"):
        notes.append("The loss caps durations at the test horizon, and the validation score does not.")
    notes += [f"Trial {index} failed: {item.error}" for index, item in enumerate(study.trials) if item.error]
    return Table(
        f"Trials of fold {fold}",
        [
            "trial",
            "state",
            f"validation {benchmark.metric}",
            "loss",
            "weight",
            "fit (s)",
            *study.distributions,
        ],
        [build_row(number, trial) for number, trial in enumerate(study.trials)],
        notes,
    )


def _format_setting(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def group_by_budget(ranking: Ranking) -> dict[str, list[ModelResults]]:
    """Group the results that differ only in their tuning, by model. Each group starts with the defaults.

    A model is omitted unless it has both a tuned result and one with its defaults.
    """
    groups = defaultdict(list)
    for results in sorted(ranking.ranked_results, key=lambda results: results.seed_results[0].trial_count):
        groups[strip_tuning_settings(results.model)].append(results)
    return {
        model: [defaults[0], *tuned]
        for model, group in groups.items()
        if (defaults := [results for results in group if results.budget.trials == 0])
        and (tuned := [results for results in group if results.budget.trials != 0])
    }


def build_gain_table(ranking: Ranking) -> Table | None:
    """Build a table that tests each tuned result against its defaults, or `None` if there is no such pair."""
    benchmark, rows = ranking.benchmark_key, []
    for defaults, *tuned_results in group_by_budget(ranking).values():
        for tuned in tuned_results:
            scores, default_scores = tuned.get_scores(benchmark.metric), defaults.get_scores(benchmark.metric)
            comparison = compare_scores(scores, default_scores, higher_is_better=benchmark.higher_is_better)
            reference = defaults.primary_score
            texts = [
                ranking.get_display_name(tuned.model),
                tuned.budget.label,
                format_score(reference),
                format_score(tuned.primary_score, reference),
                format_score(comparison.difference, reference, "+"),
                format_score(comparison.p_value, 1.0),
                comparison.outcome,
            ]
            rows.append(list(map(Cell, texts)))
    if not rows:
        return None
    return Table(
        f"{ranking.title} {benchmark.task}: tuned against default settings",
        ["model", "effort", "defaults", "tuned", "difference", "p", "outcome"],
        rows,
        [f"Test {benchmark.metric}. p: Wilcoxon signed-rank test on blocks of test cases, uncorrected."],
        optional_columns=["effort"],
        name=f"{format_ranking_name(ranking)} tuning",
    )
