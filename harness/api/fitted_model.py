"""A fitted model as a Python object, which needs no benchmark or store."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pandas as pd

from harness.api import forecasts, predictions
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.logs.log import Log
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource
from harness.packaging.loading import load_packaged_predictor
from harness.packaging.pyfunc import build_input_example, load_input_example, save_pyfunc
from harness.problems.problem import Problem
from harness.problems.protocols.final import get_final_protocol
from harness.problems.tasks.task import Task
from harness.promotion.backtest import FitError, fit_predictor
from harness.store.loading import open_model_directory
from zoo.errors import UserError
from zoo.inference.open_cases import AsOf, OpenCases
from zoo.inference.predictor import Predictor
from zoo.inference.worklist import tabulate_open_cases
from zoo.models.ensemble.trials import get_trained_class
from zoo.storage import save_model


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """The fitted model that `api.fit` and `api.load` return.

    Its methods take a log with the columns of the training log, and predict for the open cases. With
    `reading=api.Reading(end_activity="none")`, they predict for all cases.
    """

    _predictor: Predictor
    _input_example: pd.DataFrame

    @property
    def task(self) -> str:
        """The name of the model's task."""
        return self._predictor.metadata.task

    def predict(
        self,
        log: LogSource,
        reading: Reading | None = None,
        *,
        demand: bool = False,
        explain: bool = False,
        as_of: AsOf = None,
        deadline: str | None = None,
        working_hours: str | None = None,
        holidays: str | Path | Sequence[str | date] = (),
        pause_status: str | Sequence[str] = (),
        show: str | Sequence[str] = (),
        out: str | Path | None = None,
        out_table: str | None = None,
    ) -> pd.DataFrame:
        """Return one row for each open case. The arguments are those of `api.predict`."""
        return predictions.predict(
            self._predictor,
            log,
            reading,
            demand,
            explain,
            as_of=as_of,
            deadline=deadline,
            working_hours=working_hours,
            holidays=holidays,
            pause_status=pause_status,
            show=show,
            out=out,
            out_table=out_table,
        )

    def predict_proba(
        self, log: LogSource, reading: Reading | None = None, as_of: AsOf = None
    ) -> pd.DataFrame:
        """Return the open cases' class probabilities, indexed by case id, with one column for each class.

        For a time task, each column is a duration, and holds the probability that the event occurs within it.
        """
        cases = self._read_cases(log, reading, as_of)
        return tabulate_open_cases(cases, self._predictor.build_probability_table)

    def explain(self, log: LogSource, reading: Reading | None = None, as_of: AsOf = None) -> pd.DataFrame:
        """Return each open case's feature attributions as `fact`, `value` and `effect`, largest first.

        A positive effect supports the predicted class, or increases the prediction. Effects are comparable
        only within one model, and are not causal effects in the process.
        """
        cases = self._read_cases(log, reading, as_of)
        return tabulate_open_cases(cases, self._predictor.build_contribution_table)

    def forecast(
        self,
        log: LogSource,
        reading: Reading | None = None,
        *,
        as_of: AsOf = None,
        by: str | None = None,
        period: str | None = None,
        periods: int | None = None,
        holidays: str | Path | Sequence[str | date] = (),
        arrival_scale: float = 1,
        cases: str | Path | Iterable[object] | None = None,
        out: str | Path | None = None,
        out_table: str | None = None,
    ) -> pd.DataFrame:
        """Forecast closings and backlog for each future period. The arguments are those of `api.forecast`."""
        return forecasts.forecast(
            self._predictor,
            log,
            reading,
            as_of=as_of,
            by=by,
            period=period,
            periods=periods,
            holidays=holidays,
            arrival_scale=arrival_scale,
            cases=cases,
            out=out,
            out_table=out_table,
        )

    def save(self, folder: str | Path) -> Path:
        """Write the model as an MLflow pyfunc to the directory `folder`, and return its path.

        It must be new or empty. `api.load`, `ppm-zoo predict` and `mlflow models serve -m` accept it.
        """
        path, predictor = Path(folder).expanduser(), self._predictor
        model_class = get_trained_class(predictor.model)
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(
                f"{path} already exists and is not an empty directory. Remove it, or use another path."
            )
        with tempfile.TemporaryDirectory() as temp_directory:
            weights_path, pyfunc_path = Path(temp_directory, "weights"), Path(temp_directory, "pyfunc")
            save_model(predictor.model, weights_path)
            save_pyfunc(pyfunc_path, weights_path, predictor.metadata, model_class, self._input_example)
            shutil.copytree(pyfunc_path, path, dirs_exist_ok=True)
        return path

    def _read_cases(self, log: LogSource, read_options: Reading | None, as_of: AsOf) -> OpenCases:
        cases = predictions.read_open_cases(self._predictor, log, read_options, as_of)
        predictions.log_warnings(cases.warnings)
        return cases

    def __repr__(self) -> str:
        return f"FittedModel({type(self._predictor.model).__name__}, task={self.task!r})"


def fit_model(log: Log, task: Task, is_live: bool, spec: ModelSpec, options: RunOptions) -> FittedModel:
    """Fit `spec` on all of `log`, as a champion is fitted. `is_live` selects survival training."""
    problem = Problem.from_task_or_fail(log, task, get_final_protocol(is_live))
    if reason := spec.get_unsupported_reason(problem.head_type.kind, problem.events):
        raise UserError(f"{spec.name} does not support {task.name}: {reason}. Choose another model.")
    try:
        return FittedModel(fit_predictor(problem, spec, options), build_input_example(problem))
    except FitError as error:
        raise UserError(f"{spec.name} failed on {task.name}: {error}") from error


def load_fitted_model(model_uri: str | Path) -> FittedModel:
    """Load the packaged model at `model_uri`, a local directory or an MLflow model URI."""
    with open_model_directory(model_uri) as directory:
        return FittedModel(load_packaged_predictor(directory), load_input_example(directory))
