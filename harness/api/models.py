"""The API functions that fit, load, evaluate and promote one model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.api.arguments import apply_ranking_metric, to_list
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource
from harness.problems.deadline_config import DeadlineFields, HolidayItems
from harness.problems.tasks.task import find_task
from zoo.devices import resolve_device
from zoo.model import Kind

if TYPE_CHECKING:
    from harness.api.fitted_model import FittedModel
    from harness.fitting.user_models.arguments import ModelArgument
    from harness.store.aliases import Aliases


def fit(
    log: LogSource,
    task: str = "next-activity",
    model: ModelArgument = "auto",
    *,
    metric: str | None = None,
    trials: int | None = None,
    time_budget: float | None = None,
    presets: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    trial_jobs: int = 1,
    reading: Reading | None = None,
) -> FittedModel:
    """Fit one model on the whole log, as a champion is fitted. It needs no store, and writes no file.

    No test score is computed; use `benchmark` for that. A time task is trained as with `live` if
    the model predicts survival functions, and otherwise as regression.

    Args:
        log: The training events. They can include open cases.
        task: The task, such as `"remaining-time"` or `"outcome:occurs=Reject order"`.
        model: A name or `.py` file with optional settings, such as `"lightgbm:leaves=31"`, or a class.
        metric: The metric for tuning and early stopping. The default is the task's metric.
        trials: The number of Optuna trials. By default, only the grids and ranges in `model` are tuned.
        time_budget: The time limit in seconds, including tuning.
        presets: A YAML file of presets, which `model` selects as in `"lightgbm:preset=NAME"`.
        seed: The random seed for the model and its tuning.
        device: `"auto"`, `"cpu"` or `"cuda"`.
        trial_jobs: The number of trials that run in parallel, sharing the cores or the GPU.
        reading: The options for reading the log.

    Example:
        model = api.fit(events, task="next-activity", model="lightgbm")
        model.predict(events)
    """
    from harness.api.fitted_model import fit_model
    from harness.fitting.model_spec import ModelSpec
    from harness.fitting.options import RunOptions
    from harness.fitting.tuning.presets import Presets

    resolve_device(device)
    base_task, spec = find_task(task), ModelSpec.from_text(model, device, Presets.from_file(presets))
    live_task = base_task.live if Kind.TIME in spec.model_class.variant(Kind.TIME).kinds else None
    options = RunOptions(trials, time_budget, seed, device, trial_jobs=trial_jobs)
    resolved_task = apply_ranking_metric(live_task or base_task, metric)
    return fit_model(open_log(log, reading), resolved_task, live_task is not None, spec, options)


def load(model_uri: str | Path) -> FittedModel:
    """Load a saved or registered model.

    Args:
        model_uri: A directory that `FittedModel.save` wrote, or a URI such as `models:/<name>@champion`.
    """
    from harness.api.fitted_model import load_fitted_model

    return load_fitted_model(model_uri)


def evaluate(
    model_uri: str,
    log: LogSource,
    reading: Reading | None = None,
    *,
    deadline: str | None = None,
    working_hours: str | None = None,
    holidays: HolidayItems = (),
    pause_status: str | Sequence[str] = (),
    daily_budget: int | None = None,
    worklist: str | Path | Sequence[str | Path] = (),
) -> dict[str, Any]:
    """Score a model on the events after its training data, and record the scores as an MLflow run.

    Args:
        model_uri: The model's URI or directory.
        log: A later export, with the completed cases.
        reading: The options for reading the log.
        deadline: An SLA as for `predict`, at which the model's daily worklists are also scored.
        working_hours: The calendar of a `deadline` in working time, as for `predict`.
        holidays: The holidays of that calendar, as for `predict`.
        pause_status: The statuses during which the deadline's clock is stopped.
        daily_budget: The number of cases that are picked from each worklist, for `recall_at_k`. By default,
            it is the number of late cases divided by the number of worklists.
        worklist: Files that `predict` wrote with a deadline, or their directories or glob patterns. Their
            risks are scored instead of the model's, which then only determines how `log` is read.

    Returns:
        A dict with `retrain` (a boolean), `because` (the reasons), `comparison` (the current, baseline
        and benchmark scores), all `scores`, and the `drift` in activities and columns. With `deadline` or
        `worklist`, `deadline` holds the scores of the risks and of the spreadsheet rules. With `worklist`,
        `comparison`, `scores` and `drift` are absent.

    Example:
        api.evaluate("models:/orders-remaining-time@champion", events, worklist="worklists/*.xlsx")
    """
    from harness.promotion.monitoring import evaluate_model, evaluate_worklists

    fields = DeadlineFields.from_arguments(deadline, working_hours, holidays, pause_status, daily_budget)
    paths = to_list(worklist or ())
    config = fields.build_deadline_config(has_issued_deadlines=bool(paths))
    if config and paths:
        return evaluate_worklists(model_uri, log, reading or Reading(), config, paths)
    return evaluate_model(model_uri, log, reading or Reading(), config)


def promote(name: str) -> str:
    """Move the alias `@champion` of the model `name` to its `@challenger`, and return a message."""
    with _open_aliases(name) as aliases:
        return aliases.promote_challenger()


def rollback(name: str) -> str:
    """Move the alias `@champion` of the model `name` to its previous version, and return a message."""
    with _open_aliases(name) as aliases:
        return aliases.roll_back()


@contextmanager
def _open_aliases(name: str) -> Iterator[Aliases]:
    """Yield the aliases of the registered model `name`, while holding the store's shared lock."""
    from harness.store.aliases import Aliases
    from harness.store.connection import Store, translate_store_errors
    from harness.store.locks import acquire_shared_lock

    store = Store.open(create=False)
    store.require_writable()
    with translate_store_errors(), acquire_shared_lock(store):
        yield Aliases.from_name_or_uri(store, name)
