"""Train `snap` on the first `cv5` fold of a log, and print its test scores. It is for slow backbones.

Usage: python -m benchmarks.snap_fold LOG SETTINGS CHECKPOINT_DIRECTORY. An interrupted run resumes.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import joblib
from sklearn.metrics import accuracy_score, f1_score

from harness.fitting.model_spec import ModelSpec
from harness.fitting.prediction import predict_test_rows
from harness.fitting.training_data import TaskFoldData, build_training_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task
from zoo.model import Runtime
from zoo.models.snap.model import Snap
from zoo.settings import get_defaults


def print_epoch(epoch: int, best_loss: float) -> bool:
    """Print the best validation loss so far, and let training continue."""
    print(f"epoch {epoch + 1}: best loss {best_loss:.5f}, {time.process_time():.0f} CPU-s", flush=True)
    return True


def main(log_name: str, settings: str, checkpoint_directory: str) -> None:
    problem = Problem.from_task(open_log(log_name), find_task("next-activity"), find_protocol("cv5"))
    fold = TaskFoldData.from_problem(problem, problem.splits[0])
    data, (scorer,) = build_training_data(problem.events, [fold])
    runtime = Runtime(device="auto", threads=joblib.cpu_count(), scratch=Path(checkpoint_directory))
    snap = Snap(get_defaults(ModelSpec.from_text(f"snap:{settings}").space), runtime)
    snap.fit(replace(data, report=print_epoch))
    table = predict_test_rows(snap, problem.events, fold, scorer.head)
    table.to_parquet(Path(checkpoint_directory) / "predictions.parquet")
    accuracy = accuracy_score(table["truth"], table["prediction"])
    f1_weighted = f1_score(table["truth"], table["prediction"], average="weighted")
    print(f"best epoch {snap.best_epoch_count}: accuracy {accuracy:.4f}, weighted F1 {f1_weighted:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
