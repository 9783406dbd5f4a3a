"""Package a fitted model as an MLflow pyfunc that runs without the harness or the checkout."""

import shutil
import sys
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

import zoo
from harness.fitting.fits import Fit
from harness.fitting.sources import find_plugin_paths
from harness.logs.layouts.conversion import MAX_EXAMPLE_EVENTS
from harness.packaging import model_loader
from harness.problems.problem import Problem
from zoo.data.parsing.cells import to_timestamps
from zoo.errors import UserError
from zoo.inference.column_profiles import build_column_profiles
from zoo.inference.deadlines.pauses import StatusHistory
from zoo.inference.predictor import ModelMetadata
from zoo.model import Model
from zoo.storage import read_json

_BASE_REQUIREMENTS = ("holidays", "mlflow", "numpy", "pandas", "pyarrow", "pydantic", "safetensors")
_PARAMETER_TYPES = {bool: "boolean", str: "string", int: "long", float: "double"}


def build_model_metadata(problem: Problem, fit: Fit) -> ModelMetadata:
    """Collect the schema, viewpoint, output head and summaries of the training data, for a saved model."""
    task, is_visible = problem.task, problem.splits[0].visible
    events, head = problem.events.take(is_visible), fit.heads[task.name]
    metadata = ModelMetadata(problem.log.schema, task.viewpoint, head, problem.training_summary)
    metadata = replace(metadata, column_profiles=build_column_profiles(events))
    if not metadata.supports_deadline:
        return metadata
    remaining_times = np.where(problem.label.defined, np.asarray(problem.label.values), np.nan)[is_visible]
    return replace(metadata, status_history=StatusHistory.from_events(events, remaining_times))


def save_pyfunc(
    path: Path,
    fit_directory: Path,
    metadata: ModelMetadata,
    model_class: type[Model],
    example: pd.DataFrame,
    mlflow_model: MlflowModel | None = None,
) -> None:
    """Write an MLflow pyfunc model to `path`, with its code, signature and pinned requirements.

    Args:
        fit_directory: The directory that `save_model` wrote.
        example: The input example.
        mlflow_model: The MLmodel configuration to extend, by default an empty one.
    """
    mlflow_model = mlflow_model or MlflowModel()
    if "lightgbm" in model_class.requirements:
        # LightGBM needs the system's libgomp. MLflow's Dockerfile installs it if it sees this flavor.
        mlflow_model.add_flavor("lightgbm", lgb_version=version("lightgbm"))
    with tempfile.TemporaryDirectory() as staging_directory:
        data_path = _copy_without_permissions(fit_directory, Path(staging_directory, "predictor"))
        metadata.save(data_path)
        mlflow.pyfunc.save_model(
            str(path),
            loader_module=model_loader.LOADER_MODULE_NAME,
            data_path=str(data_path),
            code_paths=_stage_code(model_class, Path(staging_directory)),
            mlflow_model=mlflow_model,
            signature=build_signature(metadata),
            input_example=example,
            pip_requirements=list(map(_pin_requirement, (*_BASE_REQUIREMENTS, *model_class.requirements))),
            # MLflow copies uv.lock and pyproject.toml from this path, by default the working directory.
            uv_project_path=staging_directory,
        )


def build_signature(metadata: ModelMetadata) -> ModelSignature:
    """Build the MLflow signature, with outputs and request parameters but no input schema.

    MLflow's input validation is case-sensitive, and rejects UTC offsets, integer ids and empty columns. The
    model's own schema validates requests instead, and the input example documents the columns.
    """
    types = {
        str: DataType.string,
        float: DataType.double,
        bool: DataType.boolean,
        list: Array(DataType.string),
    }
    required_columns, optional_columns = metadata.get_output_columns(), metadata.get_optional_columns()
    outputs = [ColSpec(types[dtype], name) for name, dtype in required_columns.items()]
    outputs += [ColSpec(types[dtype], name, required=False) for name, dtype in optional_columns.items()]
    parameters = [
        ParamSpec(name, _PARAMETER_TYPES[type(default)], default)
        for name, default in metadata.get_request_defaults().items()
    ]
    return ModelSignature(None, Schema(outputs), ParamSchema(parameters))


def _pin_requirement(distribution: str) -> str:
    # A local label such as +cpu names a build that PyPI does not have.
    return f"{distribution}=={version(distribution).partition('+')[0]}"


def _stage_code(model_class: type[Model], staging_directory: Path) -> list[str]:
    """Copy the loader module and the bundle (`zoo` and plugin code) to `staging_directory`; return their
    paths.
    """
    imported_class = getattr(sys.modules.get(model_class.__module__), model_class.__name__, model_class)
    if model_class.__module__ not in sys.modules or imported_class is not model_class:
        raise UserError(
            f"{model_class.__name__} was loaded from a saved model's bundled code, not from an installed "
            "package, so it cannot be saved again. Copy that model's directory instead."
        )
    bundle = staging_directory / model_loader.BUNDLE_DIRECTORY_NAME
    for source in [Path(zoo.__file__).parent, *find_plugin_paths(model_class)]:
        _copy_without_permissions(source, bundle / source.name)
    loader_path = staging_directory / f"{model_loader.LOADER_MODULE_NAME}.py"
    shutil.copyfile(model_loader.__file__, loader_path)
    return [str(loader_path), str(bundle)]


def _copy_without_permissions(source: Path, target: Path) -> Path:
    """Copy a file or directory tree to `target`, with the permissions of the current umask.

    Some libraries write owner-only files, which another account could not serve.
    """
    if source.is_dir():
        target.mkdir(parents=True)
        for child in source.iterdir():
            if child.name != "__pycache__":
                _copy_without_permissions(child, target / child.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return target


def build_input_example(problem: Problem) -> pd.DataFrame:
    """Return up to `MAX_EXAMPLE_EVENTS` first events of the first sequence, as JSON-compatible values."""
    log, events = problem.log, problem.events
    if log.diagnostics.example_rows:
        example = pd.DataFrame(log.diagnostics.example_rows, dtype=object)
        return example[[name for name in log.schema.input_columns if name in example]]
    rows = pd.unique(events.source_row[: min(events.lengths[0], MAX_EXAMPLE_EVENTS)])
    example = log.table.iloc[rows][log.schema.columns].reset_index(drop=True)
    for name in example.select_dtypes(["datetime", "datetimetz"]):
        suffix = "" if example[name].dt.tz is None else "Z"
        iso_strings = pd.Series(np.datetime_as_string(to_timestamps(example[name]), unit="ms")) + suffix
        example[name] = iso_strings.where(example[name].notna())
    return example.astype(object).where(example.notna(), None)


def load_input_example(model_directory: Path) -> pd.DataFrame:
    """Read the input example of the packaged model in `model_directory`."""
    example = read_json(model_directory / "input_example.json")
    return pd.DataFrame(example["data"], columns=example["columns"], dtype=object)
