"""The definitions of table columns and protocols that the report's leaderboard shows."""

from harness.reporting.tables.cells import Table
from harness.scoring.metrics import strip_unit

_COLUMN_DEFINITIONS = {
    "accuracy": "the fraction of predictions that are correct",
    "f1_weighted": "the harmonic mean of precision and recall, averaged with classes weighted by size",
    "f1_macro": "the harmonic mean of precision and recall, averaged with classes weighted equally",
    "mcc": "the Matthews correlation of predicted and true classes; 0 is random, and 1 is perfect",
    "top3_accuracy": "how often the true class is among the three most probable classes",
    "log_loss": "the mean negative log-probability of the true class; lower is better",
    "auc": "how often a positive row has a higher risk than a negative row; 0.5 is random, and 1 is perfect",
    "auc_by_length": "the mean AUC over prefix lengths, weighted by test cases; an undefined one counts as 0",
    "earliness": "the number of events after which the AUC first reaches 0.8; lower is better",
    "temporal_stability": "1 minus the mean change between a case's successive risks; a constant risk has 1",
    "brier": "the mean squared error of the probabilities; lower is better",
    "calibration_error": "the mean difference between the predicted probability and the observed frequency",
    "mae": "the mean absolute error; lower is better",
    "rmse": "the root mean squared error, which weights large errors more; lower is better",
    "coverage": "how often the 90% interval contains the true value; it should be near 0.9",
    "width": "the mean length of the 90% interval",
    "mean_truth": "the mean of the true values",
    "recall_at_k": "the fraction of the late cases that were picked before they became late",
    "precision_at_k": "the fraction of the picked cases that became late",
    # The column is `warning_days`, and a lookup strips the unit.
    "warning": "the median days from picking a late case until it became late",
    "risk_bias": "the mean risk minus the fraction that became late; 0 is calibrated",
    "against rules": "the outcome by recall_at_k against the best rule (Wilcoxon on 20 blocks of cases)",
    "closings_error": "the relative error of the expected number of closings",
    "pinball_loss": "the quantile loss in cases, averaged over the levels 5, 25, 50, 75 and 95%",
    "pinball_ratio": "pinball_loss divided by the naive rule's, averaged over arrivals, closings and backlog",
    "error_ratio": "the absolute error divided by the naive rule's, averaged over the three series",
    "arriving_ratio": "the absolute error of the weekly arrivals, divided by the naive rule's",
    "closing_ratio": "the absolute error of the weekly closings, divided by the naive rule's",
    "backlog_ratio": "the absolute error of the backlog, divided by the naive rule's",
    "dl_similarity": "1 minus the normalised Damerau-Levenshtein distance to the true suffix; 1 is perfect",
    "dl_similarity_with_end": "dl_similarity, with the end of the case counted as an activity",
    "dl_similarity_greedy": "dl_similarity with greedy decoding, which takes the most probable next activity",
    "gap to best (95% interval)": "the score minus the best score, with its bootstrap interval",
    "p": "the p-value of that difference (Wilcoxon on 20 blocks of sequences, Holm-corrected)",
    "validation": "the score on the rows that selected the hyperparameters, which are not test rows",
    "effort": "the tuning budget, and whether the model was refitted with the validation rows",
    "fit (s)": "the seconds to tune and train on one fold",
    "answer (ms)": "the prediction latency for one sequence, in milliseconds",
    "mean rank": "the model's rank, averaged over the logs; 1 is best",
    "difference (95% interval)": "the model's score minus the published score",
    "one-sided p": "the p-value of the Wilcoxon test on folds that the score is better than published",
    "folds won-tied-lost": "the folds in which the score is better than, equal to and worse than published",
}
_PROTOCOL_DESCRIPTIONS = {
    "live": "At several past dates, each model was trained on the data known then, and predicted the "
    "cases open then.",
    "temporal": "Each model was trained on the earlier events, and tested on the later events.",
    "cv5": "The cases were split into five folds. Each fold was tested with models trained on the others.",
    "holdout": "Each model was trained on one part of the cases, and tested on the rest.",
    "outcome-holdout": "Each model was trained on the earliest 80% of the cases, with their final outcomes, "
    "and tested on the rest.",
}


def get_column_definitions(table: Table) -> dict[str, str]:
    """Return the definition of each column of `table` that has one, keyed by its heading."""
    return {name: text for name in table.header if (text := _COLUMN_DEFINITIONS.get(strip_unit(name)))}


def get_protocol_description(protocol: str) -> str:
    """Return the description of `protocol`, ignoring its settings, or an empty string if it has none."""
    return _PROTOCOL_DESCRIPTIONS.get(protocol.partition(":")[0], "")
