"""Tests of the vocabulary of status names."""

from zoo.data.case_status.activity_names import END_STATUS, FINAL_STATUS, match_statuses


def test_match_statuses_ignores_accents_and_numbering():
    statuses = ["Clôturé", "7 - Closed", "Abgeschlossen", "Zamknięte"]
    assert match_statuses(FINAL_STATUS, statuses) == match_statuses(END_STATUS, statuses) == statuses


def test_match_statuses_requires_whole_end_name():
    assert match_statuses(END_STATUS, ["Duplicate check", "Rejected by QA", "Won't Do"]) == ["Won't Do"]
