"""Results of formats 1 to 3 keep their names and scores, and get the refit policy that they followed."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from harness.scoring.active_results import select_active_result, select_refit_policy
from harness.scoring.results import Result


@pytest.fixture(params=[1, 2, 3])
def load_result(request):
    with zipfile.ZipFile(Path(__file__).with_name(f"format{request.param}.zip")) as archive:
        stored = json.loads(archive.read("result.json"))

    def load_as(model, settings, was_refitted):
        content = stored | {"model": model, "settings": settings and [settings]}
        if "effort" in stored:
            content["effort"] = stored["effort"] | {"refit": was_refitted} if settings else {}
        return Result.from_json(content)

    return load_as


@pytest.mark.parametrize(
    ("model", "settings", "was_refitted", "expected"),
    [
        ("auto", {"refit": True, "refit_rows": 0}, True, True),
        ("baseline", {"refit_rows": 10**9}, True, True),
        ("lightgbm", {"refit_rows": 0}, False, False),
        ("auto:refit=false", {"refit": False, "refit_rows": 0}, False, None),
        ("random-forest:preset=calegari", {"refit_rows": 10**9}, True, None),
        ("mine (external)", [], False, None),
    ],
)
def test_result_from_json_infers_refit_policy(load_result, model, settings, was_refitted, expected):
    result = load_result(model, settings, was_refitted)
    assert (result.model, result.refit_policy) == (model, expected)


def test_select_refit_policy_leaves_released_ranking_whole(load_result):
    results = [load_result("auto", {"refit": True}, True), load_result("lightgbm", {"refit_rows": 0}, False)]
    assert select_refit_policy(results) is None


@pytest.mark.parametrize(("policy", "expected_key"), [(True, "new"), (False, "tuned")])
def test_select_active_result_keeps_tuned_result_under_its_policy(load_result, policy, expected_key):
    tuned = replace(load_result("lightgbm", {"refit_rows": 0}, False), key="tuned", trial_count=20)
    new = replace(tuned, key="new", trial_count=1, refit_policy=policy, is_policy_inferred=False)
    assert select_active_result([new, tuned]).key == expected_key
