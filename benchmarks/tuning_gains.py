"""Measure what tuning gains over the defaults on the suite `tuning`, and test it over all pairs.

It runs the suite's fits without a store, and resumes from `.ppm-zoo/` in the working directory. The defaults
and the largest budget run first. Each score is appended to SCORES_CSV, and skipped if it is already there.

    python -m benchmarks.tuning_gains SCORES_CSV [--report-only]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from harness.benchmark.plans import build_plans
from harness.benchmark.suites import read_suite
from harness.fitting.fits import FitFailure, run_job
from harness.fitting.jobs import build_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.results import create_unscored_result, score_fits
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.scoring.comparison import Scores, compare_scores, compute_wilcoxon_p_value

#: The settings of the tuned models in the order of the tables, and those of the main comparison.
BUDGETS, MAIN_BUDGET = ("trials=5", "trials=10", "trials=20", "trials=20,ensemble=1"), "trials=20"
PAIR_COLUMNS = ["log", "task", "model"]


def score_model(problem: Problem, spec: ModelSpec) -> dict[str, object]:
    """Fit `spec` on the only fold of `problem`, and return its scores and the CPU time that it added."""
    start_time = time.process_time()
    fit = run_job(build_job([(problem, problem.splits[0])], 0, spec, RunOptions(device="cpu")))
    if isinstance(fit, FitFailure):
        raise RuntimeError(fit.details)
    result, _ = score_fits(create_unscored_result(problem, spec.name, 0, ""), problem, [fit])
    return {
        "metric": (metric := result.benchmark_key.metric),
        "score": round(result.compute_mean_scores()[metric], 6),
        "cpu_seconds": round(time.process_time() - start_time, 1),
        "blocks": " ".join(f"{score:.6g}" for score in result.block_scores),
    }


def run_suite(path: Path) -> None:
    """Append the scores of the suite that `path` lacks."""
    key_columns = [*PAIR_COLUMNS, "budget"]
    finished_keys = set(map(tuple, read_scores(path)[key_columns].to_numpy())) if path.exists() else set()
    for budgets in (("", MAIN_BUDGET), BUDGETS):
        for plan in build_plans(read_suite("tuning")[1]):
            log = open_log(plan.source)
            for problem in (Problem.from_task(log, task, protocol) for task, protocol in plan.tasks):
                for spec in plan.specs:
                    key = (plan.name, problem.task.name, spec.family, spec.name.partition(":")[2])
                    if key[-1] in budgets and key not in finished_keys:
                        row = dict(zip(key_columns, key, strict=True)) | score_model(problem, spec)
                        pd.DataFrame([row]).to_csv(path, mode="a", header=not path.exists(), index=False)
                        finished_keys.add(key)


def read_scores(path: Path) -> pd.DataFrame:
    """Read the scores. The budget of the defaults is the empty string."""
    return pd.read_csv(path, keep_default_na=False)


def compare_with_defaults(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each tuned score, with its relative error reduction and its paired test on blocks."""
    is_default, rows = scores["budget"] == "", []
    for pair in (
        scores[~is_default].merge(scores[is_default], on=PAIR_COLUMNS, suffixes=("", "_0")).to_dict("records")
    ):
        tuned, default = (
            Scores(pair[f"score{suffix}"], block_scores=list(map(float, pair[f"blocks{suffix}"].split())))
            for suffix in ("", "_0")
        )
        is_accuracy = pair["metric"] == "accuracy"
        comparison = compare_scores(tuned, default, is_accuracy)
        gain = 1 - abs(is_accuracy - tuned.mean) / abs(is_accuracy - default.mean)
        rows.append(pair | {"gain": gain, "p": comparison.p_value, "outcome": comparison.outcome})
    return pd.DataFrame(rows)


def format_report(scores: pd.DataFrame) -> str:
    """Format two Markdown tables: the gain by budget, and each pair's scores under `MAIN_BUDGET`."""
    pairs = compare_with_defaults(scores)
    lines = [
        "| Budget | Pairs | Mean gain | Median gain | Better, worse | Wilcoxon p | Wins, losses |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for budget in BUDGETS:
        if len(group := pairs[pairs["budget"] == budget]):
            gains, outcomes = group["gain"].to_numpy(), group["outcome"].tolist()
            p_value = compute_wilcoxon_p_value(gains, np.zeros(len(gains)))
            lines.append(
                f"| `{budget}` | {len(gains)} | {gains.mean():+.1%} | {np.median(gains):+.1%} "
                f"| {(gains > 0).sum()}, {(gains < 0).sum()} | {p_value:.2g} "
                f"| {outcomes.count('win')}, {outcomes.count('loss')} |"
            )
    lines += ["", "| Log | Metric | Model | Defaults | 20 trials | Gain | p | Outcome |"]
    lines += ["|---|---|---|--:|--:|--:|--:|---|"]
    lines += [
        f"| {pair['log']} | {pair['metric']} | {pair['model']} | {pair['score_0']:#.4g} "
        f"| {pair['score']:#.4g} | {pair['gain']:+.1%} | {pair['p']:.2g} | {pair['outcome']} |"
        for pair in pairs[pairs["budget"] == MAIN_BUDGET].to_dict("records")
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    if "--report-only" not in sys.argv:
        run_suite(Path(sys.argv[1]))
    print(format_report(read_scores(Path(sys.argv[1]))))
