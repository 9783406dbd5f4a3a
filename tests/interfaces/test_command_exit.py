"""The output of the command's process at its exit."""

import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.mark.skipif(find_spec("triton") is None, reason="PyTorch depends on Triton only on Linux")
def test_main_prints_no_leak_report_after_triton_import():
    code = "import triton; from harness.cli import main; main(['--help'])"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert process.stderr == ""
