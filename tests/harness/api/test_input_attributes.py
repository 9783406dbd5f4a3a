"""`Model.list_input_attributes`: a column that a model does not read is not parsed, explained or missed."""

from dataclasses import replace

import pandas as pd
import pytest

from harness import api
from tests.support import simulate_order_table, truncate_log
from zoo.inference import explain
from zoo.inference.responses import predict_request
from zoo.model import find_input_attributes
from zoo.models.ensemble.trials import combine_models
from zoo.models.kaplan_meier import MarkovSurvival
from zoo.models.markov import Markov

ORDERS = truncate_log(simulate_order_table(150))[0]
REQUIRED_COLUMNS = ["case", "activity", "timestamp"]


class UndeclaredModel(MarkovSurvival):
    pass


class DeclaredModel(Markov):
    def list_input_attributes(self):
        return ["amount"]


@pytest.fixture(scope="module")
def predictor():
    return api.fit(ORDERS, task="remaining-time", model="markov")._predictor


@pytest.fixture(scope="module")
def undeclared_predictor(predictor):
    vars(model := UndeclaredModel()).update(vars(predictor.model))
    return replace(predictor, model=model)


@pytest.mark.parametrize(
    "options", [{}, {"show": ["AMOUNT"]}, {"deadline": "Channel:web=5 days,*=20 days"}], ids=str
)
def test_predict_is_equal_with_and_without_declaration(predictor, undeclared_predictor, options):
    log = ORDERS.astype({"amount": str})
    tables = [api.predict(model, log, **options) for model in (predictor, undeclared_predictor)]
    pd.testing.assert_frame_equal(*tables)


def test_predict_perturbs_no_unread_column(predictor, monkeypatch):
    keys, build_counterfactuals = [], explain.build_counterfactuals

    def record_key(prefixes, sequences, key, values):
        keys.append(key)
        return build_counterfactuals(prefixes, sequences, key, values)

    monkeypatch.setattr(explain, "build_counterfactuals", record_key)
    api.predict(predictor, ORDERS, show="amount")
    assert "activity" in keys
    assert not [key for key in keys if key.startswith("attribute")]


def test_select_input_metadata_keeps_only_referenced_columns(predictor):
    assert list(predictor.select_input_metadata(["Credit Score", None]).schema.attributes) == ["credit_score"]


def test_predict_warns_of_missing_column_only_if_model_may_read_it(predictor, undeclared_predictor):
    tables = [api.predict(model, ORDERS[REQUIRED_COLUMNS]) for model in (predictor, undeclared_predictor)]
    assert ["'amount'" in " ".join(table.attrs["notes"]) for table in tables] == [False, True]


def test_predict_request_warns_of_missing_column_only_if_model_may_read_it(predictor, undeclared_predictor):
    request = ORDERS[REQUIRED_COLUMNS].head(1)
    tables = [predict_request(model, request) for model in (predictor, undeclared_predictor)]
    assert ["'amount'" in table["warning"][0] for table in tables] == [False, True]


@pytest.mark.parametrize(
    ("member_class", "expected"), [(Markov, set()), (DeclaredModel, {"amount"}), (UndeclaredModel, None)]
)
def test_find_input_attributes_of_ensemble_is_union(member_class, expected):
    assert find_input_attributes(combine_models([Markov(), member_class()], [0.5, 0.5])) == expected
