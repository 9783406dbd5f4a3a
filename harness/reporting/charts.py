"""The Vega-Lite charts of benchmark results, for both the HTML report and the PDF figures."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import pandas as pd

from harness.leaderboard.cross_dataset import CrossDatasetComparison
from harness.leaderboard.learning_curves import LearningCurve
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import format_date, format_skill_reference
from harness.reporting.tables.encodings import group_by_encoding
from harness.reporting.tables.headings import format_heading
from harness.reporting.vega import (
    REFERENCE_COLOR,
    Chart,
    Spec,
    build_spec,
    encode_models,
    encode_quantitative,
    encode_tooltips,
)
from harness.scoring.model_results import ModelResults

# Prefix lengths with fewer test rows are omitted as too noisy, unless all lengths have few rows.
_MIN_PREFIX_COUNT = 30
_MAX_LINES, _MAX_VISIBLE_POINTS = 10, 40
# Without a precision, Vega labels the only tick of equal scores with a whole number.
_SCORE_AXIS = {"format": ",.6~r"}


def plot_ranking(ranking: Ranking, colors: Mapping[str, str]) -> list[Chart]:
    """Plot the charts of one ranking: scores by prefix length, by fit time and by encoding."""
    charts = [plot_prefix_lengths(ranking, colors), plot_fit_times(ranking, colors)]
    return [*filter(None, charts), *plot_encodings(ranking, colors)]


def plot_cross_dataset(comparison: CrossDatasetComparison, colors: Mapping[str, str]) -> list[Chart]:
    """Plot the critical-difference diagram and, if fit times are known, skill against fit time."""
    return [plot_critical_difference(comparison, colors), *filter(None, [plot_skill(comparison, colors)])]


def plot_prefix_lengths(ranking: Ranking, colors: Mapping[str, str]) -> Chart | None:
    """Plot the best models' scores by prefix length. Returns `None` if no model is ranked."""
    series = {ranking.get_display_name(item.model): item for item in ranking.ranked_results[:_MAX_LINES]}
    title = "Score by week ahead" if ranking.benchmark_key.is_workload else "Score by prefix length"
    return _plot_lines(title, series, colors) if series else None


def plot_encodings(ranking: Ranking, colors: Mapping[str, str]) -> list[Chart]:
    """Plot scores by prefix length, in one chart for each model that was run with several encodings."""
    groups = group_by_encoding(ranking)
    return [_plot_lines(f"Encodings of {model}", series, colors) for model, series in groups.items()]


def _plot_lines(title: str, series: Mapping[str, ModelResults], colors: Mapping[str, str]) -> Chart:
    """Plot the primary metric by prefix length, with one line for each key of `series`."""
    result = next(iter(series.values())).seed_results[0]
    lengths, _, counts = np.array(result.length_scores).T
    keep_mask = counts >= min(_MIN_PREFIX_COUNT, counts.max() / 3)
    length_columns = {"length": lengths[keep_mask], "prefixes": counts[keep_mask]}
    rows = pd.concat(
        pd.DataFrame(length_columns | {"model": name, "score": results.length_scores[keep_mask].round(5)})
        for name, results in series.items()
    )
    legend = {name: colors[results.model] for name, results in series.items()}
    integer_axis, x_title = {"format": "d", "tickMinStep": 1}, "Prefix length"
    caption = "The prefix length is the number of events so far. Lengths with few test rows are omitted."
    if result.benchmark_key.is_workload:
        x_title, caption = (
            "Weeks ahead",
            "Each point averages arrivals, closings and backlog over all origins.",
        )
    encoding = {
        "x": encode_quantitative("length", x_title, axis=integer_axis, scale={"zero": False}),
        "y": encode_quantitative(
            "score", format_heading(result.benchmark_key.metric), axis=_SCORE_AXIS, scale={"zero": False}
        ),
        "color": encode_models(legend),
        "tooltip": encode_tooltips("model", length="d", score=".4~r", prefixes=",d"),
    }
    # Beyond `_MAX_VISIBLE_POINTS` the points are transparent, and only provide tooltips.
    points = _mark_points(legend, size=36, opacity=int(keep_mask.sum() <= _MAX_VISIBLE_POINTS))
    spec = build_spec(rows, encoding=encoding, layer=[{"mark": "line"}, points])
    return Chart(title, caption, spec, legend)


def plot_learning_curve(curve: LearningCurve, colors: Mapping[str, str]) -> Chart:
    """Plot each model's score against the fraction of the training cases."""
    names = dict(islice(curve.display_names.items(), _MAX_LINES))
    points = [
        (names[results.model], fraction, results.primary_score)
        for fraction, ranking in curve.rankings.items()
        for results in ranking.ranked_results
        if results.model in names
    ]
    legend = {name: colors[model] for model, name in names.items()}
    axis, scale = {"format": ".0%", "values": list(curve.rankings)}, {"type": "log", "nice": False}
    encoding = {
        "x": encode_quantitative("fraction", "Training cases (log scale)", axis=axis, scale=scale),
        "y": encode_quantitative("score", format_heading(curve.benchmark_key.metric), scale={"zero": False}),
        "color": encode_models(legend),
        "tooltip": encode_tooltips("model", fraction=".0%", score=".4~r"),
    }
    rows = pd.DataFrame(points, columns=["model", "fraction", "score"])
    spec = build_spec(rows, encoding=encoding, layer=[{"mark": "line"}, _mark_points(legend, 36, 1)])
    return Chart("Learning curve", "All points have the same test rows.", spec, legend)


def _mark_points(legend: Mapping[str, str], size: int, opacity: float) -> Spec:
    """Return a layer with a marker shape for each model, which identifies it in greyscale print."""
    shape = encode_models(legend) | {"scale": {"domain": list(legend)}}
    mark = {"type": "point", "filled": True, "size": size, "opacity": opacity}
    return {"mark": mark, "encoding": {"shape": shape}}


def plot_fit_times(ranking: Ranking, colors: Mapping[str, str]) -> Chart | None:
    """Plot each model's score against its fit time. Returns `None` if fewer than two models are timed."""
    ranked_results = ranking.ranked_results
    points = [(item.model, item.get_mean_cost("fit_seconds"), item.primary_score) for item in ranked_results]
    rows = pd.DataFrame([point for point in points if point[1] > 0], columns=["model", "seconds", "score"])
    if len(rows) < 2:
        return None
    legend = {ranking.get_display_name(model): colors[model] for model in rows["model"]}
    rows, rule = rows.assign(model=list(legend)).round({"score": 5}), ranking.find_best_naive_rule()
    scale = {"zero": False, "padding": 12}
    y = encode_quantitative("score", format_heading(ranking.primary_metric), axis=_SCORE_AXIS, scale=scale)
    reference = ("best naive rule", round(rule.mean_score, 5)) if rule else None
    corner = "top" if ranking.benchmark_key.higher_is_better else "bottom"
    caption = f"The {corner} left is best." + (" The dashed line is the best naive rule." if rule else "")
    spec = _build_scatter(rows, y, legend, reference, encode_tooltips("model", score=".4~r"))
    return Chart("Score against fit time", caption, spec, legend)


def plot_skill(comparison: CrossDatasetComparison, colors: Mapping[str, str]) -> Chart | None:
    """Plot each model's skill against its fit time. Returns `None` if fewer than two models are timed."""
    skills, seconds = comparison.skill_scores, comparison.fit_seconds
    models = [model for model in skills if seconds.get(model, 0) > 0]
    if len(models) < 2:
        return None
    legend = {comparison.get_display_name(model): colors[model] for model in models}
    rows = pd.DataFrame([skills[model] for model in models], columns=["skill", "low", "high"])
    rows = rows.assign(model=list(legend), seconds=[seconds[model] for model in models])
    y = encode_quantitative("skill", "Skill (95% interval)", axis={"format": ".0%"}, scale={"padding": 12})
    reference = format_skill_reference(comparison)
    tooltip = encode_tooltips("model", skill=".1%", low=".1%", high=".1%")
    spec = _build_scatter(rows, y, legend, (reference.partition(" (")[0], 0), tooltip)
    caption = f"With 95% intervals. The top left is best, and the dashed line is {reference}."
    return Chart("Skill against fit time", caption, spec, legend)


def _build_scatter(
    rows: pd.DataFrame,
    y: Spec,
    legend: Mapping[str, str],
    reference: tuple[str, float] | None,
    tooltip: list[Spec],
) -> Spec:
    """Plot `y` against `seconds`, with intervals if `rows` has `low` and `high`.

    `reference` is the label and the y value of a dashed line.
    """
    exponents = np.log10(rows["seconds"])
    ticks = (10 ** np.arange(np.floor(exponents.min() - 0.05), exponents.max() + 1.05)).tolist()
    scale, axis = {"type": "log", "domain": [ticks[0], ticks[-1]]}, {"values": ticks, "format": ",~g"}
    encoding = {
        "x": encode_quantitative("seconds", "Fit time (s, log scale)", scale=scale, axis=axis),
        "y": y,
        "color": encode_models(legend),
        "tooltip": tooltip + encode_tooltips(seconds=".3~r"),
    }
    marks = [_mark_points(legend, size=100, opacity=1)]
    if "low" in rows:
        marks.append({"mark": "rule", "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}}})
    layers: list[Spec] = [{"encoding": encoding, "layer": marks}]
    if reference:
        values = [{"reference": reference[0], y["field"]: reference[1]}]
        dash: Spec = {"field": "reference", "title": None, "scale": {"range": [[4, 4]]}}
        dash["legend"] = {"symbolSize": 200}
        line = {"mark": {"type": "rule", "color": REFERENCE_COLOR}, "encoding": {"y": y, "strokeDash": dash}}
        layers.append({"data": {"values": values}} | line)
    return build_spec(rows, layer=layers)


def plot_diagnostics(ranking: Ranking, colors: Mapping[str, str]) -> list[Chart]:
    """Plot the selected model's score over time and, for a probabilistic classifier, its calibration."""
    diagnostics = ranking.selected_diagnostics
    assert diagnostics
    assert ranking.selected_model
    color, times = colors[ranking.selected_model], diagnostics.period_scores.index
    line = {"type": "line", "color": color, "point": {"color": color, "size": 50}}
    epoch_ms, scores = times.to_numpy().astype("datetime64[ms]").astype(np.int64), diagnostics.period_scores
    rows = pd.DataFrame({"time": epoch_ms, "date": times.map(format_date), "score": scores.array})
    x = {"field": "time", "type": "temporal", "title": None, "scale": {"type": "utc"}}
    encoding = {
        "x": x | {"axis": {"tickCount": 4}},
        "y": encode_quantitative("score", ranking.primary_metric),
        "tooltip": encode_tooltips("date", score=".4~r"),
    }
    caption = "On all test rows. A trend indicates drift in the process or in its mix of cases."
    charts = [Chart("Score over time", caption, build_spec(rows, 190, mark=line, encoding=encoding))]
    if diagnostics.classification and (curve := diagnostics.classification.calibration_curve) is not None:
        charts.append(_plot_calibration(curve, line))
    return charts


def _plot_calibration(curve: pd.Series, line: Spec) -> Chart:
    """Plot a reliability diagram: accuracy against confidence, with the diagonal of perfect calibration."""
    percent_axis = {"scale": {"domain": [0, 1]}, "axis": {"format": ".0%", "tickCount": 5}}
    encoding = {
        "x": encode_quantitative("confidence", "predicted probability", **percent_axis),
        "y": encode_quantitative("accuracy", "accuracy", **percent_axis),
    }
    diagonal = {
        "data": {"values": [{"confidence": 0, "accuracy": 0}, {"confidence": 1, "accuracy": 1}]},
        "mark": {"type": "line", "color": REFERENCE_COLOR, "strokeDash": [3, 3], "strokeWidth": 1},
    }
    points = {"mark": line, "encoding": {"tooltip": encode_tooltips(confidence=".0%", accuracy=".0%")}}
    rows = pd.DataFrame({"confidence": curve.index, "accuracy": curve.array})
    spec = build_spec(rows, 190, encoding=encoding, layer=[diagonal, points])
    return Chart("Calibration", "Below the dotted line, the model is overconfident.", spec)


def plot_critical_difference(comparison: CrossDatasetComparison, colors: Mapping[str, str]) -> Chart:
    """Plot the models' mean ranks, with a bar for each group that does not differ significantly."""
    get_name = comparison.get_display_name
    ranks = {get_name(model): rank for model, rank in comparison.mean_ranks.items()}
    legend = {get_name(model): colors[model] for model in comparison.mean_ranks}
    cliques = [list(map(get_name, clique)) for clique in comparison.find_cliques()]
    models = pd.DataFrame({"model": list(ranks), "row": list(ranks), "rank": list(ranks.values())})
    groups = [
        {
            "row": f"tied group {index}",
            "rank": ranks[clique[0]],
            "max_rank": ranks[clique[-1]],
            "models": "; ".join(clique),
        }
        for index, clique in enumerate(cliques, 1)
    ]
    order = [*ranks, *(group["row"] for group in groups)]
    scale = {"domain": [1, len(ranks)], "padding": 12, "nice": False}
    encoding = {
        "x": encode_quantitative("rank", "Mean rank", scale=scale, axis={"tickMinStep": 1, "format": "d"}),
        "y": {"field": "row", "title": None, "scale": {"domain": order}, "axis": {"grid": True}},
    }
    color, tooltip = encode_models(legend) | {"legend": None}, encode_tooltips("model", rank=".2f")
    circle = {"type": "circle", "size": 100, "opacity": 1}
    points = {"mark": circle, "encoding": {"color": color, "tooltip": tooltip}}
    rank_text = encode_quantitative("rank", format=".2f")
    labels = {"mark": {"type": "text", "align": "left", "dx": 8}, "encoding": {"text": rank_text}}
    bars = {
        "data": {"values": groups},
        "mark": {"type": "rule", "strokeWidth": 5, "strokeCap": "round", "color": "#27303f"},
        "encoding": {"x2": {"field": "max_rank"}, "tooltip": encode_tooltips("models")},
    }
    layers = [points, labels, *([bars] if groups else [])]
    caption = "A bar spans models that do not differ significantly across the logs. The left is best."
    spec = build_spec(models, 50 + 24 * len(order), encoding=encoding, layer=layers)
    return Chart("Critical differences", caption, spec, legend)
