import shutil
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import pytest

from zoo.features.encoder import ENCODINGS
from zoo.migrations import MOVED_CLASSES, migrate_feature_block, migrate_model_directory
from zoo.model import Model
from zoo.models.baseline import Baseline
from zoo.storage import load_model

# The model classes of releases 0.1.0 to 0.3.0, relative to `zoo.models`.
RELEASED_CLASSES = """
    auto:Auto baseline:Baseline forest:RandomForest gnn:Gnn lightgbm:LightGBM lightgbm:LightGBMForNumbers
    lstm:Lstm markov:Markov quantile_forest:QuantileForest snap:Snap tabm:TabM transformer:Transformer
    xgboost:XGBoost times.blend:TimeBlend times.counts:KaplanMeierBaseline times.counts:MarkovTimes
    times.failure_time:FailureTime times.hazard_network:HazardLstm times.hazard_trees:HazardTrees
    times.survival_forest:SurvivalForest
"""
# The feature blocks that those releases name in `encoder.json`, with the keys of their state.
RELEASED_BLOCKS = {
    "Activities": ["known"],
    "Times": [],
    "Attributes": ["categories", "changing", "numbers"],
    "Words": ["rarity"],
    "Participants": ["tracked", "activities"],
    "Workload": ["tracked"],
    "History": ["known", "holders", "readings"],
    "Ocpa": ["activities"],
    "SeqOnly": ["known"],
    "Capabilities": ["known", "table"],
    "WholeLogCapabilities": ["known", "table"],
    "Pairs": ["pairs"],
    "Runs": [],
}


@pytest.mark.parametrize("path", [f"zoo.models.{name}" for name in RELEASED_CLASSES.split()])
def test_moved_classes_resolves_released_class_path(path):
    assert issubclass(resolve_name(MOVED_CLASSES.get(path, path)), Model)


@pytest.mark.parametrize("name", RELEASED_BLOCKS)
def test_migrate_feature_block_gives_current_fields(name):
    classes = {block.__name__: block for encoding in ENCODINGS.values() for block in encoding.blocks}
    block = migrate_feature_block({"block": name, "state": dict.fromkeys(RELEASED_BLOCKS[name])})
    assert list(block["state"]) == [field.name for field in fields(classes[block["block"]])]


def test_load_model_leaves_format_1_directory_unchanged(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released" / "format1.zip", tmp_path)
    directory = tmp_path / "random-forest-next-activity"
    before = {path: path.read_bytes() for path in directory.iterdir()}
    load_model(directory)
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


def test_migrate_model_directory_ignores_same_file_name_of_other_class(tmp_path):
    (tmp_path / "forest.skops").write_text("another model's file")
    with migrate_model_directory(tmp_path, Baseline) as directory:
        assert directory == tmp_path
