import json
import zipfile

import pytest
from pydantic import ValidationError

from harness.migrations import migrate_snapshot
from harness.scoring.results import NaiveRule, Result, UnrankedReason
from harness.scoring.selection import select_model
from harness.store.champions import ReportSnapshot, WorklistSummary
from tests.support import ROOT
from zoo.storage import from_json


def read_released_result(format_version):
    with zipfile.ZipFile(ROOT / f"tests/released/format{format_version}.zip") as archive:
        return json.loads(archive.read("result.json"))


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_migrate_result_lookahead_stays_ineligible(format_version):
    saved = read_released_result(format_version)
    lookahead = Result.from_json(saved | {"unranked": "its settings let it see the future"})
    assert select_model([Result.from_json(saved)]) is not None
    assert select_model([lookahead]) is None


def test_migrate_result_constant_target():
    result = Result.from_json(read_released_result(3) | {"unranked": "the target is constant"})
    assert result.unranked_reason is UnrankedReason.CONSTANT_TARGET


def test_migrate_result_rule_names():
    kinds = [rule.kind for rule in Result.from_json(read_released_result(3)).naive_rule_scores]
    assert kinds == [NaiveRule.KAPLAN_MEIER, NaiveRule.ACTIVITY_LOOKUP, NaiveRule.ZERO]


def test_migrate_result_unknown_unranked_reason():
    with pytest.raises(ValidationError, match="unranked"):
        Result.from_json(read_released_result(3) | {"unranked": "another reason"})


@pytest.mark.parametrize(("metric", "expected"), [("f1_macro", True), ("mae_days", False)])
def test_migrate_result_metric_direction(metric, expected):
    saved = read_released_result(2)
    saved["contest"]["metric"] = metric
    assert Result.from_json(saved).benchmark_key.higher_is_better is expected


def test_migrate_snapshot_keeps_format_3_worklist():
    case = {"case": "a", "state": "Ship", "age_days": 2.0, "silence_days": 1.0, "note": "", "risk": 0.5}
    case |= {"deadline": "1970-01-03T00:00:00", "expected_end": None, "reasons": "activity: Ship (later)"}
    worklist = {"as_of": "1970-01-02T00:00:00", "deadline_days": 10.0, "deadline_is_assumed": True}
    worklist |= {"open_cases": 5, "settled": 2, "expected": 1.5}
    worklist |= {"riskiest": [case], "oldest_settled": [case | {"case": "b", "risk": 1.0}]}
    saved = {"directions": {"age": "later"}, "risks": worklist, "forecast": [], "failures": []}
    snapshot = from_json(migrate_snapshot(saved), ReportSnapshot)
    rows = snapshot.worklist.rows
    assert (snapshot.feature_effects, snapshot.is_complete) == ({"age": "later"}, False)
    assert snapshot.worklist == WorklistSummary("1970-01-02T00:00:00", 5, 10.0, True, 2, 1.5, rows)
    assert (rows.ids, rows.sections, rows.as_of) == (["a", "b"], [0, 1], [86_400] * 2)
    expected = {"risk": [0.5, 1.0], "reasons": [case["reasons"]] * 2, "deadline": [172_800] * 2}
    assert rows.models[0].columns == expected
