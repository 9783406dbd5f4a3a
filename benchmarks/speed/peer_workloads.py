"""The workloads of the compared libraries. Each runs in a separate environment without ppm-zoo."""

import importlib
import tempfile
import time
from typing import Any

import pandas as pd
from workload import LIGHTGBM_PARAMS, Workload, run_workload


def prepare_pm4py_read(path: str) -> Workload:
    import pm4py

    return lambda: pm4py.read_xes(path, show_progress_bar=False)


def prepare_skpm_read(path: str) -> Workload:
    from skpm.event_logs.parser import read_xes

    return lambda: read_xes(path)


def prepare_rustxes_read(path: str) -> Workload:
    import rustxes

    return lambda: rustxes.import_xes(path)


def _compute_skpm_features(table: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    import skpm
    from skpm.feature_extraction import TimestampExtractor
    from skpm.sequence_encoding import Aggregation

    columns = {"case_id": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}
    if table["lifecycle:transition"].nunique() > 1:
        table = table.assign(**{"concept:name": table["concept:name"] + "+" + table["lifecycle:transition"]})
    log = skpm.to_event_log(table[list(columns.values())], column_mapping=columns)
    time_features = TimestampExtractor(event_features=["hour_of_day", "day_of_week"]).fit_transform(log)
    one_hot_activity = pd.get_dummies(log["activity"], dtype=float)
    activity_counts = Aggregation("sum").fit_transform(one_hot_activity)
    return log, pd.concat([time_features, one_hot_activity, activity_counts], axis="columns")


def prepare_skpm_features(path: str) -> Workload:
    table = prepare_skpm_read(path)()
    _compute_skpm_features(table.head(100))
    return lambda: _compute_skpm_features(table)


def prepare_skpm_pipeline(path: str, splits_path: str) -> Workload:
    from lightgbm import LGBMClassifier
    from skpm.feature_extraction.targets import next_activity

    splits = pd.read_csv(splits_path, dtype={"sequence": str}, keep_default_na=False)
    read_log = prepare_skpm_read(path)

    def run_training() -> dict[str, float]:
        log, features = _compute_skpm_features(read_log())
        labels, cases = next_activity(log).to_numpy(), log.index.get_level_values("case_id")
        train, test = (cases.isin(splits["sequence"][splits["part"] == name]) for name in ("train", "test"))
        model = LGBMClassifier(
            **LIGHTGBM_PARAMS,
            subsample=0.8,
            subsample_freq=1,
            max_bin=63,
            min_child_weight=0.5,
            n_jobs=1,
            verbose=-1,
        )
        model.fit(features.to_numpy()[train], labels[train])
        return {"accuracy": model.score(features.to_numpy()[test], labels[test])}

    return run_training


def prepare_processtransformer(splits_path: str) -> Workload:
    """Return a workload that trains ProcessTransformer with its authors' batch size, learning rate and ten
    epochs.
    """
    import tensorflow as tf
    from processtransformer.models.transformer import get_next_activity_model

    rows = pd.read_csv(splits_path, dtype={"sequence": str}, keep_default_na=False)
    tokens, labels = (pd.factorize(rows[name])[0] for name in ("activity", "label"))
    prefixes = [tokens[row - length + 1 : row + 1] + 1 for row, length in enumerate(rows["position"])]
    padded = tf.keras.preprocessing.sequence.pad_sequences(prefixes).astype("float32")
    masks = (rows["part"] == partition for partition in ("train", "valid"))
    train, valid = ((padded[mask], labels[mask]) for mask in masks)

    def run_training() -> dict[str, float]:
        tf.keras.utils.set_random_seed(0)
        model = get_next_activity_model(padded.shape[1], tokens.max() + 2, labels.max() + 1)
        loss = tf.keras.losses.SparseCategoricalCrossentropy(True)
        model.compile(tf.keras.optimizers.Adam(0.001), loss, ["accuracy"])
        start_time, best_metrics = time.perf_counter(), {"accuracy": 0.0}
        for _ in range(10):
            fit_result = model.fit(
                *train, batch_size=12, validation_data=valid, validation_batch_size=256, verbose=0
            )
            if (accuracy := fit_result.history["val_accuracy"][0]) > best_metrics["accuracy"]:
                best_metrics = {"accuracy": accuracy, "seconds": time.perf_counter() - start_time}
        return best_metrics

    return run_training


def prepare_autogluon(features_path: str, time_limit: str) -> Workload:
    """Return a workload that fits AutoGluon's default preset on our features, training rows and validation
    rows.
    """
    from autogluon.tabular import TabularPredictor

    # AutoGluon would import these during the timing, and silently skip any that is missing.
    for module_name in ("lightgbm", "catboost", "xgboost", "torch._dynamo", "fastai.tabular.all"):
        importlib.import_module(module_name)
    rows = pd.read_parquet(features_path)
    partitions = rows.pop("part")
    train, valid, test = (rows[partitions == partition] for partition in ("train", "valid", "test"))

    def run_training() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as directory:
            predictor = TabularPredictor("label", eval_metric="accuracy", path=directory)
            predictor.fit(train, valid, time_limit=int(time_limit), num_cpus=1, num_gpus=0)
            predicted = predictor.predict(test.drop(columns="label"))
        return {"accuracy": float((predicted == test["label"]).mean())}

    return run_training


if __name__ == "__main__":
    run_workload(globals())
