"""Fit quasi-random settings on development logs, and cache their outputs for `benchmarks.tuning_portfolio`.

A development log is a sample of the cases of a public log that end before its test period. It gets a temporal
split of its own, so no published test row is read. None of these logs is in the suite `tuning`.

    python -m benchmarks.tuning_candidates CACHE_DIRECTORY
"""

import pickle
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from harness.fitting.model_spec import ModelSpec
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import Log, open_log
from harness.problems.problem import Problem
from harness.problems.resolution import resolve_task_and_protocol
from zoo.data.events import Array
from zoo.settings import Choice, Range, Settings, Space, get_defaults

LOGS = ("bpic13-incidents", "bpic20-international", "bpic12-w-complete", "servicenow", "bpic12-a")
TASKS = ("next-activity", "remaining-time")
CANDIDATE_COUNTS = {"lightgbm": 17, "lstm": 12}
SAMPLE_EVENTS = 7_000


class CandidateFit(NamedTuple):
    """The outputs of one candidate's settings for the validation and holdout rows of a development log."""

    settings: Settings
    valid_output: Array
    holdout_output: Array
    cpu_seconds: float


def sample_development_log(name: str) -> Log:
    """Sample about `SAMPLE_EVENTS` events, as whole cases that end before the test period of any task."""
    log = open_log(name)
    events, status = log.events, log.case_status
    problems = [Problem.from_task(log, *resolve_task_and_protocol(task, "temporal", name)) for task in TASKS]
    is_visible = np.logical_and.reduce([problem.splits[0].visible for problem in problems])
    cases = np.random.default_rng(0).permutation(
        np.flatnonzero(is_visible[events.last_rows] & ~status.is_open)
    )
    cases = cases[np.cumsum(events.position[events.last_rows][cases] + 1) <= SAMPLE_EVENTS]
    events, no_cases = events.take(np.isin(events.sequence, cases)), np.zeros(len(cases), dtype=bool)
    status = replace(
        status,
        is_open=no_cases,
        maybe_completed=no_cases,
        is_cancelled=np.False_,
        export_time=int(events.time.max()),
    )
    return replace(log, events=events, case_status=status)


def iter_problems() -> Iterator[Problem]:
    """Yield each task on each development log, under `temporal`."""
    for name in LOGS:
        log = sample_development_log(name)
        for task in TASKS:
            yield Problem.from_task(log, *resolve_task_and_protocol(task, "temporal", name))


def sample_settings(space: Space, count: int) -> list[Settings]:
    """Return the defaults of `space`, then `count - 1` points of a scrambled Halton sequence over it."""
    tuned = {name: setting for name, setting in space.items() if isinstance(setting, Choice | Range)}

    def decode_value(setting: Choice | Range, fraction: float) -> object:
        if isinstance(setting, Choice):
            return setting.options[int(fraction * len(setting.options))]
        low, high = setting.low, setting.high
        value = low * (high / low) ** fraction if setting.log else low + fraction * (high - low)
        return round(value) if isinstance(setting.default, int) else float(f"{value:.2g}")

    points = qmc.Halton(len(tuned), rng=0).random(count - 1).tolist()
    samples = [
        dict(zip(tuned, map(decode_value, tuned.values(), point, strict=True), strict=True))
        for point in points
    ]
    return [get_defaults(space) | sample for sample in [{}, *samples]]


def get_cache_path(cache_directory: Path, problem: Problem, family: str, index: int) -> Path:
    """Return the file of the `CandidateFit` of candidate `index`."""
    return cache_directory / f"{problem.log.name}.{problem.task.name}.{family}.{index}.pickle"


def fit_candidate(problem: Problem, family: str, index: int) -> CandidateFit:
    """Fit candidate `index` of the model `family` on the training rows of `problem`."""
    spec, start_time = ModelSpec.from_text(family).select_variant(problem.head_type.kind), time.process_time()
    data, (scorer,) = build_first_fold_data(problem)
    model = spec.model_class(sample_settings(spec.space, CANDIDATE_COUNTS[family])[index])
    model.fit(data)
    test_rows = np.flatnonzero(problem.splits[0].test)
    valid_output = scorer.head.predict_output(model, scorer.prefixes)
    holdout_output = model.predict(problem.events, test_rows, scorer.head.target)
    return CandidateFit(model.settings, valid_output, holdout_output, time.process_time() - start_time)


def main(cache_directory: Path) -> None:
    """Fit the candidates that are not in `cache_directory`, in order of their index."""
    cache_directory.mkdir(parents=True, exist_ok=True)
    problems = list(iter_problems())
    for index in range(max(CANDIDATE_COUNTS.values())):
        for family in (family for family, count in CANDIDATE_COUNTS.items() if index < count):
            start_time = time.process_time()
            for problem in problems:
                if not (path := get_cache_path(cache_directory, problem, family, index)).exists():
                    path.write_bytes(pickle.dumps(tuple(fit_candidate(problem, family, index))))
            print(
                f"{family} candidate {index}: {time.process_time() - start_time:.1f} CPU seconds", flush=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
