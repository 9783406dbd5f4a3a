"""The rows of the worklist component."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.api.predictions import read_open_cases
from harness.reporting.html.worklist import rows as rows_module
from harness.store.worklist_records import Section
from tests.support import simulate_order_table, truncate_log
from zoo.data.events import DAY
from zoo.inference.predictor import ReferenceScore
from zoo.inference.worklist import PredictOptions, build_worklist


@pytest.fixture(scope="module")
def events():
    return truncate_log(simulate_order_table(300), 0.9)[0]


@pytest.fixture(scope="module")
def predictor(events):
    return api.fit(events, "remaining-time", "markov")._predictor


def build_rows(predictor, events, max_explained_rows=None, **options):
    inputs = [(predictor, read_open_cases(predictor, events, None, None))]
    options = PredictOptions(**options)
    return rows_module.build_rows(build_worklist(inputs, options), inputs, options, max_explained_rows)


def test_build_rows_separates_cases_without_due_date(predictor, events):
    due_dates = pd.Series(pd.Timestamp("2030-01-01"), events.index).where(events["channel"] == "web")
    rows = build_rows(predictor, events.assign(due=due_dates), deadline="due")
    deadlines = rows.models[0].columns["deadline"]
    assert set(rows.sections) == {Section.PENDING, Section.NO_DEADLINE}
    assert [time is None for time in deadlines] == [
        section == Section.NO_DEADLINE for section in rows.sections
    ]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        (ReferenceScore("pinball_ratio", 0.8123, 1, 56 * DAY), "scored 0.812 in pinball_ratio."),
        (ReferenceScore("mae_days", 8, 9, 34 * DAY), "Times were counted up to 34 days."),
    ],
)
def test_build_rows_states_reference_score(predictor, events, reference, expected):
    champion = replace(predictor, metadata=replace(predictor.metadata, reference_score=reference))
    assert expected in build_rows(champion, events).models[0].accuracy


def test_build_rows_derives_deadline_from_outlasts_task(events):
    rows = build_rows(api.fit(events, "outcome:outlasts=10", "markov")._predictor, events)
    assert set(rows.is_positive) == {False, True}
    assert rows.is_positive == [age > 10 * 86_400 for age in rows.ages]


def test_build_rows_explains_only_leading_rows(events):
    rows = build_rows(api.fit(events, "next-activity", "markov")._predictor, events, max_explained_rows=2)
    assert [text is not None for text in rows.models[0].columns["reasons"][:4]] == [True, True, False, False]


def test_build_rows_keeps_latest_events_of_long_history(predictor, events, monkeypatch):
    monkeypatch.setattr(rows_module, "MAX_HISTORY_LENGTH", 2)
    rows = build_rows(predictor, events)
    histories, activities = rows.histories, rows.histories.columns[0]
    last_codes = np.array(activities.codes)[np.cumsum(histories.lengths) - 1]
    assert [activities.labels[code] for code in last_codes] == rows.activities
    assert max(histories.lengths) == 2
    expected = events["case"].value_counts()[rows.ids].tolist()
    assert np.add(histories.lengths, histories.omitted_counts).tolist() == expected


def test_build_rows_accepts_show_column_named_like_output(predictor, events):
    rows = build_rows(predictor, events.assign(risk=events["channel"]), show=["risk"])
    assert ([column.name for column in rows.attributes], "risk" in rows.models[0].columns) == (
        ["risk"],
        False,
    )
