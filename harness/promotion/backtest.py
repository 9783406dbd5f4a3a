"""Backtest models on the part of a log after a cutoff, and fit models on the part before it."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from harness.fitting.fits import FitFailure, run_job
from harness.fitting.jobs import build_final_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.prediction import predict_test_rows
from harness.fitting.training_data import TaskFoldData
from harness.logs.log import Log
from harness.packaging.pyfunc import build_model_metadata
from harness.problems.problem import Problem
from harness.problems.protocols.final import get_final_protocol
from harness.problems.protocols.live import RollingOriginBacktest
from harness.problems.protocols.protocol import Cutoff, Protocol
from harness.problems.protocols.temporal import Temporal
from harness.problems.tasks.task import Task, UnsuitableError
from zoo.data.events import Events
from zoo.data.timezones import parse_timezone
from zoo.inference.predictor import Predictor
from zoo.model import Kind
from zoo.storage import load_model


@dataclass(frozen=True)
class Backtest:
    """A problem whose test rows are after `cutoff`, a timestamp in microseconds since the epoch."""

    problem: Problem
    cutoff: int

    @classmethod
    def from_cutoff(
        cls,
        log: Log,
        task: Task,
        kind: Kind,
        cutoff: int,
        horizon: int | None,
        extend_to_log_end: bool = False,
    ) -> Self:
        """Build the backtest for a model with target type `kind`.

        A time-to-event task is evaluated on open cases, as `predict` uses it, whatever protocol the model
        was trained under.

        Args:
            horizon: The maximum follow-up time in microseconds, or `None` to derive it from the log.

        Raises:
            UnsuitableError: The log has no test rows after `cutoff`.
        """
        test_period = Cutoff(cutoff, horizon or 0, extend_to_log_end)
        protocol: Protocol = Temporal(name="temporal", cutoff=test_period)
        if task.live and kind is not Kind.CLASS:
            protocol = RollingOriginBacktest(name="live", cutoff=test_period)
        return cls(Problem.from_task(log, task, protocol), cutoff)

    @property
    def labelled_case_count(self) -> int:
        """The number of test cases with an observed label, which excludes those censored at the horizon."""
        problem, sequences = self.problem, []
        for split in problem.splits:
            is_observed = split.test
            if split.as_of is not None and problem.label.deadline is None:
                is_observed = is_observed & (problem.label.known_at < split.as_of + split.horizon)
            sequences.append(problem.events.sequence[is_observed])
        return len(np.unique(np.concatenate(sequences)))

    def predict_test_rows(self, predictor: Predictor, events: Events | None = None) -> pd.DataFrame:
        """Predict the test rows of all folds.

        Args:
            events: The problem's events read with the predictor's schema, if that schema differs.
        """
        problem, model, head = self.problem, predictor.model, predictor.metadata.head
        events = problem.events if events is None else events
        folds = (TaskFoldData.from_problem(problem, split) for split in problem.splits)
        tables = (predict_test_rows(model, events, data, head, verify_causality=False) for data in folds)
        return problem.concat_folds(tables)

    def fit_at_cutoff(self, task: Task, is_live: bool, spec: ModelSpec, options: RunOptions) -> Predictor:
        """Fit a final model on the events up to `cutoff`. Cases with later events count as open."""
        log, events, status = self.problem.log, self.problem.log.events, self.problem.log.case_status
        if not (is_visible := events.time <= self.cutoff).any():
            cutoff = format_timestamp(self.cutoff, self.problem.log.schema.timezone)
            raise UnsuitableError(f"the log has no event up to the cutoff {cutoff}")
        is_open = (status.is_open | ~is_visible[events.last_rows])[is_visible[events.first_rows]]
        maybe_completed = np.zeros_like(is_open)
        status = replace(status, is_open=is_open, export_time=self.cutoff, maybe_completed=maybe_completed)
        log = replace(log, events=events.take(is_visible), case_status=status)
        return fit_predictor(Problem.from_task(log, task, get_final_protocol(is_live)), spec, options)


def format_timestamp(timestamp: int, timezone: str | None) -> str:
    """Format microseconds since the epoch as ISO 8601, with an offset if `timezone` is known."""
    return pd.Timestamp(timestamp, unit="us", tz=parse_timezone(timezone) if timezone else None).isoformat()


class FitError(Exception):
    """A `FitFailure` raised as an exception, with the original traceback as a note."""

    def __init__(self, failure: FitFailure) -> None:
        super().__init__(failure.message)
        self.add_note(failure.details)


def fit_predictor(problem: Problem, spec: ModelSpec, options: RunOptions) -> Predictor:
    """Fit a final model on all the data of `problem`, without the fit cache. Raise `FitError` on failure."""
    with tempfile.TemporaryDirectory() as directory:
        fit = run_job(build_final_job([problem], spec, options).relocate(Path(directory)))
        if isinstance(fit, FitFailure):
            raise FitError(fit)
        return Predictor(build_model_metadata(problem, fit), load_model(fit.model_directory))
