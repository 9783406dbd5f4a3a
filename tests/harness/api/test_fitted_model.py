"""`api.fit`, `api.load` and the methods of `FittedModel`."""

import sys
from inspect import signature

import mlflow
import pandas as pd
import pytest

from harness import api
from harness.api.fitted_model import FittedModel
from tests.support import run_command, simulate_order_table, truncate_log
from zoo.errors import UserError

ORDERS, OPEN_IDS = truncate_log(simulate_order_table(300))


def run_script_in_empty_directory(script, parent):
    """Run `script` in a new subdirectory of `parent`. Return its stdout tokens and the files it wrote."""
    (directory := parent / "empty").mkdir()
    ORDERS.to_parquet(parent / "orders.parquet")
    process = run_command(sys.executable, "-c", script, cwd=directory)
    assert process.returncode == 0, process.stderr
    return process.stdout.split(), list(directory.iterdir())


@pytest.fixture(scope="module")
def model():
    return api.fit(simulate_order_table(400), model="lightgbm")


def test_fit_save_load_predict_write_nothing_to_working_directory(tmp_path):
    script = (
        "from harness import api; model = api.fit('../orders.parquet', model='lightgbm', trials=2);"
        "model.save('../saved'); print(len(api.load('../saved').predict('../orders.parquet')))"
    )
    assert run_script_in_empty_directory(script, tmp_path) == ([str(len(OPEN_IDS))], [])


def test_predict_from_model_directory_does_not_import_mlflow(model, tmp_path):
    model.save(tmp_path / "saved")
    script = (
        "import sys; from harness import api;"
        "print(len(api.predict('../saved', '../orders.parquet')), 'mlflow' in sys.modules)"
    )
    assert run_script_in_empty_directory(script, tmp_path) == ([str(len(OPEN_IDS)), "False"], [])


@pytest.fixture(scope="module", params=["next-activity", "remaining-time", "suffix", "outcome:occurs=Rework"])
def task_models(request, enter_new_store, tmp_path_factory):
    """A fitted model, its directory after two saves, and the champion with its predictions."""
    fitted_model, directory = api.fit(ORDERS, request.param, "lightgbm"), tmp_path_factory.mktemp("models")
    with enter_new_store():
        uri = api.benchmark(ORDERS, task=request.param, model="lightgbm").champion(request.param)
        return {
            "fitted": fitted_model,
            "saved_directory": api.load(fitted_model.save(directory / "first")).save(directory / "second"),
            "champion": api.load(uri),
            "expected": api.predict(uri, ORDERS, explain=True),
        }


def test_fit_predictions_equal_champion_predictions(task_models):
    pd.testing.assert_frame_equal(
        task_models["fitted"].predict(ORDERS, explain=True), task_models["expected"]
    )


def test_load_champion_predictions_equal_api_predict(task_models):
    actual = task_models["champion"].predict(ORDERS, explain=True)
    pd.testing.assert_frame_equal(actual, task_models["expected"])


def test_save_twice_preserves_predictions(task_models):
    actual = api.load(task_models["saved_directory"]).predict(ORDERS, explain=True)
    pd.testing.assert_frame_equal(actual, task_models["expected"])


def test_save_writes_loadable_pyfunc(task_models):
    pyfunc_model = mlflow.pyfunc.load_model(str(task_models["saved_directory"]))
    assert len(pyfunc_model.predict(ORDERS.head(3).astype(str).replace("nan", None))) == 1


def test_save_rejects_non_empty_directory(task_models):
    with pytest.raises(UserError, match="already exists"):
        task_models["fitted"].save(task_models["saved_directory"])


def test_predict_proba_rows_sum_to_one(model):
    assert model.predict_proba(ORDERS).sum(axis=1).tolist() == pytest.approx([1] * len(OPEN_IDS))


def test_predict_proba_maximum_matches_predict(model):
    predictions, probabilities = model.predict(ORDERS).set_index("case"), model.predict_proba(ORDERS)
    assert probabilities.idxmax(axis=1).to_dict() == predictions["prediction"].to_dict()
    assert probabilities.max(axis=1).tolist() == pytest.approx(predictions["probability"].tolist())


def test_predict_proba_rejects_suffix_task():
    with pytest.raises(UserError, match="has no classes"):
        api.fit(simulate_order_table(50), "suffix", "baseline").predict_proba(ORDERS)


def test_explain_ranks_low_credit_score_first(model):
    low_score_case = ORDERS[ORDERS["activity"] == "Check credit"].head(1).assign(credit_score=300)
    top_row = model.explain(low_score_case).iloc[0]
    assert (top_row["fact"], top_row["value"]) == ("credit_score", "300")
    assert top_row["effect"] > 0


@pytest.fixture
def card_path(workdir):
    """A dataset card that names the case column `Nr`, and ignores `amount`."""
    (workdir / "cards").mkdir()
    ORDERS.rename(columns={"case": "Nr"}).to_csv("cards/week 12.csv", index=False)
    (workdir / "cards/shop.yaml").write_text(
        "source: {file: week 12.csv}\ncolumns: {case: Nr, ignore: amount}"
    )
    return "cards/shop.yaml"


def test_inspect_merges_card_and_read_options(card_path):
    description = api.inspect(card_path, api.Reading(ignore="channel"))
    assert (description["name"], description["running_cases"]) == ("shop", len(OPEN_IDS))
    assert list(description["excluded"]) == ["amount", "channel"]


def test_fit_and_predict_use_case_column_of_card(card_path):
    assert set(api.fit(card_path, model="markov").predict(card_path)["Nr"]) == OPEN_IDS


@pytest.mark.parametrize("name", ["predict", "forecast"])
def test_fitted_model_method_has_same_options_as_api_function(name):
    def get_defaults(function):
        return {key: parameter.default for key, parameter in list(signature(function).parameters.items())[1:]}

    assert get_defaults(getattr(FittedModel, name)) == get_defaults(getattr(api, name))


@pytest.mark.parametrize(
    ("name", "task", "options"),
    [
        (
            "predict",
            "remaining-time",
            {"deadline": "5 working days", "holidays": "2024-12-25", "show": "amount"},
        ),
        ("predict", "next-activity", {"demand": True}),
        ("forecast", "remaining-time", {"by": "channel", "period": "day", "periods": 3}),
    ],
)
def test_fitted_model_method_writes_same_file_as_api_function(name, task, options, tmp_path):
    model = api.fit(ORDERS, task, "baseline")
    table = getattr(model, name)(ORDERS, out=tmp_path / "method.csv", **options)
    getattr(api, name)(model.save(tmp_path / "model"), ORDERS, out=tmp_path / "function.csv", **options)
    assert len(pd.read_csv(tmp_path / "method.csv")) == len(table) > 0
    assert (tmp_path / "method.csv").read_text() == (tmp_path / "function.csv").read_text()
