"""Models and results that a release stored open in every later release."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from harness.scoring.results import Result
from zoo.errors import UserError
from zoo.inference.predictor import ModelMetadata, Predictor
from zoo.inference.responses import predict_request
from zoo.models.ensemble.auto import Auto
from zoo.registry import BUILT_IN
from zoo.storage import FORMAT_VERSION, read_json, to_json, write_json

FIRST_FORMAT_BY_FAMILY = {
    "tabm": 3,
    "tax-lstm": 4,
    "camargo-lstm": 4,
    "process-transformer": 4,
    "dalstm": 4,
    "hetero-gnn": 4,
}


class AutoSubclass(Auto):
    """A user's subclass, which inherits the version of the built-in class."""


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def archive_directory(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format{request.param}.zip"), tmp_path)
    return tmp_path


def list_model_directories(archive_directory):
    return [path for path in archive_directory.iterdir() if path.is_dir()]


def count_leaf_values(node):
    """Count the scalars of a JSON document, whatever their keys."""
    if isinstance(node, dict | list | tuple):
        return sum(map(count_leaf_values, node.values() if isinstance(node, dict) else node), Counter())
    return Counter([json.dumps(float(node) if type(node) is int else node)])


def test_archive_has_every_model_family(archive_directory):
    version = read_json(archive_directory / "result.json")["format"]
    families = [family for family in BUILT_IN if FIRST_FORMAT_BY_FAMILY.get(family, 1) <= version]
    names = {directory.name for directory in list_model_directories(archive_directory)}
    assert {f"{family}-next-activity" for family in families} <= names


def test_predictor_load_reproduces_stored_predictions(archive_directory):
    request = pd.read_csv(archive_directory / "request.csv")
    for directory in list_model_directories(archive_directory):
        actual = predict_request(Predictor.load(directory), request)
        expected = pd.DataFrame(read_json(directory / "answers.json"))
        # Releases up to 0.3.0 did not report the model's age.
        for table in (actual, expected):
            if "warning" in table:
                table["warning"] = table["warning"].str.replace(r" ?The model is old: .*", "", regex=True)
        date_columns = [name for name in expected if name.startswith(("expected_", "earliest_", "latest_"))]
        # Rounding decides the order of equally improbable classes, so `prediction_2` and so on are skipped.
        columns = [name for name in expected if name not in date_columns and "prediction_" not in name]
        pd.testing.assert_frame_equal(
            actual[columns], expected[columns], atol=1e-4, rtol=1e-4, obj=directory.name
        )
        for name in date_columns:
            difference = pd.to_datetime(actual[name]) - pd.to_datetime(expected[name])
            assert difference.abs().max() < pd.Timedelta("10min")


def test_predictor_load_restores_subclass_of_built_in_model(archive_directory):
    directory = archive_directory / "auto-next-activity"
    header = read_json(directory / "model.json")
    write_json(directory / "model.json", header | {"class": f"{__name__}:AutoSubclass"})
    predictor = Predictor.load(directory)
    response = predict_request(predictor, pd.read_csv(archive_directory / "request.csv"))
    assert type(predictor.model) is AutoSubclass
    assert response["prediction"].tolist() == read_json(directory / "answers.json")["prediction"]


def test_metadata_load_keeps_every_schema_value(archive_directory):
    for directory in list_model_directories(archive_directory):
        stored_schema = read_json(directory / "question.json")["schema"]
        loaded_schema = to_json(ModelMetadata.load(directory).schema)
        assert count_leaf_values(stored_schema) <= count_leaf_values(loaded_schema)


def test_result_from_json_keeps_every_value(archive_directory):
    stored = read_json(archive_directory / "result.json")
    loaded = Result.from_json(stored).to_json()
    # These hold the format version, and display text that format 4 replaces by enums.
    del stored["format"]
    stored.pop("unranked", None)
    for rule in stored.get("rules", []):
        del rule["words"]
    assert count_leaf_values(stored) <= count_leaf_values(loaded)


def test_result_from_json_rejects_later_format(archive_directory):
    with pytest.raises(UserError, match="Upgrade"):
        Result.from_json(read_json(archive_directory / "result.json") | {"format": FORMAT_VERSION + 1})
