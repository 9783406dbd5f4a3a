"""The MLflow pyfunc loader module of every packaged model."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from zoo import limits
from zoo.data.parsing.column_names import deduplicate_names
from zoo.data.parsing.delimited import read_delimited
from zoo.errors import UserError, make_unknown_name_error
from zoo.inference.forecast.request import forecast_request
from zoo.inference.predictor import FORECAST_DEFAULTS, Predictor
from zoo.inference.responses import predict_request


class ServedModel:
    """Adapts a `Predictor` to MLflow's pyfunc interface."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return one row for each sequence of `model_input`. For `params`, see `_dispatch_request`."""
        try:
            return _dispatch_request(self.predictor, _to_dataframe(model_input), **(params or {}))
        except UserError as error:
            # The scoring server returns only this exception as HTTP 400 with its message.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _dispatch_request(
    predictor: Predictor, table: pd.DataFrame, forecast: bool = False, **params: Any
) -> pd.DataFrame:
    """Pass `params` to `forecast_request` if `forecast` is set, and otherwise to `predict_request`."""
    if forecast:
        return forecast_request(predictor, table, **params)
    for name, default in FORECAST_DEFAULTS.items():
        if params.pop(name, default) != default:
            raise UserError(f"The parameter {name!r} applies only to a forecast. Set 'forecast' to true.")
    return predict_request(predictor, table, **params)


def _to_dataframe(model_input: Any) -> pd.DataFrame:
    """Convert a DataFrame, a list of records, one record or a dict of columns to a validated DataFrame."""
    if isinstance(model_input, dict) and not any(map(np.ndim, model_input.values())):
        model_input = [{name: np.asarray(value).item() for name, value in model_input.items()}]
    try:
        table = model_input if isinstance(model_input, pd.DataFrame) else pd.DataFrame(model_input)
    except (ValueError, TypeError) as error:
        raise UserError(f"The request is not a table ({error}). Send one row for each event.") from None
    if len(table.columns) and list(table) == [str(index) for index in range(len(table.columns))]:
        raise UserError(
            "The request's columns are numbered instead of named, as with spark_udf. That is unsupported, "
            "because the model needs all events of a case. In Spark, group by case and use applyInPandas."
        )
    limits.check_limit(len(table), limits.MAX_REQUEST_ROWS, "The request's row count is", "Split it.")
    if table.columns.has_duplicates:
        return table.set_axis(deduplicate_names(list(map(str, table))), axis=1)
    return table


def _parse_csv_input(csv_input: TextIO | str, schema: object = None) -> pd.DataFrame:
    """Parse a CSV request body, or the file path given to `mlflow models predict`, as strings."""
    try:
        text = Path(csv_input).read_text(encoding="utf-8") if isinstance(csv_input, str) else csv_input.read()
        return read_delimited(text.encode(), "The request")
    except (UserError, UnicodeError) as error:
        raise MlflowException.invalid_parameter_value(f"Cannot parse the CSV input: {error}") from None


def _check_parameter_names(split_request: Callable, valid_names: list[str], body: Any) -> tuple[Any, Any]:
    """Split the JSON `body` with MLflow's `split_request`, and refuse a name that MLflow would drop."""
    data, params = split_request(body)
    if isinstance(params, dict) and (names := [name for name in params if name not in valid_names]):
        error = make_unknown_name_error("parameter", names[0][:80], valid_names)
        raise MlflowException.invalid_parameter_value(str(error))
    return data, params


def _load_pyfunc(path: str) -> ServedModel:
    """Load the model in the directory `path`. MLflow calls this function by name."""
    predictor = Predictor.load(Path(path))
    # MLflow's CSV parser converts the id `007` to 7 and `NA` to a missing value, and MLflow drops unknown
    # parameters before it calls the model. Neither is configurable, so a scoring server is patched.
    if scoring_server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        functions, valid_names = vars(scoring_server), list(predictor.metadata.get_request_defaults())
        functions["parse_csv_input"] = _parse_csv_input
        split_request = functions.setdefault("_split_unchecked", functions["_split_data_and_params"])
        functions["_split_data_and_params"] = partial(_check_parameter_names, split_request, valid_names)
    return ServedModel(predictor)
