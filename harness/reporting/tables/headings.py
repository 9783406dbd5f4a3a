"""Converts metric and column names to display names, for LaTeX tables and chart axes."""

import re

from harness.scoring.metrics import strip_unit

_DISPLAY_NAMES = {
    "accuracy": "accuracy",
    "f1_weighted": "weighted F1",
    "f1_macro": "macro-F1",
    "mcc": "MCC",
    "top3_accuracy": "top-3 accuracy",
    "mae": "MAE",
    "rmse": "RMSE",
    "auc": "AUC",
    "auc_by_length": "AUC by prefix length",
    "temporal_stability": "temporal stability",
    "brier": "Brier score",
    "dl_similarity": "DL similarity",
    "dl_similarity_with_end": "DL similarity with end",
    "dl_similarity_greedy": "DL similarity, greedy",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "pinball_loss": "pinball loss",
    "pinball_ratio": "relative pinball loss",
    "error_ratio": "relative error",
    "arriving_ratio": "relative error of arrivals",
    "closing_ratio": "relative error of closings",
    "backlog_ratio": "relative error of backlog",
    "closings_error": "error in closings",
}


def expand_metric_names(text: str) -> str:
    """Replace each built-in metric name in `text` by its display name: `mae_days` becomes `MAE (days)`."""

    def expand_match(match: re.Match[str]) -> str:
        if (stem := strip_unit(match[0])) not in _DISPLAY_NAMES:
            return match[0]
        return _DISPLAY_NAMES[stem] + ("" if stem == match[0] else f" ({match[0].removeprefix(f'{stem}_')})")

    return re.sub(r"(?<![\w=-])\w+(?![\w=-])", expand_match, text)


def format_heading(text: str) -> str:
    """Expand the metric names in `text`, and capitalise its first letter."""
    text = expand_metric_names(text)
    # A single letter is a symbol, such as p.
    return text[:1].upper() + text[1:] if len(text) > 1 else text
