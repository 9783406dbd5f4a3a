import pandas as pd
import pytest

from harness.scoring.active_results import select_newest_data


@pytest.mark.parametrize(("match_fields", "expected"), [((), [0, 2, 3]), (("task_version",), [0, 3])])
def test_select_newest_data_per_dataset(match_fields, expected):
    versions = [("a", "new", 2), ("a", "old", 2), ("a", "new", 1), ("b", "old", 1)]
    frame = pd.DataFrame(versions, columns=["dataset", "fingerprint", "task_version"])
    benchmarks = frame.assign(task="suffix", protocol="cv5").to_dict("records")
    assert select_newest_data(range(4), benchmarks.__getitem__, match_fields) == expected
