"""A packaged model in a container, on a full disk, and with other versions of its code."""

import os
import shutil
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.models.flavor_backend_registry import get_flavor_backend
from safetensors.numpy import save_file

from harness import api
from harness.packaging.pyfunc import save_pyfunc
from tests.disks import fill_disk, mount_small_disk
from tests.support import run_command, simulate_order_table, truncate_log
from zoo import registry
from zoo.errors import UserError
from zoo.inference.predictor import Predictor
from zoo.storage import load_model, read_json, save_model, write_json

EVENTS = simulate_order_table(5, seed=1).groupby("case", observed=True).head(2)
LEGACY_SERVING_SOURCE = """
class Old:
    def predict(self, events):
        return "old"

def _load_pyfunc(path):
    return Old()
"""
PLUGIN_SOURCE = """
from zoo.models.baseline import Baseline

class Mine(Baseline):
    version = {version}

    def predict(self, events, rows, target):
        output = 0 * super().predict(events, rows, target)
        output[:, self.version] = 1
        return output
"""


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return api.fit(simulate_order_table(60), model="lightgbm:rounds=3").save(
        tmp_path_factory.mktemp("lightgbm") / "model"
    )


@pytest.fixture(autouse=True)
def _restore_sys_path(monkeypatch):
    """Restore `sys.path` after each test, because loading a pyfunc modifies it."""
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_dockerfile_installs_libgomp_only_for_lightgbm(model_directory, tmp_path):
    def generate_dockerfile(model, name):
        get_flavor_backend(str(model), env_manager="local").generate_dockerfile(str(model), tmp_path / name)
        return (tmp_path / name / "Dockerfile").read_text()

    assert "apt-get install -y --no-install-recommends libgomp1" in generate_dockerfile(
        model_directory, "with"
    )
    baseline = api.fit(simulate_order_table(60), model="baseline").save(tmp_path / "baseline")
    assert "libgomp" not in generate_dockerfile(baseline, "without")


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o077, 0o600)])
def test_save_pyfunc_applies_umask(umask, mode, model_directory, tmp_path):
    weights_directory = shutil.copytree(model_directory / "data/predictor", tmp_path / "weights")
    save_file({}, weights_directory / "by-the-library.safetensors")
    predictor = Predictor.load(weights_directory)
    previous_umask = os.umask(umask)
    try:
        save_pyfunc(
            tmp_path / "model",
            weights_directory,
            predictor.metadata,
            type(predictor.model),
            EVENTS.astype(str),
        )
    finally:
        os.umask(previous_umask)
    files = [path for path in (tmp_path / "model").rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o777 for path in files} == {mode}


def test_save_model_on_full_disk_raises_os_error(model_directory, tmp_path):
    model = load_model(model_directory / "data/predictor")
    with (
        mount_small_disk(tmp_path / "disk", 1) as disk,
        fill_disk(disk, 20),
        pytest.raises(OSError, match="No space"),
    ):
        save_model(model, disk / "model")


def test_load_pyfunc_isolates_modified_bundle(model_directory, tmp_path):
    modified_directory = shutil.copytree(model_directory, tmp_path / "other")
    with (modified_directory / "code/bundle/zoo/serving.py").open("a") as source:
        source.write("\nServedModel.release = 'other'\n")
    imported_modules = {name: module for name, module in sys.modules.items() if name.startswith("zoo")}
    modified_model, original_model = (
        mlflow.pyfunc.load_model(directory) for directory in (modified_directory, model_directory)
    )
    assert modified_model._model_impl.release == "other"
    assert not hasattr(original_model._model_impl, "release")
    assert imported_modules.items() <= sys.modules.items()
    pd.testing.assert_frame_equal(modified_model.predict(EVENTS), original_model.predict(EVENTS))


def test_load_pyfunc_modified_bundle_forecasts_with_its_own_code(tmp_path):
    orders = truncate_log(simulate_order_table(150))[0]
    directory = api.fit(orders, task="remaining-time", model="baseline").save(tmp_path / "model")
    with (directory / "code/bundle/zoo/inference/forecast/groups.py").open("a") as source:
        source.write("\ndef forecast_groups(*arguments):\n    raise LookupError('bundled code')\n")
    with pytest.raises(LookupError, match="bundled code"):
        mlflow.pyfunc.load_model(directory).predict(orders, {"forecast": True, "by": "channel"})


def test_load_pyfunc_without_installed_zoo_uses_bundle(model_directory, tmp_path):
    model = shutil.copytree(model_directory, tmp_path / "model")
    (model / "code/bundle/zoo/serving.py").write_text(LEGACY_SERVING_SOURCE)
    # Call the loader as MLflow does. The -S flag hides all installed packages.
    script = (
        "import sys; sys.path.insert(0, 'model/code'); import ppm_zoo_loader;"
        "print(ppm_zoo_loader._load_pyfunc('model/data/predictor').predict(None))"
    )
    assert run_command(sys.executable, "-S", "-c", script, cwd=tmp_path).stdout == "old\n"


def test_load_legacy_model_does_not_shadow_installed_zoo(model_directory, tmp_path):
    # Use the layout of 0.2.0, with code that cannot load the current format.
    legacy_directory = shutil.copytree(model_directory, tmp_path / "old")
    (legacy_directory / "code/bundle/zoo").rename(legacy_directory / "code/zoo")
    (legacy_directory / "code/zoo/serving.py").write_text(LEGACY_SERVING_SOURCE)
    (legacy_directory / "MLmodel").write_text(
        (legacy_directory / "MLmodel").read_text().replace("ppm_zoo_loader", "zoo.serving")
    )
    script = f"""
import mlflow
old, new = mlflow.pyfunc.load_model("old"), mlflow.pyfunc.load_model({str(model_directory)!r})
print(len(new.predict(new.input_example)))
import harness, zoo.serving
print(hasattr(zoo.serving, "ServedModel"), old.predict(new.input_example))
"""
    process = run_command(sys.executable, "-c", script, cwd=tmp_path)
    assert process.stdout.split() == ["1", "True", "old"], process.stderr


def test_load_with_newer_class_version_requests_upgrade(model_directory, tmp_path):
    config_path = shutil.copytree(model_directory, tmp_path / "later") / "data/predictor/model.json"
    write_json(config_path, read_json(config_path) | {"version": 99})
    with pytest.raises(
        UserError, match=r"saved by version 99 of zoo\.models\.trees\.lightgbm:LightGBM.*Upgrade"
    ):
        api.load(tmp_path / "later")


@pytest.fixture
def outdated_plugin_model(tmp_path, monkeypatch):
    """A model fitted with version 1 of a plugin, and its saved directory. Version 2 is then installed."""

    def install_plugin(version):
        sys.modules.pop("my_model", None)
        Path(tmp_path, "my_model.py").write_text(PLUGIN_SOURCE.format(version=version))

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(registry.BUILT_IN, "mine", ("my_model:Mine", ""))
    install_plugin(1)
    fitted_model = api.fit(simulate_order_table(60), model="mine")
    directory = fitted_model.save(tmp_path / "saved")
    install_plugin(2)
    yield fitted_model, directory
    sys.modules.pop("my_model", None)


def test_load_with_changed_plugin_uses_bundled_code(outdated_plugin_model):
    fitted_model, directory = outdated_plugin_model
    pd.testing.assert_frame_equal(api.load(directory).predict(EVENTS), fitted_model.predict(EVENTS))


def test_save_rejects_model_loaded_from_bundled_code(outdated_plugin_model, tmp_path):
    _, directory = outdated_plugin_model
    with pytest.raises(UserError, match="Copy that model's directory"):
        api.load(directory).save(tmp_path / "again")


def test_predictor_load_with_changed_plugin_names_versions(outdated_plugin_model):
    _, directory = outdated_plugin_model
    with pytest.raises(UserError, match=r"version 1 of my_model:Mine, and this is version 2.*fit it again"):
        Predictor.load(directory / "data/predictor")
