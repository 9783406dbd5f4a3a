"""Builds the leaderboard's ranking and overview tables, independent of output format."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from harness.leaderboard.cross_dataset import CrossDatasetComparison
from harness.leaderboard.leaderboard import Leaderboard, Section
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import (
    NAIVE_RULE_LABELS,
    UNRANKED_LABELS,
    format_ranking_name,
    format_skill_reference,
)
from harness.reporting.tables.cells import Cell, Table, format_score
from harness.reporting.tables.encodings import build_encoding_tables
from harness.reporting.tables.learning_curves import build_learning_curve_table
from harness.reporting.tables.pairwise import build_cross_dataset_p_table, build_p_value_table, format_p_value
from harness.reporting.tables.published import build_published_tables, find_best_published
from harness.reporting.tuning.tables import build_gain_table
from harness.scoring.binary_metrics import EARLINESS_THRESHOLDS
from harness.scoring.budget import TuningBudget
from harness.scoring.metrics import find_metric, get_metric
from harness.scoring.model_results import ModelResults
from harness.scoring.statistics import compute_min_dataset_count
from zoo.errors import format_list

LEGEND = (
    "* best on the test rows; ~ not significantly worse than the best "
    "(Wilcoxon on 20 blocks of test sequences, Holm-corrected, 5% level)."
)
# With fewer datasets, bootstrap intervals are too narrow.
_MIN_BOOTSTRAP_DATASETS = 8
_SECONDARY_METRICS = (
    *("auc", "earliness", "temporal_stability"),
    *("accuracy", "f1_weighted", "f1_macro", "calibration_error"),
    *("coverage", "closings_error", "dl_similarity_greedy"),
    *("pinball_loss", "arriving_ratio", "closing_ratio", "backlog_ratio"),
)


def build_leaderboard_tables(leaderboard: Leaderboard) -> list[Table]:
    """Build all tables of `leaderboard`, in the order of the report."""
    tables: list[Table | None] = []
    for section in leaderboard.sections:
        tables += build_overview_table(section), build_cross_dataset_p_table(section)
        for ranking in section.rankings:
            tables += build_ranking_table(ranking), *build_encoding_tables(ranking)
            tables += (
                build_gain_table(ranking),
                *build_published_tables(ranking),
                build_p_value_table(ranking),
            )
    tables += map(build_learning_curve_table, leaderboard.learning_curves)
    return [table for table in tables if table]


def build_ranking_table(ranking: Ranking) -> Table:
    """Build a table with one row per model, then the best naive rule and the best published scores."""
    benchmark = ranking.benchmark_key
    secondary_metrics = [
        name for name in _SECONDARY_METRICS if name in ranking.metrics and name != benchmark.metric
    ]
    header = ["model", benchmark.metric, "gap to best (95% interval)", "p", *secondary_metrics]
    header += ["validation", "effort", "fit (s)", "answer (ms)"]
    rows = [
        [
            Cell(_format_model_label(ranking, results)),
            _build_score_cell(ranking, results),
            *_build_difference_cells(ranking, results.model),
            *(_build_secondary_cell(results, name) for name in secondary_metrics),
            Cell(format_score(results.validation_score)),
            Cell(results.budget.label),
            *(Cell(_format_fixed(results.get_mean_cost(name), 1)) for name in ("fit_seconds", "latency_ms")),
        ]
        for results in ranking.model_results
    ]
    statuses = {result.model: result.status for result in ranking.unfinished_results}
    rows += [[Cell(ranking.get_display_name(model)), Cell(statuses[model], "missing")] for model in statuses]
    if rule := ranking.find_best_naive_rule():
        label = f"{NAIVE_RULE_LABELS[rule.kind]} (best naive rule)"
        rows.append([Cell(label), Cell(format_score(rule.mean_score))])
    for published in find_best_published(ranking):
        label = f"{published.approach} (published{', indicative' if published.caveat else ''})"
        rows.append([Cell(label, "published"), Cell(format_score(published.mean), "published")])
    title = f"{ranking.title}: {benchmark.task} ({benchmark.protocol})"
    padded_rows = [row + [Cell("")] * (len(header) - len(row)) for row in rows]
    notes, optional_columns = list(_iter_ranking_notes(ranking)), [header[2], *secondary_metrics, header[-1]]
    name = format_ranking_name(ranking)
    return Table(title, header, padded_rows, notes, optional_columns, name, key_column_count=2)


def _format_fixed(value: float, decimals: int) -> str:
    return "" if np.isnan(value) else f"{value:.{decimals}f}"


def _build_secondary_cell(results: ModelResults, metric: str) -> Cell:
    score = results.get_mean_score(metric)
    if metric in EARLINESS_THRESHOLDS and results.has_metric(metric):
        return Cell("not reached" if np.isnan(score) else f"{round(score, 1):g}")
    std = "" if get_metric(metric).pools_folds else _format_fixed(results.compute_std(metric), 3)
    return Cell(_format_fixed(score, 3), standard_deviation=std)


def _format_model_label(ranking: Ranking, results: ModelResults) -> str:
    """Format the model's name with its seed count and status, such as `auto (3 seeds, champion)`."""
    annotations = [f"{len(results.seed_results)} seeds"] if len(results.seed_results) > 1 else []
    if results.unranked_reason:
        annotations.append("unranked")
    is_selected = results.model == ranking.selected_model
    annotations += ranking.list_aliases(results.model) or (["selected"] if is_selected else [])
    return ranking.get_display_name(results.model) + (f" ({', '.join(annotations)})" if annotations else "")


def _build_score_cell(ranking: Ranking, results: ModelResults) -> Cell:
    score, std = results.primary_score, results.compute_std()
    return Cell(format_score(score), ranking.get_mark(results.model), format_score(std, score))


def _build_difference_cells(ranking: Ranking, model: str) -> list[Cell]:
    """Build the cells with the difference from the best model and with its p-value."""
    if (test := ranking.differences.get(model)) is None:
        return [Cell(""), Cell("")]
    best = ranking.ranked_results[0].primary_score
    text, low, high = (format_score(value, best, "+") for value in (test.difference, test.low, test.high))
    interval = "" if _is_tie_contradicted(ranking, model) else f" ({low}, {high})"
    return [Cell(text + interval), Cell(format_p_value(test.p))]


def _is_tie_contradicted(ranking: Ranking, model: str) -> bool:
    """Return whether `model` ties with the best although its bootstrap interval excludes zero."""
    difference = ranking.differences[model]
    return model in ranking.tied_models and not difference.low <= 0 <= difference.high


def _iter_ranking_notes(ranking: Ranking) -> Iterator[str]:
    """Yield the footnotes of the ranking table: failures, caveats, example leakage and hardware."""
    model_results, metric = ranking.model_results, ranking.primary_metric
    yield from dict.fromkeys(
        f"{ranking.get_display_name(result.model)} {result.status}: {result.reason}"
        for result in ranking.unfinished_results
    )
    for reason in dict.fromkeys(filter(None, (results.unranked_reason for results in model_results))):
        yield f"Unranked: {UNRANKED_LABELS[reason]}."
    yield from _iter_policy_notes(ranking)
    if seeded_results := [results for results in model_results if len(results.seed_results) > 1]:
        deviations = (
            f"{ranking.get_display_name(item.model)} {format_score(item.seed_std, item.primary_score)}"
            for item in seeded_results
        )
        yield f"Scores are means over seeds. Standard deviation over seeds: {'; '.join(deviations)}."
    if models := [model for model in ranking.differences if _is_tie_contradicted(ranking, model)]:
        yield (
            "Tied by the corrected test, although the uncorrected bootstrap interval excludes zero: "
            f"{format_list(map(ranking.get_display_name, models))}. leaderboard.csv has the intervals."
        )
    if not find_metric(metric):
        yield f"The plug-in with the metric {metric} is not installed, so no difference is tested."
    for caveat in dict.fromkeys(score.caveat for score in find_best_published(ranking) if score.caveat):
        yield f"Indicative: {caveat}."
    if "example_leakage" in ranking.metrics:
        leakage, limit = map(model_results[0].get_mean_score, ("example_leakage", "accuracy_limit"))
        yield (
            f"Example leakage: {leakage:.0%} of test prefixes also occur in training. "
            f"Accuracy limit of a model that uses only activities: {limit:.3f}."
        )
    yield from dict.fromkeys(note for results in model_results for note in results.seed_results[0].notes)

    timed_results = [results for results in model_results if results.budget.hardware]
    environments = _group_models(timed_results, "{0.hardware}, with ppm-zoo {0.version}".format)
    # Models are named only if their timings come from different or unrecorded environments.
    all_recorded = all(item.budget.hardware or not item.seed_results[0].fit_seconds for item in model_results)
    for environment, models in environments.items():
        suffix = (
            ""
            if all_recorded and len(environments) == 1
            else f": {'; '.join(map(ranking.get_display_name, models))}"
        )
        yield f"Timed on {environment}{suffix}."


def _iter_policy_notes(ranking: Ranking) -> Iterator[str]:
    """Yield a note if the table has results under both refit policies."""
    policies = {item.model: item.seed_results[0].refit_policy for item in ranking.model_results}
    refitted, others = (
        format_list(ranking.get_display_name(model) for model in policies if policies[model] is value)
        for value in (True, False)
    )
    if refitted and others:
        yield (
            f"Refitted with the validation rows: {refitted}. Not refitted: {others}. "
            "To compare them fairly, run all with --refit, or all with --no-refit."
        )


def _group_models(
    model_results: list[ModelResults], get_label: Callable[[TuningBudget], str]
) -> dict[str, list[str]]:
    """Group the distinct model names of `model_results` by the label of their tuning budget."""
    groups = defaultdict(list)
    for label, model in dict.fromkeys((get_label(item.budget), item.model) for item in model_results):
        groups[label].append(model)
    return groups


def build_overview_table(section: Section) -> Table | None:
    """Build the table of models by datasets for one task and protocol, or `None` for a single dataset."""
    rankings, comparison = section.rankings, section.comparison
    if len(rankings) < 2:
        return None
    model_results = [results for ranking in rankings for results in ranking.model_results]
    models = [*(comparison.mean_ranks if comparison else []), *(results.model for results in model_results)]
    models += [result.model for ranking in rankings for result in ranking.unfinished_results]
    summary_columns = _build_summary_columns(comparison) if comparison else {}
    rows = []
    for model in dict.fromkeys(models):
        summary_cells = [Cell(column.get(model, "")) for column in summary_columns.values()]
        score_cells = [_build_overview_cell(ranking, model) for ranking in rankings]
        rows.append([Cell(rankings[0].get_display_name(model)), *score_cells, *summary_cells])
    padding = [""] * len(summary_columns)
    if any(rules := [ranking.find_best_naive_rule() for ranking in rankings]):
        texts = [format_score(rule.mean_score) if rule else "" for rule in rules]
        rows.append([Cell(text) for text in ("best naive rule", *texts, *padding)])
    if any(best_scores := [next(iter(find_best_published(ranking)), None) for ranking in rankings]):
        texts = [f"{format_score(score.mean)} {score.approach}" if score else "" for score in best_scores]
        suffix = ", indicative" if all(score.caveat for score in best_scores if score) else ""
        rows.append([Cell(text, "published") for text in (f"best published{suffix}", *texts, *padding)])

    benchmark = rankings[0].benchmark_key
    same_metric = all(ranking.primary_metric == benchmark.metric for ranking in rankings)
    datasets = [item.title if same_metric else f"{item.title} ({item.primary_metric})" for item in rankings]
    title = f"{benchmark.task} ({benchmark.protocol})" + (f": {benchmark.metric}" if same_metric else "")
    notes = [
        "A comparison across datasets needs the same two models and refit policy on two dataset families."
    ]
    if comparison:
        notes = [_describe_mean_ranks(comparison), *_iter_omission_notes(comparison)]
        notes.append(_define_summary_columns(comparison))
    if any(results.unranked_reason for results in model_results):
        notes.append("Scores in brackets are unranked.")
    notes.append(_describe_budgets(model_results, rankings[0].get_display_name))
    header, name = ["model", *datasets, *summary_columns], f"overview {benchmark.task} {benchmark.protocol}"
    return Table(title, header, rows, notes, list(summary_columns)[1:], name, datasets)


def _build_overview_cell(ranking: Ranking, model: str) -> Cell:
    """Build the cell with the score of `model`, in brackets if unranked, or with the reason it has none."""
    if results := ranking.find_model_results(model):
        cell = _build_score_cell(ranking, results)
        return Cell(f"({cell.text})") if results.unranked_reason else cell
    statuses = (result.status for result in ranking.unfinished_results if result.model == model)
    return Cell(next(statuses, "not run"), "missing")


def _describe_mean_ranks(comparison: CrossDatasetComparison) -> str:
    model_count = len(comparison.mean_ranks)
    text = f"Mean ranks are over {comparison.dataset_count} datasets (logs of one family count once)."
    if comparison.friedman_p_value is not None:
        text += f" Friedman test: p = {comparison.friedman_p_value:.2g}."
    if comparison.dataset_count < (min_count := compute_min_dataset_count(model_count)):
        text += f" That is too few datasets for any pair of {model_count} models to differ significantly"
        text += f" (Wilcoxon-Holm needs {min_count})."
    return text


def _iter_omission_notes(comparison: CrossDatasetComparison) -> Iterator[str]:
    """Yield the datasets and the models that are outside the complete block, each with the reason."""
    for title, models in comparison.omitted_datasets.items():
        names = format_list(map(comparison.get_display_name, models))
        reason = f"has no ranked result of {names}" if models else "has another refit policy"
        yield f"Left out of the comparison across datasets: {title}, which {reason}."
    for model, titles in comparison.omitted_models.items():
        name, datasets = comparison.get_display_name(model), format_list(titles)
        yield f"Left out of the comparison across datasets: {name}, which is not ranked on {datasets}."


def _define_summary_columns(comparison: CrossDatasetComparison) -> str:
    reference = format_skill_reference(comparison)
    skill = f"Skill is 1 minus the geometric mean of a model's error divided by the error of {reference}. "
    return (
        f"{skill if comparison.skill_scores else ''}"
        "Win rate is the fraction of its pairwise comparisons that a model wins; a tie counts half. "
        "The 95% intervals come from a bootstrap over datasets"
        + (", and are too narrow with so few." if comparison.dataset_count < _MIN_BOOTSTRAP_DATASETS else ".")
    )


def _build_summary_columns(comparison: CrossDatasetComparison) -> dict[str, dict[str, str]]:
    """Format the mean rank, skill and win rate as {heading: {model: text}}, omitting empty columns."""
    columns = {"mean rank": {model: f"{rank:.2f}" for model, rank in comparison.mean_ranks.items()}}
    for heading, estimates in {"skill": comparison.skill_scores, "win rate": comparison.win_rates}.items():
        columns[heading] = {model: "{:.0%} ({:.0%}, {:.0%})".format(*estimates[model]) for model in estimates}
    return {heading: column for heading, column in columns.items() if column}


def _describe_budgets(model_results: list[ModelResults], get_name: Callable[[str], str]) -> str:
    """Format the tuning budgets of `model_results`, with the models' names if the budgets differ."""
    groups = _group_models(model_results, lambda budget: budget.label)
    names = {label: format_list(map(get_name, models)) for label, models in groups.items()}
    labels = [f"{label} ({names[label]})" if len(groups) > 1 else label for label in groups]
    return f"Tuning budget: {'; '.join(labels) or 'none'}."
