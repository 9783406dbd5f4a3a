"""The graph neural network and its torch-geometric dependency."""

import sys

import pytest
import torch
from torch import nn

from harness import api
from tests.support import ROOT, run_command, simulate_order_table
from zoo.models.neural.gnn import _build_convolution, _build_edge_index
from zoo.registry import BUILT_IN


def run_python(script):
    return run_command(sys.executable, "-c", script, cwd=ROOT)


def test_torch_geometric_import_still_needs_workaround():
    process = run_python("import torch_geometric")
    assert process.returncode, "torch-geometric imports unpatched: delete the workaround in geometric.py."
    assert "module 'torch.jit' has no attribute 'script'" in process.stderr


def test_gnn_import_restores_torch_jit():
    assert "torch_geometric" in sys.modules
    assert not hasattr(torch.jit, "script")


def test_import_model_class_skips_torch_geometric_for_other_models():
    names = [name for name in BUILT_IN if name not in ("gnn", "hetero-gnn")]
    process = run_python(
        "import sys, harness.api, zoo.registry as registry\n"
        f"[registry.import_model_class(name) for name in {names}]\n"
        "print('torch_geometric' in sys.modules)"
    )
    assert process.stdout.strip() == "False", process.stderr


def test_save_pins_torch_geometric(tmp_path):
    model_directory = api.fit(simulate_order_table(40), model="gnn:width=8,epochs=1").save(tmp_path / "model")
    assert "\ntorch-geometric==" in (model_directory / "requirements.txt").read_text()


def test_build_convolution_draws_weights_as_linear_layers():
    torch.manual_seed(0)
    expected = [*nn.Linear(8, 8).parameters(), nn.Linear(8, 8, bias=False).weight, torch.rand(1)]
    torch.manual_seed(0)
    torch.testing.assert_close([*_build_convolution(8).parameters(), torch.rand(1)], expected)


@pytest.mark.parametrize(("offset", "expected"), [(1, [[0, 1, 3, 4], [1, 2, 4, 5]]), (3, [[], []])])
def test_build_edge_index_drops_sources_before_window(offset, expected):
    assert _build_edge_index(torch.full((2, 3, 1), offset)).tolist() == expected
