"""Register fitted models in the MLflow model registry."""

import json
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
from mlflow.entities import LoggedModelOutput, Metric, Run, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from harness.fitting.fits import Fit
from harness.fitting.model_spec import ModelSpec
from harness.packaging.input_columns import build_sample_request, find_ignored_columns, list_required_columns
from harness.packaging.loading import load_packaged_predictor
from harness.packaging.pyfunc import build_input_example, build_model_metadata, save_pyfunc
from harness.problems.problem import Problem
from harness.store import runs
from harness.store.aliases import SELECTED_BY_TAG, search_versions
from harness.store.connection import Store
from harness.store.descriptions import replace_generated_section
from harness.store.transitions import WARNING_TAG
from harness.store.trial_params import build_model_params
from zoo.errors import format_list
from zoo.inference.heads.base import ContractError
from zoo.inference.predictor import Predictor, ReferenceScore
from zoo.inference.responses import predict_request

#: Run tags for the model card: the model's target, input columns, output columns and sample request body.
TARGET_TAG, INPUTS_TAG, OUTPUTS_TAG, REQUEST_TAG = "predicts", "takes", "answers", "sample_request"
_MAX_TAG_LENGTH = 1500
_MAX_LISTED_COLUMNS = 20


def register_model(
    store: Store,
    run_id: str,
    problem: Problem,
    fit: Fit,
    spec: ModelSpec,
    scores: Mapping[str, float],
    reference_score: ReferenceScore | None = None,
    selected_by: str | None = None,
) -> str:
    """Package `fit`, log it under `run_id`, register it as `<dataset>-<task>`, and return the version
    number.

    Args:
        scores: The metrics to attach to the logged model.
        reference_score: For a refit, the benchmark score that is stored with it and logged instead of
            `scores`.
        selected_by: For a refit, the key of the result that selected it.

    Raises:
        ContractError: The packaged model fails to load, or to predict its input example.
    """
    client, name = store.client, problem.benchmark_key.registered_name
    params = build_model_params(fit.study, prefix="")
    logged_model = client.create_logged_model(store.experiment_id, spec.family, run_id, params=params)
    model_id = logged_model.model_id
    mlflow_model = MlflowModel(logged_model.artifact_location, run_id, model_uuid=model_id, model_id=model_id)
    metadata = replace(build_model_metadata(problem, fit), reference_score=reference_score)
    with tempfile.TemporaryDirectory() as directory:
        path, example = Path(directory, "model"), build_input_example(problem)
        save_pyfunc(path, fit.model_directory, metadata, spec.model_class, example, mlflow_model)
        try:
            predict_request(predictor := load_packaged_predictor(path), example)
            card_tags = _build_model_card_tags(problem, predictor, example)
        except Exception as error:
            client.finalize_logged_model(model_id, "FAILED")
            raise ContractError(f"its saved model fails to predict: {error!r}") from error
        client.log_model_artifacts(model_id, str(path))
    client.finalize_logged_model(model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
    if reference_score:
        # A refit is trained on all rows, so it has no test scores.
        scores = {f"stated_{reference_score.metric}": reference_score.score}
        runs.log_dataset(store, run_id, problem.benchmark_key, "all rows")
    timestamp_ms = int(time.time() * 1000)
    metrics = [Metric(key, value, timestamp_ms, 0, model_id) for key, value in scores.items()]
    client.log_batch(run_id, metrics, tags=card_tags)

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = {"model": spec.name, "protocol": problem.protocol.name, "data": problem.benchmark_key.fingerprint}
    tags["metric"] = problem.benchmark_key.metric
    tags |= {SELECTED_BY_TAG: selected_by} if selected_by else {}
    source = f"models:/{model_id}"
    version = client.create_model_version(name, source, run_id, tags, model_id=model_id).version
    client.set_tag(run_id, "model_version", version)
    # The UI finds a logged model's versions by this tag, which MLflow sets only if the store is a server.
    versions_json = json.dumps([{"name": name, "version": version}])
    client.set_logged_model_tags(model_id, {MLFLOW_MODEL_VERSIONS: versions_json})
    return str(version)


def _build_model_card_tags(problem: Problem, predictor: Predictor, example: pd.DataFrame) -> list[RunTag]:
    metadata = predictor.metadata
    outputs = f"the columns {_format_columns(metadata.get_output_columns())}"
    if unit := metadata.head.target.unit:
        outputs += f"; times are in {unit}"
    if problem.task.is_workload:
        outputs += "; for the weekly counts, send a whole export with the parameter forecast"
    texts = {
        TARGET_TAG: problem.describe_target(),
        INPUTS_TAG: _describe_inputs(problem, predictor, example),
        OUTPUTS_TAG: outputs,
        REQUEST_TAG: build_sample_request(predictor, example, _MAX_TAG_LENGTH),
    }
    return [RunTag(name, text[:_MAX_TAG_LENGTH]) for name, text in texts.items()]


def _describe_inputs(problem: Problem, predictor: Predictor, example: pd.DataFrame) -> str:
    """Name the required columns, and the other columns of `example` that the model reads."""
    schema, id_column = predictor.metadata.schema, predictor.metadata.id_column
    required_columns = [name for name in example if name in (*list_required_columns(schema), id_column)]
    excluded_columns = {*required_columns, *problem.label.hidden, *find_ignored_columns(predictor, example)}
    text = f"the columns {_format_columns(required_columns)}"
    if schema.layout:
        text = f"the layout {schema.layout.name!r} and {text}"
    if optional_columns := [name for name in example if name not in excluded_columns]:
        return f"{text}; it also reads {_format_columns(optional_columns)}"
    return f"{text}; it reads no other column"


def _format_columns(names: Iterable[str]) -> str:
    return format_list(map(repr, names), _MAX_LISTED_COLUMNS)


def get_versions_by_run(store: Store, model_runs: list[Run]) -> dict[str, ModelVersion]:
    """Map each run id to the version that the run registered, ignoring copies that users registered."""
    numbers = {run.info.run_id: run.data.tags.get("model_version") for run in model_runs}
    versions = search_versions(store, filter(numbers.get, numbers))
    versions.sort(key=lambda version: -version.creation_timestamp)
    return {
        version.run_id: version for version in versions if str(version.version) == numbers[version.run_id]
    }


def update_version_description(store: Store, version: ModelVersion, card: str, warning: str) -> None:
    """Write the model `card` and the `warning` tag to `version`, if they changed."""
    if (description := replace_generated_section(version.description, card)) != version.description:
        store.client.update_model_version(version.name, version.version, description)
    # Deleting a tag needs MANAGE permission, so an obsolete warning is set to the empty string.
    if warning != version.tags.get(WARNING_TAG, ""):
        store.client.set_model_version_tag(version.name, version.version, WARNING_TAG, warning)
