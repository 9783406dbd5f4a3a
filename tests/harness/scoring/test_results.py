from dataclasses import replace

from harness.scoring.results import Result
from tests.harness.leaderboard.rankings import simulate_ranking


def test_result_json_round_trip():
    result = replace(simulate_ranking({"a": 0.8}).seed_results[0], notes=["note"])
    assert Result.from_json(result.to_json()) == result
