"""The results page's tables and counts are computed from the results table. All scores here are synthetic."""

import pandas as pd
import pytest

from benchmarks import results_page, results_table
from benchmarks.results_table import NAIVE_RULE
from harness.benchmark.suites import read_suite

SMALL_BACKBONE, BASE_BACKBONE = (
    "backbone=google/bert_uncased_L-2_H-128_A-2",
    "backbone=google-bert/bert-base-cased",
)
TEMPLATE = "template=benchmarks/templates/bpic13-closed-smollm2.txt"


def build_row(dataset, task, protocol, model, score, **overrides):
    def format_scores(count):
        return " ".join(str(score + 0.001 * (index - (count - 1) / 2) / count) for index in range(count))

    row = {"dataset": dataset, "task": task, "protocol": protocol, "model": model, "seed": 0}
    row |= {"metric": "mae_days" if task == "remaining-time" else "accuracy", "validation": score}
    row |= {
        "folds": format_scores(1 if protocol in ("holdout", "temporal") else 5),
        "blocks": format_scores(20),
    }
    if model != NAIVE_RULE:
        row |= {"effort": "defaults", "origin": "an export", "hardware": "a CPU", "fit_seconds": 2}
        row |= {"f1_weighted": 0.5, "fitted_tasks": 1, "peak_megabytes": 1024}
    return row | overrides


def render_rows(rows, directory):
    pd.DataFrame(rows, columns=results_table.COLUMNS).to_csv(directory / "results.csv", index=False)
    return " ".join(results_page.render_page(directory / "results.csv").split())


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    errors = {"helpdesk": 4.7, "sepsis": 16.1, "env-permit": 1.0, "bpic15-1": 25, "bpic15-1-hindsight": 19}
    rows = [build_row(log, "remaining-time", "holdout", "auto", error) for log, error in errors.items()]
    rows.append(build_row("helpdesk", "remaining-time", "holdout", "baseline", 12.5))
    rows.append(build_row("helpdesk", "remaining-time", "holdout", "dalstm", 6.45))
    rows.append(build_row("helpdesk", "next-activity", "cv5", "tax-lstm", 0.85))

    for log, errors in {"sepsis": (5, 6, 7), "servicenow": (3, 4, 2)}.items():
        for model, error in zip(("auto", "markov", NAIVE_RULE), errors, strict=True):
            rows.append(build_row(log, "remaining-time", "temporal", model, error))
    rows.append(build_row("sepsis", "remaining-time", "temporal", "lstm", 1, hardware="a GPU"))

    accuracies = {"auto": 0.71, "auto:refit=false": 0.6, "lightgbm": 0.68, f"snap:{SMALL_BACKBONE}": 0.67}
    accuracies |= {f"snap:{BASE_BACKBONE}": 0.69, f"snap:{TEMPLATE},{SMALL_BACKBONE}": 0.65}
    rows += [build_row("bpic13-closed", "next-activity", "cv5", *pair) for pair in accuracies.items()]
    rows.append(
        build_row("bpic13-closed", "next-activity", "cv5", "lightgbm", 0.7, tuned="yes", effort="10 trials")
    )

    for task in read_suite("collaborative")[1][0].tasks:
        metric = "f1_macro" if task[:2] != "NV" else "mae" if "NMP" in task else "mae_seconds"
        for model, score, tasks in (("lstm", 0.95, 14), ("xgboost", 0.9, 1), ("gnn:encoding=ocpa", 0.99, 14)):
            benchmark = ("collab-healthcare", task, "collab-cv5")
            rows.append(build_row(*benchmark, model, score, metric=metric, fitted_tasks=tasks))

    accuracies = {
        "lightgbm:max_examples=20000": 0.9,
        "lightgbm:examples=scored-lengths": 0.8,
        "lstm:preset=kurowski": 0.7,
    }
    benchmark = ("bpic17-w", "resource-next-activity", "resource-prefix")
    rows += [build_row(*benchmark, *pair) for pair in accuracies.items()]
    return render_rows(rows, tmp_path_factory.mktemp("page"))


@pytest.mark.parametrize(
    "expected_text",
    [
        "On 1 of 3 other logs, `auto` has a lower error",
        "1 win, 0 ties and 2 losses (it loses on `bpic15-1` and `sepsis`)",
        "| bpic15-1 | 19.00 (win) | 25.00 (loss) | 20.36 |",
        "`baseline` is within 0.060 days",
        "| `dalstm` | helpdesk | 6.450 | 12.90 | -50.0% |",
        "| `tax-lstm` | helpdesk | 0.8500 | 0.8419 | +0.0081 |",
        "Mean ranks over these 2 logs: `auto` 1.00, `markov` 2.00.",
        "best naive rule, `auto` has 1 win, 0 ties and 1 loss (it loses on `servicenow`)",
        "The configuration was not selected on `servicenow`.",
        "Run on a GPU (`lstm`); otherwise a CPU.",
        "| bpic13-closed | 0.7100 (win) | 0.6000 (loss) |",
        "| next-activity | lightgbm | | :-- | --: | | bpic13-closed | 0.6800 |",
        "| lightgbm | 0.7000 | | best published | 0.6960 | Effort: 10 trials.",
        "| lightgbm | +0.0200 |",
        "| ours: snap:backbone=bert-base-cased | 0.6900",
        "With the LLM's template, the small backbone scores 0.6500 (loss)",
        "| bpic13-closed | 0.6000 | 0.6753 | TACO | 1.000 |",
        "| NE-NEPr | 0.6895 | 0.9500 (win) | lstm | 0.9900 (win) |",
        "| lstm | 10 (1.0) | | xgboost | 140 (1.0) |",
        "| bpic17-w | 0.7000 | 1 | 0.9000 (win) | 0.8000 (win) |",
    ],
)
def test_render_page_contains_computed_values(expected_text, page):
    assert expected_text in page


def test_render_page_without_results_reports_not_run(tmp_path):
    page = render_rows([], tmp_path)
    assert page.count("This has not been run.") == 5
    assert "wins" not in page


def test_render_page_without_block_scores_reports_untested(tmp_path):
    rows = [
        build_row("sepsis", "next-time", "cv5", "auto", 0.9),
        build_row("sepsis", "next-time", "cv5", "lightgbm", 0.5, blocks=""),
    ]
    assert "Against `lightgbm` it has 0 wins, 0 ties, 0 losses and 1 untested" in render_rows(rows, tmp_path)
