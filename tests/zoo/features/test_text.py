import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task
from zoo.features.text import TfidfFeatures
from zoo.model import Training
from zoo.models.ensemble.auto import Auto
from zoo.registry import import_model_class

WORDS = [first + second for first in "abcdefghijklmnopqrst" for second in "abcdefghijklmno"]


def build_training(make_text, activity_count=2):
    rng, event_count = np.random.default_rng(0), 3000
    table = pd.DataFrame(
        {
            "case": np.arange(event_count) // 10,
            "activity": rng.choice(WORDS[:activity_count], event_count),
            "timestamp": pd.date_range("2024-01-01", periods=event_count, freq="h"),
        }
    )
    table["note"] = [make_text(rng, row) for row in table.itertuples()]
    problem = Problem.from_task(open_log(table), find_task("next-activity"), find_protocol("cv5"))
    return build_first_fold_data(problem)[0]


def sample_sentence(rng, row):
    return " ".join(rng.choice(WORDS, 6))


@pytest.fixture(scope="module")
def training():
    return build_training(sample_sentence)


def test_fit_keeps_hundreds_of_terms(training):
    assert set(TfidfFeatures.fit(training, {}).idf_by_attribute["note"]) == set(WORDS)


def test_fit_drops_terms_of_one_sequence():
    data = build_training(lambda rng, row: f"please restart the server {WORDS[row.case]}")
    assert set(TfidfFeatures.fit(data, {}).idf_by_attribute["note"]) == {"please", "restart", "the", "server"}


def test_fit_reads_case_text_if_no_first_event_is_a_training_row():
    data = build_training(lambda rng, row: f"please restart the server {WORDS[row.case]}")
    train = data.only.train
    labels = replace(data.only, train=train[data.events.position[train.rows] > 0])
    block = TfidfFeatures.fit(Training(data.events, (labels,)), {})
    assert set(block.idf_by_attribute["note"]) == {"please", "restart", "the", "server"}


def test_fit_ignores_text_that_the_activity_determines():
    data = build_training(lambda rng, row: f"the description of step {row.activity}", activity_count=60)
    assert TfidfFeatures.fit(data, {}).idf_by_attribute == {}


def test_compute_features_equals_the_definition(training):
    block, events = TfidfFeatures.fit(training, {}), training.events
    matrix = np.column_stack([feature.values for feature in block.compute_features(events)])
    for row, text in enumerate(events.attributes["note"].text()[:50]):
        weights = [text.split().count(term) * idf for term, idf in block.idf_by_attribute["note"].items()]
        np.testing.assert_allclose(matrix[row], np.array(weights) / math.hypot(*weights), rtol=1e-5)


def test_compute_features_without_known_terms_is_zero(training):
    features = TfidfFeatures({"note": {"absent": 1.0}}).compute_features(training.events)
    assert not next(features).values.any()


def test_get_members_adds_a_network_for_text(training):
    def count_networks(data):
        return [member.model for member in Auto({}).get_members(data)].count(import_model_class("lstm"))

    assert count_networks(training) == 2
    assert count_networks(build_training(lambda rng, row: "constant")) == 1
