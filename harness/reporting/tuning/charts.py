"""The Vega-Lite charts of tuning: optimisation history, parameter importances and score against budget."""

from collections.abc import Mapping

import pandas as pd

from harness.leaderboard.ranking import Ranking
from harness.reporting.tables.headings import format_heading
from harness.reporting.tuning.tables import group_by_budget
from harness.reporting.vega import (
    ACCENT_COLOR,
    REFERENCE_COLOR,
    Chart,
    build_spec,
    encode_models,
    encode_quantitative,
    encode_tooltips,
)
from harness.scoring.results import Result

_INTEGER_AXIS = {"format": "d", "tickMinStep": 1}
_BAR_HEIGHT, _AXIS_HEIGHT = 20, 45


def plot_studies(result: Result) -> list[Chart]:
    """Plot the optimisation history of `result` and, if they were computed, its parameter importances."""
    return [_plot_history(result), *filter(None, [_plot_importances(result)])]


def _plot_history(result: Result) -> Chart:
    rows = pd.DataFrame(
        {"fold": fold, "trial": number, "loss": trial.loss}
        for fold, study in enumerate(result.studies)
        for number, trial in enumerate(study.trials)
    ).astype({"loss": float})
    rows["best"] = rows.groupby("fold")["loss"].transform(lambda losses: losses.cummin().ffill())
    title, scale = "Validation loss", {"zero": False}
    points = {
        "mark": {"type": "point", "filled": True, "color": REFERENCE_COLOR},
        "encoding": {
            "y": encode_quantitative("loss", title, scale=scale),
            "tooltip": encode_tooltips(fold="d", trial="d", loss=".4~r"),
        },
    }
    line = {
        "mark": {"type": "line", "interpolate": "step-after", "color": ACCENT_COLOR},
        "encoding": {"y": encode_quantitative("best", title, scale=scale), "detail": {"field": "fold"}},
    }
    x_encoding = {"x": encode_quantitative("trial", "Trial", axis=_INTEGER_AXIS)}
    return Chart(
        "Optimisation history",
        "One line for each fold. A constant prediction has loss 1. Pruned and failed trials have no point.",
        build_spec(rows, encoding=x_encoding, layer=[points, line]),
        {"trial": REFERENCE_COLOR, "best so far": ACCENT_COLOR},
    )


def _plot_importances(result: Result) -> Chart | None:
    importances = pd.DataFrame([study.importances for study in result.studies]).mean()
    if importances.empty:
        return None
    rows = pd.DataFrame({"setting": importances.index, "importance": importances.to_numpy()})
    encoding = {
        "x": encode_quantitative("importance", "Importance", axis={"format": ".0%"}),
        "y": {"field": "setting", "type": "nominal", "title": None, "sort": "-x"},
        "tooltip": encode_tooltips("setting", importance=".0%"),
    }
    height, mark = _BAR_HEIGHT * len(rows) + _AXIS_HEIGHT, {"type": "bar", "color": ACCENT_COLOR}
    caption = "PED-ANOVA, averaged over folds. With few trials for each setting, the order is uncertain."
    return Chart("Parameter importances", caption, build_spec(rows, height, mark=mark, encoding=encoding))


def plot_budgets(ranking: Ranking, colors: Mapping[str, str]) -> Chart | None:
    """Plot test score against the number of trials, or return `None` if `group_by_budget` finds no model."""
    if not (groups := group_by_budget(ranking)):
        return None
    legend = {model: colors.get(model, colors[group[0].model]) for model, group in groups.items()}
    rows = pd.DataFrame(
        {"model": model, "result": results.model, "trials": _count_trials(results.seed_results[0])}
        | {"score": results.primary_score}
        for model, group in groups.items()
        for results in group
    )
    encoding = {
        "x": encode_quantitative("trials", "Trials for each fold", axis=_INTEGER_AXIS),
        "y": encode_quantitative("score", format_heading(ranking.primary_metric), scale={"zero": False}),
        "color": encode_models(legend),
        "tooltip": encode_tooltips("result", trials=".3~r", score=".4~r"),
    }
    spec = build_spec(rows, mark={"type": "line", "point": True}, encoding=encoding)
    return Chart("Score by tuning budget", "Test scores. One trial is the default settings.", spec, legend)


def _count_trials(result: Result) -> float:
    return result.trial_count / len(result.get_fold_scores(result.benchmark_key.metric))
