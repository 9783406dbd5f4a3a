"""Tests of command-line quoting. Windows commands are compared as strings, and are not executed."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from harness.common import shells


@pytest.fixture
def windows_platform(monkeypatch):
    monkeypatch.setattr(shells, "sys", SimpleNamespace(platform="win32"))


def test_format_command_quotes_posix_metacharacters():
    text = 'Zoë\'s $HOME `id` "a" & b;'
    script = "import os, sys; print(sys.argv[1], os.environ['STORE'], sep='\\n')"
    command = shells.format_command([sys.executable, "-c", script, text], {"STORE": text})
    assert subprocess.check_output(["sh", "-c", command], text=True).splitlines() == [text, text]


@pytest.mark.usefixtures("windows_platform")
def test_format_command_returns_two_lines_if_windows_shells_differ():
    variables = {"MLFLOW_TRACKING_URI": "sqlite:///C:/My logs/mlflow.db"}
    assert shells.format_command(["mlflow", "-m", "models:/my shop@champion"], variables).splitlines() == [
        "In PowerShell: $env:MLFLOW_TRACKING_URI='sqlite:///C:/My logs/mlflow.db'; "
        "mlflow -m 'models:/my shop@champion'",
        'In cmd: set "MLFLOW_TRACKING_URI=sqlite:///C:/My logs/mlflow.db" && '
        'mlflow -m "models:/my shop@champion"',
    ]


@pytest.mark.usefixtures("windows_platform")
def test_format_command_returns_one_line_if_windows_shells_agree():
    assert shells.format_command(["mlflow", "ui", "--port", "5001"]) == "mlflow ui --port 5001"


@pytest.mark.parametrize(
    ("argument", "expected"),
    [("Zoë's $x", "'Zoë''s $x'"), ("R&D", "'R&D'"), ("%PATH%", "'%PATH%'"), ("@champion", "'@champion'")],
)
def test_format_powershell_command_quotes_metacharacters(argument, expected):
    assert shells.format_powershell_command([argument], {}) == expected


@pytest.mark.parametrize(
    ("argument", "expected"),
    [("Zoë's $x", '"Zoë\'s $x"'), ("R&D", '"R&D"'), ("%PATH%", "^%PATH^%"), ("@champion", '"@champion"')],
)
def test_format_cmd_command_escapes_metacharacters(argument, expected):
    assert shells.format_cmd_command([argument], {}) == expected
