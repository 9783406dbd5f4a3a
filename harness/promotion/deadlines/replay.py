"""Replays the daily worklists that fitted models would have issued, and scores them."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from harness.problems.deadline_config import DeadlineConfig
from harness.problems.tasks.task import UnsuitableError
from harness.promotion.deadlines.history import CaseHistory
from harness.scoring.deadline_metrics import compute_deadline_scores, has_scorable_rows
from harness.scoring.deadline_results import DeadlineScores
from zoo.data.events import DAY
from zoo.inference.deadline_risk import compute_deadline_risk
from zoo.inference.predictor import Predictor

# The prefix of the column that holds one model's risks.
_RISK_PREFIX = "risk:"


def list_worklist_times(start_time: int, end_time: int) -> range:
    """Return `start_time`, and each whole number of days after it that is a day or more before `end_time`."""
    return range(start_time, max(end_time - DAY, start_time) + 1, DAY)


def iter_worklists(
    history: CaseHistory, predictors: Mapping[str, Predictor], times: Iterable[int]
) -> Iterator[pd.DataFrame]:
    """Yield the outcome table of the cases not yet late at each of `times`, with each model's risks."""
    for as_of in times:
        if not len(rows := history.find_open_rows(as_of)):
            continue
        all_deadlines = history.compute_deadlines(history.build_prefixes(rows, as_of))
        # Most open cases of a ticket system are already late, and need no prediction.
        if not len(rows := rows[history.find_pending_cases(rows, all_deadlines)]):
            continue
        prefixes = history.build_prefixes(rows, as_of)
        deadlines = history.compute_deadlines(prefixes)
        table = history.build_outcome_table(rows, prefixes, deadlines)
        for name, predictor in predictors.items():
            output = predictor.predict_output(prefixes)
            table[_RISK_PREFIX + name] = compute_deadline_risk(
                predictor.metadata, prefixes, output, deadlines
            )
        table.attrs["notes"] = deadlines.notes
        yield table


def score_worklists(
    history: CaseHistory, tables: list[pd.DataFrame], config: DeadlineConfig
) -> dict[str, DeadlineScores]:
    """Score the `tables` of `iter_worklists`, by predictor name. Raise `UnsuitableError` without outcomes."""
    rows = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    if not has_scorable_rows(rows):
        raise UnsuitableError(
            f"no worklist has a case that is not yet late under {config.label!r} and is due before the "
            "end of the log"
        )
    notes = list(dict.fromkeys(note for table in tables for note in table.attrs["notes"]))
    details = config.daily_budget, config.label, config.digest, history.problem.log.schema.timezone, notes
    return {
        name.removeprefix(_RISK_PREFIX): compute_deadline_scores(rows, np.asarray(rows[name]), *details)
        for name in rows
        if name.startswith(_RISK_PREFIX)
    }
