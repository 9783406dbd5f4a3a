"""Training, checkpointing and serving of the SNAP model."""

import shutil
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import requests
import torch
from transformers import AutoModel

from harness import api
from harness.fitting.model_spec import ModelSpec
from harness.logs.simulators.chat import simulate_chat
from harness.logs.simulators.traces import build_trace_table
from tests.backbones import build_tiny_backbone, download_backbone
from tests.support import build_problem, build_training_data, start_model_server
from zoo.model import Runtime
from zoo.models.neural import base, trainer
from zoo.models.snap.model import SMALL_BACKBONE, Snap
from zoo.models.trees.lightgbm import LightGBM


@pytest.fixture(scope="module")
def chat_data():
    return build_training_data(build_problem(simulate_chat(60)))


def fit_and_compute_loss(model, data):
    model.fit(data)
    return data.only.loss(model.predict(data.events, data.only.valid.rows, data.only.target))


def test_lightgbm_fit_learns_from_free_text(chat_data):
    assert fit_and_compute_loss(LightGBM(), chat_data) < 0.5
    assert fit_and_compute_loss(LightGBM({"encoding": "no-attributes"}), chat_data) > 0.7


@pytest.mark.parametrize("architecture", ["deberta", "gpt2"])
def test_fit_converges_for_other_architectures_in_full_size_precision(architecture, monkeypatch):
    monkeypatch.setattr(Snap, "min_bfloat16_width", 0)
    data = build_training_data(build_problem(build_trace_table(["ACD", "BCH"] * 30)))
    model = Snap({"backbone": build_tiny_backbone(architecture), "epochs": 8, "learning_rate": 2e-5})
    assert fit_and_compute_loss(model, data) < 0.1


def test_build_body_prunes_last_bert_layer_without_changing_output(chat_data):
    model = Snap({"backbone": build_tiny_backbone()})
    model.device = "cpu"
    model.fit_inputs(chat_data)
    (batch,) = model.get_loader(chat_data.events).iter_batches(np.arange(12))
    token_ids, mask, story_indices = batch.inputs
    body = model.build_body().eval()
    unpruned_hidden = AutoModel.from_pretrained(build_tiny_backbone())(token_ids, mask).last_hidden_state
    assert body.backbone(token_ids, mask).last_hidden_state.shape[1] == 1 < unpruned_hidden.shape[1]
    torch.testing.assert_close(body(*batch.inputs), body.head(unpruned_hidden[story_indices, 0]))


def test_named_settings_selects_bert_base_for_cuda_without_local_gpu():
    assert ModelSpec.from_text("snap", "cuda").name == "snap:backbone=google-bert/bert-base-cased"


def test_named_settings_selects_small_backbone_by_default():
    assert ModelSpec.from_text("snap").name == "snap:backbone=google/bert_uncased_L-2_H-128_A-2"


def test_fit_with_default_backbone_learns_from_utterances(chat_data):
    model = Snap({"backbone": download_backbone(SMALL_BACKBONE), "epochs": 8, "window": 1})
    assert fit_and_compute_loss(model, chat_data) < 0.7


@pytest.fixture(scope="module")
def interrupted_fit(chat_data, tmp_path_factory):
    """The parameters, runtime and warnings of a fit that is interrupted after the second of three epochs."""
    params = {
        "backbone": build_tiny_backbone(),
        "epochs": 3,
        "window": 1,
        "utterances": False,
        "batch_size": 4,
    }
    runtime, warnings = Runtime(scratch=tmp_path_factory.mktemp("checkpoints")), []

    def interrupt_second_epoch(epoch, loss):
        if epoch == 1:
            raise KeyboardInterrupt
        return True

    with pytest.MonkeyPatch.context() as monkeypatch:
        for module in (base, trainer):
            monkeypatch.setattr(module, "LONG_EPOCH_SECONDS", 0)
        monkeypatch.setattr(trainer.logger, "warning", warnings.append)
        with pytest.raises(KeyboardInterrupt):
            Snap(params, runtime).fit(replace(chat_data, report=interrupt_second_epoch))
    return SimpleNamespace(params=params, runtime=runtime, warnings=warnings)


def test_fit_logs_time_estimate_for_long_epochs(interrupted_fit):
    assert any("An epoch takes about" in message for message in interrupted_fit.warnings)


def test_fit_resumes_from_last_checkpoint(interrupted_fit, chat_data):
    params, train_epoch = interrupted_fit.params | {"patience": 0}, trainer.Trainer.train_epoch
    expected_loss = fit_and_compute_loss(Snap(params), chat_data)
    with mock.patch.object(trainer.Trainer, "train_epoch", autospec=True, side_effect=train_epoch) as spy:
        assert fit_and_compute_loss(Snap(params, interrupted_fit.runtime), chat_data) == expected_loss
    assert spy.call_count == 1


def test_served_model_predicts_offline_without_backbone_directory(workdir, tmp_path_factory):
    backbone, table = shutil.copytree(build_tiny_backbone(), workdir / "backbone"), simulate_chat(30)
    summary = api.benchmark(table, task="next-activity", model=f"snap:backbone={backbone},epochs=1,window=2")
    shutil.rmtree(backbone)
    assert list(workdir.glob("mlruns/models/*/artifacts/data/predictor/template.txt"))
    events, server_directory = table.head(2).astype(str), tmp_path_factory.mktemp("server")
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(server_directory / "empty")}
    with start_model_server(summary.champions[0], summary.store.uri, server_directory, **environment) as url:
        response = requests.post(f"{url}/invocations", json={"dataframe_records": events.to_dict("records")})
    actual = pd.DataFrame(response.json()["predictions"]).drop(columns="warning")
    expected = api.predict(summary.champions[0], events)
    pd.testing.assert_frame_equal(actual, expected[actual.columns], check_dtype=False)
