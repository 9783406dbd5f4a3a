import json

import numpy as np
import pandas as pd

from zoo.inference.responses import build_response_table

REVERSED_ORDER = np.array([1, 0])
COLUMNS = {
    "case": np.array(["007", "é"], dtype=object),
    "probability": np.array([0.25, 0.5]),
    "suffix": np.fromiter([["A"], ["B"]], object),
    "label": np.array(["a", "bc"]),
}
EXPECTED_TABLE = pd.DataFrame(COLUMNS).iloc[REVERSED_ORDER].reset_index(drop=True)


def test_build_response_table_matches_dataframe_constructor():
    pd.testing.assert_frame_equal(build_response_table(COLUMNS, REVERSED_ORDER), EXPECTED_TABLE)


def test_build_response_table_is_unaffected_by_mutating_previous_result():
    previous_table = build_response_table(COLUMNS, REVERSED_ORDER)
    previous_table.columns.name, previous_table.loc[0, "probability"] = "changed", 1.0
    pd.testing.assert_frame_equal(build_response_table(COLUMNS, REVERSED_ORDER), EXPECTED_TABLE)


def test_build_response_table_serialises_missing_values_as_null():
    columns = {"deadline": np.array(["2024-03-01", "NaT"], "datetime64[s]"), "risk": np.array([0.5, np.nan])}
    assert json.dumps(build_response_table(columns, REVERSED_ORDER).to_dict("records")) == (
        '[{"deadline": null, "risk": null}, {"deadline": "2024-03-01T00:00:00", "risk": 0.5}]'
    )
