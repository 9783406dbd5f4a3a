"""Time a tuning study on the first `temporal` fold: trials per minute, CPU time and validation loss.

The time includes the features and the selection of the ensemble, but not the imports or reading the log.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import typer

from harness.fitting.jobs import iter_job_groups
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.trainer import Trainer
from harness.fitting.tuning import study  # noqa: F401  (imports Optuna before the timer starts)
from harness.fitting.tuning.candidates import tune_settings
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.problems.problem import Problem
from harness.problems.resolution import resolve_task_and_protocol


def measure_cpu_seconds() -> float:
    """Return the CPU time of this process and of its workers."""
    process = psutil.Process()
    return sum(sum(member.cpu_times()[:4]) for member in [process, *process.children(recursive=True)])


def main(
    log: str = "sepsis",
    model: str = "lstm",
    task: str = "next-activity",
    trials: int = 10,
    device: str = "auto",
    trial_jobs: int = 1,
) -> None:
    """Run a new study of `model`, and print its duration and its losses."""
    problem = Problem.from_task(
        open_log(log, Reading(), log), *resolve_task_and_protocol(task, "temporal", log)
    )
    spec = ModelSpec.from_text(model, device).select_variant(problem.head_type.kind)
    options = RunOptions(trials=trials, device=device, trial_jobs=trial_jobs)
    ((_, (job, *_)),) = iter_job_groups([problem], spec, options)
    with TemporaryDirectory() as directory:
        start_time, start_cpu_seconds = time.perf_counter(), measure_cpu_seconds()
        record = tune_settings(Trainer(job.relocate(Path(directory)))).study
        seconds, cpu_seconds = time.perf_counter() - start_time, measure_cpu_seconds() - start_cpu_seconds
    print(
        f"{model} on {log}, device {device}: {len(record.trials)} trials in {seconds:.1f} s, "
        f"{60 * len(record.trials) / seconds:.1f} trials per minute, {cpu_seconds:.1f} CPU seconds; "
        f"validation loss {record.trials[0].loss:.4f} by default, {record.best_trial.loss:.4f} at best"
    )


if __name__ == "__main__":
    typer.run(main)
