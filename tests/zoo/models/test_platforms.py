"""Behaviour on GPUs, macOS and Windows, with mocks for the hardware and the operating system."""

import ctypes
import sys
from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest
import torch
import xgboost

from tests.support import build_problem, build_training_data, simulate_order_table
from zoo import devices
from zoo.errors import UserError
from zoo.model import Kind, Runtime
from zoo.models.neural import transformer
from zoo.models.trees import openmp
from zoo.registry import import_model_class
from zoo.storage import load_model, save_model

GPU_MODEL_PARAMS = [("lstm", {"epochs": 1}), ("xgboost", {"rounds": 10})]


@pytest.fixture(scope="module")
def training_data():
    return build_training_data(build_problem(simulate_order_table(60)))


@pytest.fixture
def unusable_gpu(monkeypatch):
    """Mock a driver that lists one GPU, on which every kernel fails."""
    if devices.count_gpus():
        pytest.skip("requires a machine without a GPU")
    monkeypatch.setattr(devices, "count_gpus", lambda: 1)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(xgboost, "build_info", lambda: {"USE_CUDA": True})
    devices._warn_once.cache_clear()


@pytest.mark.parametrize(("name", "params"), GPU_MODEL_PARAMS)
def test_fit_with_unusable_gpu_falls_back_with_one_warning(
    name, params, training_data, unusable_gpu, monkeypatch
):
    warnings = []
    monkeypatch.setattr(devices.logger, "warning", warnings.append)
    for _ in range(2):
        model = import_model_class(name)(params, Runtime(device="auto"))
        model.fit(training_data)
    assert model.device == "cpu"
    (message,) = warnings
    assert "cannot use the GPU" in message


@pytest.mark.parametrize(("name", "params"), GPU_MODEL_PARAMS)
def test_fit_with_unusable_gpu_raises_if_cuda_is_requested(name, params, training_data, unusable_gpu):
    with pytest.raises(UserError, match=r"cannot use the GPU .*--device cpu"):
        import_model_class(name)(params, Runtime(device="cuda")).fit(training_data)


def test_resolve_device_returns_cuda_if_probe_succeeds(unusable_gpu):
    assert devices.resolve_device("auto", "PyTorch", True, lambda: None) == "cuda"


def test_network_disables_cudnn_attention_only_during_forward(training_data, monkeypatch):
    cudnn_flags, original_attention = set(), transformer.scaled_dot_product_attention

    def record_cudnn_flag(*args, **kwargs):
        cudnn_flags.add(torch.backends.cuda.cudnn_sdp_enabled())
        return original_attention(*args, **kwargs)

    monkeypatch.setattr(transformer, "scaled_dot_product_attention", record_cudnn_flag)
    transformer.Transformer({"epochs": 1}).fit(training_data)
    assert cudnn_flags == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_uses_mixed_precision_on_gpu_is_false_only_for_lstm(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    lstm_class = import_model_class("lstm")
    models = [lstm_class(), lstm_class.variant(Kind.TIME)(), transformer.Transformer()]
    for model in models:
        model.device = "cuda"
    assert [model.uses_mixed_precision for model in models] == [False, False, True]


@pytest.mark.parametrize(("platform", "expected"), [("darwin", 1), ("linux", 2)])
def test_lightgbm_fit_with_torch_is_single_threaded_on_macos(platform, expected, training_data, monkeypatch):
    library, thread_counts = lightgbm.basic._LIB, []
    original_parse = library.LGBM_BoosterLoadModelFromString
    original_update, original_predict = lightgbm.Booster.update, lightgbm.Booster.predict

    def record_parse(*args):
        max_threads = ctypes.c_int()
        library.LGBM_GetMaxThreads(ctypes.byref(max_threads))
        thread_counts.append(("parse", max_threads.value))
        return original_parse(*args)

    def record_update(booster):
        thread_counts.append(("update", booster.params["num_threads"]))
        return original_update(booster)

    def record_predict(*args, **kwargs):
        thread_counts.append(("predict", kwargs["num_threads"]))
        return original_predict(*args, **kwargs)

    monkeypatch.setattr(library, "LGBM_BoosterLoadModelFromString", record_parse)
    monkeypatch.setattr(lightgbm.Booster, "update", record_update)
    monkeypatch.setattr(lightgbm.Booster, "predict", record_predict)
    monkeypatch.setattr(openmp, "sys", SimpleNamespace(platform=platform, modules=sys.modules))
    import_model_class("lightgbm")({"rounds": 10}, Runtime(threads=2)).fit(training_data)
    assert set(thread_counts) == {("parse", expected), ("update", expected), ("predict", expected)}


def test_get_safe_thread_count_is_unchanged_on_macos_without_torch(monkeypatch):
    monkeypatch.setattr(openmp, "sys", SimpleNamespace(platform="darwin", modules={}))
    assert openmp.get_safe_thread_count(8) == 8


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    ("loader_error", "expected_message"),
    [
        ("Library not loaded: @rpath/libomp.dylib", "brew install libomp`"),
        ("wrong architecture", "wrong architecture"),
    ],
)
def test_import_model_class_reports_load_error_in_one_line(name, loader_error, expected_message, monkeypatch):
    def raise_loader_error(path):
        raise OSError(loader_error)

    for module in [module for module in sys.modules if module.startswith((name, f"zoo.models.trees.{name}"))]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setattr(ctypes.cdll, "LoadLibrary", raise_loader_error)
    monkeypatch.setattr(openmp, "sys", SimpleNamespace(platform="darwin"))
    with pytest.raises(UserError, match=expected_message) as error_info:
        import_model_class(name)
    assert "\n" not in str(error_info.value)


def test_lightgbm_save_and_load_avoid_native_file_io(training_data, tmp_path, monkeypatch):
    """On Windows, LightGBM's native file functions fail for a non-ASCII path."""
    for function_name in ("LGBM_BoosterSaveModel", "LGBM_BoosterCreateFromModelfile"):
        monkeypatch.setattr(lightgbm.basic._LIB, function_name, lambda *args: -1)
    model, model_directory = import_model_class("lightgbm")({"rounds": 10}), tmp_path / "Jürgen 模型"
    model.fit(training_data)
    save_model(model, model_directory)
    predict_args = (training_data.events, training_data.only.valid.rows, training_data.only.target)
    np.testing.assert_array_equal(
        load_model(model_directory).predict(*predict_args), model.predict(*predict_args)
    )
