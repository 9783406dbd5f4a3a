"""The scoring server parses a request body by the same rules as a log file."""

import contextlib
import json

import mlflow
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server

from harness import api
from tests.support import simulate_order_table

REQUEST = pd.DataFrame(
    [
        ("007", "Receive order", "2025-02-03 09:00", ""),
        ("007", "Check credit", "2025-02-03 10:00", "420"),
        ("07", "Receive order", "2025-02-03 09:00", ""),
    ],
    columns=["case", "activity", "timestamp", "credit_score"],
)
REQUEST_CSV = REQUEST.to_csv(index=False)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory, empty_store):
    with contextlib.chdir(workdir := tmp_path_factory.mktemp("requests")):
        (workdir / "mlflow.db").write_bytes(empty_store)
        (uri,) = api.benchmark(simulate_order_table(300), task="next-activity", model="lightgbm").champions
        return mlflow.artifacts.download_artifacts(uri, dst_path=str(workdir / "model"))


@pytest.fixture(scope="module")
def post_body(model_directory):
    """A function that passes a request body to the scoring server's handler, in this process."""
    model = mlflow.pyfunc.load_model(model_directory)

    def invoke_model(body, content_type="text/csv"):
        return json.loads(scoring_server.invocations(body, content_type, model, None).response)["predictions"]

    return invoke_model


def test_invocations_preserves_leading_zeros_in_csv_ids(post_body):
    predictions = [(row["case"], row["prediction"]) for row in post_body(REQUEST_CSV)]
    assert predictions == [("007", "Reject order"), ("07", "Check credit")]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(
            REQUEST_CSV.replace("credit_score", "Credit Score").replace("case", "CASE"), id="header-case"
        ),
        pytest.param(REQUEST_CSV.replace(",", ";"), id="semicolons"),
        pytest.param("\ufeff" + REQUEST_CSV.replace(",", ", ") + ",,,\n", id="bom-padding-blank-row"),
        pytest.param(REQUEST_CSV.replace(",\n", ",NULL\n"), id="null-markers"),
    ],
)
def test_invocations_accepts_csv_variants(post_body, body):
    assert post_body(body) == post_body(REQUEST_CSV)


def test_invocations_skips_duplicate_row_with_warning(post_body):
    row, expected = post_body(REQUEST_CSV + REQUEST_CSV.splitlines()[2])[0], post_body(REQUEST_CSV)[0]
    assert "Left out data row 4: it repeats" in row["warning"]
    assert row | {"warning": ""} == expected | {"warning": ""}


@pytest.mark.parametrize(
    ("key", "orient"), [("dataframe_records", "records"), ("instances", "records"), ("inputs", "list")]
)
def test_invocations_json_formats_match_csv(post_body, key, orient):
    assert post_body(json.dumps({key: REQUEST.to_dict(orient)}), "application/json") == post_body(REQUEST_CSV)


def test_mlflow_models_predict_preserves_leading_zeros_in_ids(model_directory, post_body, tmp_path):
    (tmp_path / "in.csv").write_text(REQUEST_CSV)
    scoring_server._predict(model_directory, str(tmp_path / "in.csv"), str(tmp_path / "out.json"), "csv")
    assert json.loads((tmp_path / "out.json").read_text())["predictions"] == post_body(REQUEST_CSV)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"dataframe_records": [REQUEST.iloc[0].to_dict() | {"credit_score": [1]}]}, "lists or records"),
        (
            {"dataframe_records": REQUEST.replace("07", "NULL").to_dict("records")},
            "such as NULL in data row 3",
        ),
        ({"inputs": [[1, 2], [3, 4]]}, "lack the column"),
        ({"inputs": "text"}, "not a table"),
    ],
)
def test_invocations_rejects_invalid_body(post_body, body, message):
    with pytest.raises(MlflowException, match=message) as error:
        post_body(json.dumps(body), "application/json")
    assert error.value.error_code == "INVALID_PARAMETER_VALUE"
