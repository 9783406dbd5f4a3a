"""Builds parts of Vega-Lite specifications. User text appears only as data, never in an expression."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from harness.common.naming import compute_digest
from harness.leaderboard.ranking import Ranking
from harness.scoring.selection import BASELINE_MODEL

Spec = dict[str, Any]
ACCENT_COLOR, REFERENCE_COLOR = "#1f5fbf", "#8a93a1"
_BUILT_IN_COLORS = {
    BASELINE_MODEL: REFERENCE_COLOR,
    "auto": ACCENT_COLOR,
    "lightgbm": "#e07b00",
    "lstm": "#1e9e6a",
    "markov": "#c8352f",
    "random-forest": "#8456c9",
    "transformer": "#17a5c4",
    "xgboost": "#8c5a3c",
    "snap": "#d9569e",
    "gnn": "#8f9400",
    "hetero-gnn": "#5d6b1f",
    "tabm": "#27303f",
}


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite specification with the text that is shown around it."""

    title: str
    caption: str
    spec: Spec
    #: The color of each series. The page renders the legend in HTML, so that long names wrap.
    legend: dict[str, str] = field(default_factory=dict)


def get_model_color(model: str) -> str:
    """Return the CSS color of `model`. It depends only on the name, so it is the same in every report."""
    digest = int(compute_digest(model), 16)
    lightness_index, hue = divmod(digest % (3 * 360), 360)
    return _BUILT_IN_COLORS.get(model, f"hsl({hue}, 65%, {30 + 14 * lightness_index}%)")


def assign_model_colors(rankings: Iterable[Ranking]) -> dict[str, str]:
    """Return the color of each model of `rankings`."""
    return {item.model: get_model_color(item.model) for ranking in rankings for item in ranking.model_results}


def build_spec(rows: pd.DataFrame, height: int = 220, **properties: Any) -> Spec:
    """Build a specification with `rows` as inline data, `height` in pixels and further `properties`."""
    return {"data": {"values": json.loads(rows.to_json(orient="records"))}, "height": height, **properties}


def encode_quantitative(name: str, title: str | None = None, **properties: Any) -> Spec:
    """Return the definition of a channel that shows the quantitative field `name`."""
    return {"field": name, "type": "quantitative", "title": title, **properties}


def encode_models(colors: Mapping[str, str]) -> Spec:
    """Return the color encoding of the field `model`. The legend lists the keys of `colors` in order."""
    scale = {"domain": list(colors), "range": list(colors.values())}
    return {"field": "model", "type": "nominal", "title": None, "scale": scale}


def encode_tooltips(*text_fields: str, **formats: str) -> list[Spec]:
    """Return a tooltip channel with `text_fields`, then numeric fields with their d3-format strings."""
    numbers = [{"field": name, "type": "quantitative", "format": formats[name]} for name in formats]
    return [{"field": name} for name in text_fields] + numbers
