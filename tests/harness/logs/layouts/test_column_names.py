"""Tests of the column names that the layout detectors share."""

import pytest

from harness.logs.layouts.changelog import STATUS_NAME_PATTERN
from harness.logs.layouts.columns import has_status_name
from harness.logs.layouts.creation import has_creation_name
from harness.logs.layouts.milestones import classify_name
from harness.logs.leakage import split_words


@pytest.mark.parametrize("name", ["Date de création", "Eröffnet am", "ReceivedDate", "Data de criação"])
def test_has_creation_name_agrees_with_classify_name(name):
    assert has_creation_name(name)
    assert classify_name(name) == "created"


@pytest.mark.parametrize("name", ["État", "Situação", "statuses"])
def test_has_status_name_agrees_with_changelog(name):
    assert has_status_name(name)
    assert STATUS_NAME_PATTERN.fullmatch(split_words(name))
