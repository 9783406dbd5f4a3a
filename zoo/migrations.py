"""Migrates saved models of earlier formats to the current one.

The conversions import no model code: each states the layout that it reads and the one that it writes.
"""

import io
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

#: The current import path of each model class that formats 1 to 3 stored under another path.
MOVED_CLASSES = {
    "zoo.models.auto:Auto": "zoo.models.ensemble.auto:Auto",
    "zoo.models.forest:RandomForest": "zoo.models.trees.random_forest:RandomForest",
    "zoo.models.gnn:Gnn": "zoo.models.neural.gnn:Gnn",
    "zoo.models.lightgbm:LightGBM": "zoo.models.trees.lightgbm:LightGBM",
    "zoo.models.lightgbm:LightGBMForNumbers": "zoo.models.trees.lightgbm:LightGBMRegression",
    "zoo.models.lstm:Lstm": "zoo.models.neural.lstm:Lstm",
    "zoo.models.quantile_forest:QuantileForest": "zoo.models.trees.quantile_forest:QuantileForest",
    "zoo.models.snap:Snap": "zoo.models.snap.model:Snap",
    "zoo.models.tabm:TabM": "zoo.models.neural.tabm:TabM",
    "zoo.models.times.blend:TimeBlend": "zoo.models.ensemble.auto_survival:AutoSurvival",
    "zoo.models.times.counts:KaplanMeierBaseline": "zoo.models.kaplan_meier:KaplanMeierBaseline",
    "zoo.models.times.counts:MarkovTimes": "zoo.models.kaplan_meier:MarkovSurvival",
    "zoo.models.times.failure_time:FailureTime": "zoo.models.trees.xgboost_survival:XGBoostAFT",
    "zoo.models.times.hazard_network:HazardLstm": "zoo.models.neural.lstm_survival:LstmSurvival",
    "zoo.models.times.hazard_trees:HazardTrees": "zoo.models.trees.lightgbm_survival:LightGBMSurvival",
    "zoo.models.times.survival_forest:SurvivalForest": "zoo.models.trees.survival_forest:SurvivalForest",
    "zoo.models.transformer:Transformer": "zoo.models.neural.transformer:Transformer",
    "zoo.models.xgboost:XGBoost": "zoo.models.trees.xgboost:XGBoost",
}
#: The event whose time each duration task predicts, which formats 1 and 2 did not store.
_TARGET_EVENTS = {
    "remaining-time": "end",
    "next-time": "next_event",
    "NV-PrT": "end",
    "NV-PaT": "end",
    "NV-TNE": "next_event",
    "NV-TNM": "next_message",
}


#: Keys of `question.json` in formats 1 to 3, in the form that `rename_keys` takes.
_METADATA_KEYS = {
    "schema": {
        "trim": "strip_whitespace",
        "spoken": "activity_display_names",
        "clocks": "time_of_day_columns",
        "missing": "missing_markers",
        "placeholders": "placeholder_dates",
        "stages": "lifecycle_values",
        "repeatable": "repeatable_activities",
        "filled": "non_null_fractions",
    },
    "answer": {
        "bounds": "interval_levels",
        "outlasts": "duration_threshold",
        "is_wait": "is_time_to_event",
        "edges": "bin_edges",
        "below": "lower_offsets",
        "above": "upper_offsets",
        "longest_silence": "max_idle_time",
    },
    "training_summary": {
        "named_ends": "explicit_end_activities",
        "until": "end_time",
        "awaits": "target_event",
    },
    "": {"answer": "head", "promise": "reference_score"},
}
#: For each feature block in an `encoder.json` of formats 1 to 3: its class name and the keys of its state.
_FEATURE_BLOCKS: dict[str, tuple[str, dict[str, str]]] = {
    "Attributes": (
        "AttributeFeatures",
        {"categories": "vocabularies", "changing": "dynamic_attributes", "numbers": "numeric_attributes"},
    ),
    "History": (
        "HistoryFeatures",
        {"known": "activities", "holders": "categorical_attributes", "readings": "numeric_attributes"},
    ),
    "Participants": ("ParticipantFeatures", {"tracked": "participants"}),
    "Ocpa": ("OcpaFeatures", {}),
    "Workload": ("WorkloadFeatures", {"tracked": "activities"}),
    "SeqOnly": ("ActivityWindowFeatures", {"known": "activities"}),
    "Capabilities": ("CapabilityFeatures", {"known": "activities", "table": "activities_by_resource"}),
    "WholeLogCapabilities": (
        "WholeLogCapabilityFeatures",
        {"known": "activities", "table": "activities_by_resource"},
    ),
    "Pairs": ("BigramFeatures", {"pairs": "bigrams"}),
    "Runs": ("RunLengthFeatures", {}),
    "Activities": ("ActivityFeatures", {"known": "activities"}),
    "Words": ("TfidfFeatures", {"rarity": "idf_by_attribute"}),
    "Times": ("TimeFeatures", {}),
}


def rename_keys(document: dict[str, Any], renames: dict[str, dict[str, str]]) -> dict[str, Any]:
    """Return a copy of a JSON `document` with renamed keys.

    `renames` maps the dotted path of an object, in old keys, to its new key for each old key. The path of
    the root is the empty string, and the path of a list applies to each of its items.
    """

    def rename_node(node: Any, path: str) -> Any:
        if isinstance(node, list):
            return [rename_node(item, path) for item in node]
        if not isinstance(node, dict) or path not in renames:
            return node
        return {
            renames[path].get(key, key): rename_node(value, f"{path}.{key}".removeprefix("."))
            for key, value in node.items()
        }

    return rename_node(document, "")


def migrate_feature_block(block: dict[str, Any]) -> dict[str, Any]:
    """Return an entry of `encoder.json`, a class name and its state, in the current format."""
    name, keys = _FEATURE_BLOCKS.get(block["block"], (block["block"], {}))
    return {"block": name, "state": rename_keys(block["state"], {"": keys})}


def migrate_metadata(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the content of `question.json` in the current format."""
    if saved["format"] <= 2:
        return rename_keys(_convert_format_2_metadata(saved), _METADATA_KEYS)
    return rename_keys(saved, _METADATA_KEYS) if saved["format"] == 3 else saved


def _convert_format_2_metadata(saved: dict[str, Any]) -> dict[str, Any]:
    """Convert to format 3. Formats 1 and 2 have one calibration record for all types of output head."""
    target, calibration, summary = saved["target"], saved["calibration"], saved["experience"]
    head = {"target": target, "temperature": calibration["temperature"]}
    if target["kind"] == "number":
        head = {
            "name": "number",
            "target": target,
            "is_wait": target["name"].partition(":")[0] in _TARGET_EVENTS,
        } | {key: calibration[key] for key in ("edges", "below", "above")}
    elif suffixes := calibration["suffixes"]:
        candidates = {"suffixes": suffixes["candidates"], "similarities": suffixes["similarities"]}
        head |= {"name": "suffix", "alphabet": suffixes["alphabet"], "candidates": candidates}
    elif target["classes"] == ["no", "yes"]:
        head |= {"name": "outcome", "rule": summary["parameters"], "unit": summary["unit"]}
    else:
        head |= {"name": "class"}
    return {
        "schema": saved["schema"],
        "viewpoint": saved["viewpoint"],
        "answer": head,
        "training_summary": summary | {"awaits": _TARGET_EVENTS.get(target["name"].partition(":")[0], "")},
    }


@contextmanager
def migrate_model_directory(directory: Path, model_class: type) -> Iterator[Path]:
    """Yield a directory in the layout that `model_class.load` reads.

    That is `directory` itself or, if a file needs converting, a temporary copy. `directory` is not modified.
    """
    converted_files: dict[str, bytes] = {}
    for base in model_class.__mro__:
        if base.__module__.startswith("zoo.") and base.__name__ in _FILE_CONVERTERS:
            converted_files |= _FILE_CONVERTERS[base.__name__](directory)
    if not converted_files:
        yield directory
        return
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary)
        for path in directory.iterdir():
            if path.name not in converted_files:
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy / path.name)
        for name, content in converted_files.items():
            (copy / name).write_bytes(content)
        yield copy


def _convert_ensemble(directory: Path) -> dict[str, bytes]:
    """Add `bands` and `floors`, which formats 1 and 2 may lack, and rename format 3's key `reach`."""
    if not (path := directory / "blend.json").exists():
        return {}
    saved = json.loads(path.read_bytes())
    current = {"bands": {}, "floors": {}} | saved
    current["bands"] = {
        target: rename_keys(band, {"": {"reach": "half_width"}}) for target, band in current["bands"].items()
    }
    return {} if current == saved else {path.name: json.dumps(current).encode()}


def _convert_label_compressor(directory: Path) -> dict[str, bytes]:
    """Convert the dense (activity, class) tables of formats 1 and 2 to sparse arrays."""
    path = directory / "slots.safetensors"
    if not path.exists() or "prior" not in (saved := safetensors.numpy.load_file(path)):
        return {}
    weights, slots = saved["prior"], saved["slot"].astype(np.int64)
    totals = np.repeat(1e-12 * weights.sum(axis=1, keepdims=True), max(int(slots.max()) + 1, 2), axis=1)
    np.add.at(totals, (np.arange(len(slots))[:, np.newaxis], slots), weights)
    arrays = {
        "keys": np.flatnonzero(weights),
        "weights": weights[weights != 0],
        "slots": slots[weights != 0],
        "smoothing": np.zeros(weights.shape[1]),
        "default_slots": np.zeros(weights.shape[1], np.int64),
        "totals": totals,
    }
    return {path.name: safetensors.numpy.save(arrays)}


def _convert_skops_forest(directory: Path) -> dict[str, bytes]:
    """Convert the scikit-learn forest of formats 1 and 2, a skops archive, to plain arrays."""
    if not (path := directory / "forest.skops").exists():
        return {}
    with zipfile.ZipFile(path) as archive:

        def read_array(entry: dict[str, Any]) -> np.ndarray:
            return np.load(io.BytesIO(archive.read(entry["file"])))

        forest = json.loads(archive.read("schema.json"))["content"]["content"]
        estimators = [estimator["content"]["content"] for estimator in forest["estimators_"]["content"]]
        states = [estimator["tree_"]["content"]["content"] for estimator in estimators]
        trees, values = ([read_array(state[name]) for state in states] for name in ("nodes", "values"))
        slots = read_array(forest["classes_"]) if "classes_" in forest else np.zeros(1)
    nodes, sizes = np.concatenate(trees), list(map(len, trees))
    roots, is_leaf = np.cumsum([0, *sizes])[:-1], nodes["left_child"] < 0
    children = np.column_stack([nodes["left_child"], nodes["right_child"]]) + np.repeat(roots, sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    arrays = {
        "roots": roots,
        "children": children,
        "columns": nodes["feature"].clip(0),
        "thresholds": nodes["threshold"].copy(),
        "leaves": np.where(is_leaf, np.cumsum(is_leaf) - 1, -1),
        "votes": np.concatenate(values)[is_leaf, 0],
        "slots": slots.astype(np.int64),
    }
    return {"forest.safetensors": safetensors.numpy.save(arrays)}


#: By the name of the zoo class whose `load` reads the files. A converter returns their contents by name.
_FILE_CONVERTERS: dict[str, Callable[[Path], dict[str, bytes]]] = {
    "Auto": _convert_ensemble,
    "RandomForest": _convert_skops_forest,
    "TabularModel": _convert_label_compressor,
}
