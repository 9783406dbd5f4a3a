"""Models that are given as a Python file or as a class."""

import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.benchmark.plans import build_plans
from harness.benchmark.suites import BenchmarkConfig, read_suite
from harness.fitting.model_spec import ModelSpec
from tests.support import ROOT, run_command, simulate_order_table, truncate_log
from zoo.errors import UserError
from zoo.models.baseline import Baseline
from zoo.models.markov import Markov

SCALE = 3
MODEL_SOURCE = """
from constants import VALUE
from zoo.models.baseline import Baseline

class Constant(Baseline):
    def predict(self, events, rows, target):
        return 0 * super().predict(events, rows, target) + VALUE
"""
#: Defines a model in `__main__` without a file, as a notebook does, and prints its pickled spec.
SCRIPT = """
import pickle, xml.dom
from math import floor
from harness.fitting.model_spec import ModelSpec
from zoo.models.baseline import Baseline

OFFSET, rows = 2, object()

def add_offset(value):
    return floor(value) + OFFSET + xml.dom.Node.ELEMENT_NODE

class Shifted(Baseline):
    version: int = 1

    def predict(self, events, rows, target):
        return add_offset(rows)

print(pickle.dumps(ModelSpec.from_text(Shifted)).hex())
"""


@pytest.fixture
def model_path(tmp_path):
    (tmp_path / "constants.py").write_text("VALUE = 1.0")
    (tmp_path / "model.py").write_text(MODEL_SOURCE)
    return tmp_path / "model.py"


def test_check_passes_scikit_learn_recipe(tmp_path):
    page = (ROOT / "docs/guide/own-models.md").read_text()
    (tmp_path / "linear.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    results = api.check(tmp_path / "linear.py").query("kind != 'time'")
    assert set(results["status"]) == {"passed"}, results.to_string()


def test_benchmark_fits_file_again_after_import_changes(workdir, model_path):
    options = {"task": "next-time", "protocol": "temporal", "model": model_path}
    first = api.benchmark(simulate_order_table(60), **options).standings.set_index("model")["score"]
    (workdir / "constants.py").write_text("VALUE = 9.0")
    second = api.benchmark(simulate_order_table(60), **options).standings.set_index("model")["score"]
    assert second["Constant"] > first["Constant"]


def test_saved_model_predicts_without_its_file(model_path, tmp_path):
    events, _ = truncate_log(simulate_order_table(60))
    model = api.fit(events, "next-time", str(model_path))
    expected = model.predict(events)
    model.save(tmp_path / "saved")
    del sys.modules[ModelSpec.from_text("Constant").model_class.__module__]
    model_path.unlink()
    pd.testing.assert_frame_equal(api.load(tmp_path / "saved").predict(events), expected)


def test_spec_of_script_class_unpickles_in_other_process(tmp_path):
    environment = {"PPM_ZOO_CACHE": str(tmp_path), "PYTHONPATH": str(ROOT)}
    process = run_command(sys.executable, "-c", SCRIPT, cwd=tmp_path, **environment)
    assert process.returncode == 0, process.stderr
    spec = pickle.loads(bytes.fromhex(process.stdout))
    assert (spec.name, spec.default_model.predict(None, 1.5, None)) == ("Shifted", 4)


def test_from_text_copies_local_class():
    class Scaled(Baseline):
        def predict(self, events, rows, target):
            return SCALE * np.asarray(rows)

    assert ModelSpec.from_text(Scaled).default_model.predict(None, [2], None) == [6]


def test_from_text_rejects_class_with_local_variable(tmp_path):
    class Leaky(Baseline):
        def fit(self, data):
            return tmp_path

    with pytest.raises(UserError, match="'tmp_path'"):
        ModelSpec.from_text(Leaky)


def test_from_text_keeps_name_of_built_in_class():
    assert ModelSpec.from_text(Markov).name == "markov"


def test_from_text_selects_class_with_settings(model_path):
    model_path.write_text(f"{MODEL_SOURCE}\nclass Other(Constant): pass")
    assert ModelSpec.from_text(f"{model_path}:Other:refit=false").name == "Other:refit=false"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no subclass"),
        ("x = 1\n1 / 0", "at line 2: ZeroDivisionError"),
        (f"{MODEL_SOURCE}\nclass Other(Constant): pass", "Choose one"),
        ("from zoo.model import Model\nclass Empty(Model): pass", "fit, load, predict, save"),
        (MODEL_SOURCE.replace("Constant(", "V2("), "Rename the class"),
    ],
)
def test_from_text_rejects_invalid_file(model_path, source, message):
    model_path.write_text(source)
    with pytest.raises(UserError, match=message):
        ModelSpec.from_text(model_path)


def test_build_plans_rejects_two_classes_with_one_name(model_path):
    model_path.with_name("other.py").write_text(MODEL_SOURCE)
    config = BenchmarkConfig(logs=["sepsis"], models=[str(model_path), str(model_path.with_name("other.py"))])
    with pytest.raises(UserError, match="named Constant"):
        build_plans([config])


def test_read_suite_resolves_model_file_relative_to_suite(model_path):
    model_path.with_name("suite.yaml").write_text(
        "benchmarks: [{logs: [sepsis], models: [model.py, markov]}]"
    )
    assert read_suite(model_path.with_name("suite.yaml"))[1][0].models == [str(model_path), "markov"]
