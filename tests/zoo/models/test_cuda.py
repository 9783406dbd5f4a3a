"""Tests each GPU-capable model on a real GPU, without downloads."""

import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor

from harness.benchmark.contract_checks import TASK_AND_PROTOCOL_BY_KIND
from harness.fitting.executors.pool import run_jobs
from harness.fitting.fits import FitFailure
from harness.fitting.jobs import iter_job_groups
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.prediction import check_causality
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.tasks.task import find_task
from tests.backbones import build_tiny_backbone
from tests.support import ROOT, run_command, simulate_order_table
from zoo.devices import count_gpus
from zoo.model import Kind, Runtime
from zoo.registry import import_model_class
from zoo.storage import load_model, save_model

pytestmark = pytest.mark.skipif(not count_gpus(), reason="requires a GPU")

PUBLISHED_MODELS = ["tax-lstm", "camargo-lstm", "process-transformer", "dalstm"]
NEURAL_MODELS = ["lstm", "transformer", "tabm", "gnn", "hetero-gnn", "snap", *PUBLISHED_MODELS]
GPU_MODELS = [*NEURAL_MODELS, "xgboost", "auto"]
MODEL_VARIANTS = [(name, kind) for name in GPU_MODELS for kind in (Kind.CLASS, Kind.NUMBER)]
MODEL_VARIANTS += [("lstm", Kind.TIME), ("xgboost", Kind.TIME)]


@cache
def build_order_problem(kind):
    task, protocol = TASK_AND_PROTOCOL_BY_KIND[kind]
    return Problem.from_task(open_log(simulate_order_table(500)), find_task(task), protocol)


@cache
def build_fold_data(kind):
    data, (validation,) = build_first_fold_data(build_order_problem(kind))
    return data, validation


def build_model(name, kind, device, checkpoint_directory=None):
    if name in ("xgboost", "auto") and not find_spec("xgboost"):
        pytest.skip("XGBoost is not installed")
    params = {"epochs": 4} if name in NEURAL_MODELS else {}
    if name == "snap":
        params = {"backbone": build_tiny_backbone(), "epochs": 2, "batch_size": 32}
    return import_model_class(name).variant(kind)(
        params, Runtime(device=device, scratch=checkpoint_directory)
    )


@cache
def fit_model(name, kind, device):
    model = build_model(name, kind, device)
    model.fit(build_fold_data(kind)[0])
    return model


def fit_on_gpu(name, kind):
    if name == "xgboost" and not pytest.importorskip("xgboost").build_info()["USE_CUDA"]:
        pytest.skip("XGBoost is built without CUDA")
    return fit_model(name, kind, "auto")


def fit_one_epoch(name, kind=Kind.CLASS):
    model = build_model(name, kind, "cuda")
    model.settings["epochs"] = 1
    model.fit(build_fold_data(kind)[0])


def predict_valid_rows(model, kind):
    _, validation = build_fold_data(kind)
    return validation.head.predict_validated_output(model, validation.prefixes)


def compute_valid_loss(model, kind):
    return build_fold_data(kind)[0].only.loss(predict_valid_rows(model, kind))


def get_device_types(model):
    """Return the device types of a neural model's parameters, or the training device of a tree model."""
    if hasattr(model, "networks"):
        return {weight.device.type for network in model.networks.values() for weight in network.parameters()}
    return {model.device}


@pytest.mark.parametrize(("name", "kind"), MODEL_VARIANTS)
def test_fit_with_auto_device_selects_gpu(name, kind):
    model = fit_on_gpu(name, kind)
    models = [member for member in model.models if hasattr(member, "networks")] if name == "auto" else [model]
    # A regression ensemble retains its network only if that lowers the validation loss.
    if models or kind is not Kind.NUMBER:
        assert set().union(*map(get_device_types, models)) == {"cuda"}


@pytest.mark.parametrize(("name", "kind"), MODEL_VARIANTS)
def test_fit_on_gpu_matches_cpu_loss(name, kind):
    gpu_loss = compute_valid_loss(fit_on_gpu(name, kind), kind)
    # The devices use different random generators, so the fits differ as much as those of two seeds.
    tolerance = 0.2 if name == "snap" else 0.1 if kind is Kind.NUMBER else 0.03
    assert gpu_loss == pytest.approx(compute_valid_loss(fit_model(name, kind, "cpu"), kind), abs=tolerance)


@pytest.mark.parametrize(("name", "kind"), MODEL_VARIANTS)
def test_check_causality_tolerates_gpu_rounding(name, kind):
    model, (_, validation) = fit_on_gpu(name, kind), build_fold_data(kind)
    check_causality(model, validation.prefixes, predict_valid_rows(model, kind), validation.head)


@pytest.mark.parametrize(("name", "kind"), MODEL_VARIANTS)
def test_load_model_on_cpu_matches_gpu_predictions(name, kind, tmp_path):
    model = fit_on_gpu(name, kind)
    save_model(model, tmp_path)
    loaded_model, expected = load_model(tmp_path), predict_valid_rows(model, kind)
    assert name not in NEURAL_MODELS or get_device_types(loaded_model) == {"cpu"}
    np.testing.assert_allclose(predict_valid_rows(loaded_model, kind), expected, rtol=5e-3, atol=5e-3)


@pytest.mark.parametrize(("name", "kind"), [pair for pair in MODEL_VARIANTS if pair[0] in NEURAL_MODELS])
def test_fit_on_gpu_uses_bfloat16_except_for_lstm_and_published_models(name, kind):
    import torch

    dtypes = set()

    def record_dtype(module, inputs, output):
        if torch.is_grad_enabled() and isinstance(module, torch.nn.LSTM | torch.nn.Linear):
            dtypes.add((output[0] if isinstance(module, torch.nn.LSTM) else output).dtype)

    with torch.nn.modules.module.register_module_forward_hook(record_dtype):
        fit_one_epoch(name, kind)
    expects_bfloat16 = name not in ("lstm", *PUBLISHED_MODELS) and torch.cuda.is_bf16_supported(False)
    assert dtypes == {torch.bfloat16 if expects_bfloat16 else torch.float32}


@pytest.mark.parametrize("name", ["transformer", "snap"])
def test_fit_on_gpu_runs_no_cudnn_attention_kernel(name):
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        fit_one_epoch(name)
    kernels = {event.key for event in profiler.key_averages() if "attention" in event.key}
    assert kernels
    assert not any("cudnn" in kernel for kernel in kernels), kernels


def test_fit_on_gpu_resumes_from_checkpoint(tmp_path, monkeypatch):
    def interrupt_second_epoch(epoch, loss):
        if epoch == 1:
            raise InterruptedError
        return True

    monkeypatch.setattr("zoo.models.neural.base.LONG_EPOCH_SECONDS", 0)
    kind, (data, _) = Kind.CLASS, build_fold_data(Kind.CLASS)
    with pytest.raises(InterruptedError):
        build_model("lstm", kind, "cuda", tmp_path).fit(replace(data, report=interrupt_second_epoch))
    checkpoint_mtime = (tmp_path / "epoch1.pt").stat().st_mtime_ns
    resumed_model = build_model("lstm", kind, "cuda", tmp_path)
    resumed_model.fit(data)
    assert (tmp_path / "epoch1.pt").stat().st_mtime_ns == checkpoint_mtime
    expected_loss = compute_valid_loss(fit_on_gpu("lstm", kind), kind)
    assert compute_valid_loss(resumed_model, kind) == pytest.approx(expected_loss, abs=0.03)


@pytest.mark.parametrize(
    ("setup_code", "environment", "expects_warning"),
    [
        ("torch.cuda.set_per_process_memory_fraction(0.0)", {}, True),
        ("", {"CUDA_VISIBLE_DEVICES": ""}, False),
    ],
    ids=["unusable", "hidden"],
)
def test_select_device_falls_back_to_cpu_without_usable_gpu(setup_code, environment, expects_warning):
    """A process with a GPU memory limit of 0 detects the GPU, but fails in its first kernel."""
    lines = ["import torch", setup_code, "from zoo.models.neural.lstm import Lstm"]
    script = "\n".join([*lines, "print(Lstm.select_device('auto'))"])
    process = run_command(sys.executable, "-c", script, cwd=ROOT, **environment)
    assert process.returncode == 0, process.stderr
    assert process.stdout.strip() == "cpu"
    assert ("PyTorch cannot use the GPU" in process.stderr) == expects_warning


def test_run_jobs_with_two_workers_fits_all_on_gpu(tmp_path, monkeypatch):
    """With `device="cuda"`, a fit without a GPU fails. Both workers use the same GPU if there is only one."""
    monkeypatch.chdir(tmp_path)
    options, jobs = RunOptions(device="cuda", jobs=2), []
    for name in ("lstm:epochs=2", "transformer:epochs=2"):
        ((_, fold_jobs),) = iter_job_groups(
            [build_order_problem(Kind.CLASS)], ModelSpec.from_text(name), options
        )
        jobs += fold_jobs[:2]
    try:
        outcomes = list(run_jobs(jobs, options))
    finally:
        get_reusable_executor().shutdown()
    assert [outcome.details for outcome in outcomes if isinstance(outcome, FitFailure)] == []
    assert [len(outcome.read_predictions("next-activity")) > 0 for outcome in outcomes] == [True] * 4
