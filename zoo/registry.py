"""The registry of model names. A model's module and libraries are imported only when the model is used."""

import re
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from zoo.errors import UserError, make_unknown_name_error
from zoo.plugins import describe_origin, find_entry_points

if TYPE_CHECKING:
    from zoo.model import Model

#: The import path and summary of each built-in model.
BUILT_IN = {
    "baseline": ("zoo.models.baseline:Baseline", "the most frequent class, or the median"),
    "markov": ("zoo.models.markov:Markov", "activity n-gram counts with back-off"),
    "random-forest": ("zoo.models.trees.random_forest:RandomForest", "scikit-learn's random forest"),
    "xgboost": ("zoo.models.trees.xgboost:XGBoost", "gradient-boosted trees, on a GPU if there is one"),
    "lightgbm": ("zoo.models.trees.lightgbm:LightGBM", "gradient-boosted trees"),
    "lstm": ("zoo.models.neural.lstm:Lstm", "a multi-task recurrent network"),
    "transformer": ("zoo.models.neural.transformer:Transformer", "a multi-task causal transformer"),
    "tabm": ("zoo.models.neural.tabm:TabM", "a weight-sharing ensemble of MLPs on tabular features"),
    "snap": ("zoo.models.snap.model:Snap", "a language model fine-tuned on a story of each prefix"),
    "gnn": ("zoo.models.neural.gnn:Gnn", "a multi-task graph network over each event's ancestors"),
    "hetero-gnn": ("zoo.models.neural.hetero_gnn:HeteroGnn", "a graph network over events and all objects"),
    "tax-lstm": ("zoo.models.published.tax:TaxLstm", "published baseline: Tax et al., 2017"),
    "camargo-lstm": ("zoo.models.published.camargo:CamargoLstm", "published baseline: Camargo et al., 2019"),
    "process-transformer": (
        "zoo.models.published.process_transformer:ProcessTransformer",
        "published baseline: Bukhsh et al., 2021",
    ),
    "dalstm": ("zoo.models.published.dalstm:DaLstm", "published baseline: Navarin et al., 2017"),
    "auto": ("zoo.models.ensemble.auto:Auto", "an ensemble of trees, a network and n-grams (recommended)"),
}
#: The built-in count-level models, which support only the task `workload`.
COUNT_MODELS = {
    "naive": ("zoo.models.counts.naive:Naive", "for workload: the recent mean, and a constant backlog"),
    "monte-carlo": ("zoo.models.counts.monte_carlo:ThroughputMonteCarlo", "for workload: resampled weeks"),
    "auto-ets": ("zoo.models.counts.statsforecast:AutoEts", "for workload: statsforecast's AutoETS"),
    "auto-theta": ("zoo.models.counts.statsforecast:AutoTheta", "for workload: statsforecast's AutoTheta"),
}

#: The import paths of the classes that `register_model_class` added in this process, by name.
_REGISTERED_CLASSES: dict[str, str] = {}
# A model's name is also an alias in MLflow's registry, which reserves these and allows only ASCII.
_INVALID_NAME_PATTERN = re.compile(r"(?i:latest|v\d+|champion|challenger|previous)|.*\W.*", re.ASCII)


def list_registered_models() -> dict[str, tuple[str, str]]:
    """Return the import path and summary of each model by name. Built-in models override plug-ins."""
    built_in = BUILT_IN | COUNT_MODELS
    plugins = {name: entry for name, entry in find_entry_points("models").items() if name not in built_in}
    return built_in | {name: (entry.value, describe_origin(entry)) for name, entry in plugins.items()}


def register_model_class(model_class: type[Model]) -> str:
    """Return the name of `model_class`. A class without one is registered under its class name.

    That registration lasts for this process, and replaces an earlier one of the same name.
    """
    name, path = model_class.__name__, f"{model_class.__module__}:{model_class.__qualname__}"
    installed_paths = {key: entry[0] for key, entry in list_registered_models().items()}
    if path in installed_paths.values():
        return next(key for key in installed_paths if installed_paths[key] == path)
    if name in installed_paths or _INVALID_NAME_PATTERN.fullmatch(name):
        raise UserError(f"The model name {name!r} is taken, reserved or not ASCII. Rename the class.")
    _REGISTERED_CLASSES[name] = path
    return name


def import_model_class(name: str) -> type[Model]:
    """Import the class of the model `name`. Raise a `UserError` if it is unknown or the import fails."""
    if name in _REGISTERED_CLASSES:
        return resolve_name(_REGISTERED_CLASSES[name])
    models = BUILT_IN if name in BUILT_IN else list_registered_models()
    if name not in models:
        raise make_unknown_name_error("model", name, models)
    try:
        return resolve_name(models[name][0])
    except ImportError as error:
        raise UserError(f"Model {name!r} cannot be imported: {error}. Install its dependencies.") from error
