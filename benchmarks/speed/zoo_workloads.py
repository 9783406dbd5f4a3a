"""The ppm-zoo workloads of `compare.py`."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import sklearn.model_selection  # noqa: F401  (import time is excluded for all workloads)
from workload import LIGHTGBM_PARAMS, Workload, run_workload

from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import Log, open_log
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task
from harness.scoring.predictions import build_key_columns
from zoo.data.events import Array, Categories
from zoo.features.encoder import Encoder
from zoo.model import Model, Training
from zoo.registry import import_model_class


def _build_first_fold(log: Log) -> tuple[Problem, Training]:
    problem = Problem.from_task(log, find_task("next-activity"), find_protocol("cv5"))
    return problem, build_first_fold_data(problem)[0]


def _build_label_columns(problem: Problem) -> dict[str, Array]:
    """Return each row's label, and its partition (train, valid, test or unused) in the first fold."""
    split, y_true = problem.splits[0], problem.y_true
    assert isinstance(y_true, Categories)
    partition = np.select([split.train, split.valid, split.test], ["train", "valid", "test"], "unused")
    return {"label": y_true.text(), "part": partition}


def prepare_export(log_name: str, path: str) -> Workload:
    """Return a workload that writes the first fold's events and labels to the CSV file `path`."""
    problem, _ = _build_first_fold(open_log(log_name))
    events = problem.events
    columns = {"activity": events.activity.text()} | _build_label_columns(problem)
    return lambda: pd.DataFrame(build_key_columns(events, np.arange(len(events))) | columns).to_csv(path)


def prepare_export_features(log_name: str, path: str) -> Workload:
    """Return a workload that writes the first fold with the features of `auto` to `path`, with codes as
    strings.
    """
    problem, data = _build_first_fold(open_log(log_name))
    encoder = Encoder.fit({"encoding": "rich"}, data)
    table = pd.DataFrame(encoder.matrix(problem.events))
    for column in encoder.categorical_columns:
        table[column] = "code " + table[column].astype(int).astype(str)
    return lambda: table.add_prefix("feature").assign(**_build_label_columns(problem)).to_parquet(path)


def prepare_read(log_name: str) -> Workload:
    return lambda: open_log(log_name)


def prepare_features(log_name: str) -> Workload:
    """Return a workload that computes features from the unsorted table, which is also the peer's input."""
    log = open_log(log_name)
    schema, data = replace(log.schema, attributes={}), _build_first_fold(log)[1]
    return lambda: Encoder.fit({"encoding": "no-attributes"}, data).matrix(schema.read_events(log.table))


def prepare_pipeline(log_name: str) -> Workload:
    settings = {"rounds": LIGHTGBM_PARAMS["n_estimators"], "patience": 0, "encoding": "no-attributes"}
    model = import_model_class("lightgbm")(settings)

    return lambda: _fit_and_score(model, *_build_first_fold(open_log(log_name)))


def prepare_auto(log_name: str) -> Workload:
    """Return a workload that computes features, fits `auto` and scores its test accuracy."""
    problem, data = _build_first_fold(open_log(log_name))
    model = import_model_class("auto")()
    model.built_from()
    _warm_up_torch()
    return lambda: _fit_and_score(model, problem, data)


def _fit_and_score(model: Model, problem: Problem, data: Training) -> dict[str, float]:
    model.fit(data)
    rows, target, y_true = np.flatnonzero(problem.splits[0].test), data.only.target, problem.y_true
    assert isinstance(y_true, Categories)
    predicted = np.array(target.classes)[model.predict(problem.events, rows, target).argmax(axis=1)]
    return {"accuracy": float((predicted == y_true[rows].text()).mean())}


def _warm_up_torch() -> None:
    """Fit one epoch, to trigger the lazy imports of the first torch optimizer before timing."""
    import_model_class("transformer")({"epochs": 1}).fit(_build_first_fold(open_log("simulated-chat"))[1])


def prepare_transformer(log_name: str, target_accuracy: str) -> Workload:
    """Return a workload that computes features and trains until validation accuracy reaches
    `target_accuracy`.
    """
    data, history = _build_first_fold(open_log(log_name))[1], []
    labels, model = data.only, import_model_class("transformer")()
    _warm_up_torch()

    def record_loss(output: Array) -> float:
        history.append((float((output.argmax(axis=1) == labels.valid.values).mean()), time.perf_counter()))
        return labels.loss(output)

    def run_training() -> dict[str, float]:
        start_time = time.perf_counter()
        targets = (replace(labels, loss=record_loss),)
        model.fit(Training(data.events, targets, lambda step, _: history[-1][0] < float(target_accuracy)))
        accuracy, end_time = max(history)
        return {"accuracy": accuracy, "seconds": end_time - start_time}

    return run_training


if __name__ == "__main__":
    run_workload(globals())
