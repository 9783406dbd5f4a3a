"""The files of a packaged model."""

import os

from harness import api
from tests.support import simulate_order_table


def test_save_pyfunc_omits_uv_project_of_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "uv.lock").write_text("version = 1\n")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "private"\n')
    model = api.fit(simulate_order_table(30), task="next-activity", model="baseline")
    saved_files = {path.name for path in model.save("saved").rglob("*")}
    assert "MLmodel" in saved_files
    assert not {"uv.lock", "pyproject.toml"} & saved_files
    assert not [name for name in os.environ if name.startswith("MLFLOW_") and "_UV_" in name]
