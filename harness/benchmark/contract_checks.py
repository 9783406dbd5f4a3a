"""Check a model against the model contract, on small simulated logs. A violation raises `ContractError`."""

import tempfile
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.common.pickles import contains_pickle
from harness.fitting.model_spec import ModelSpec
from harness.fitting.prediction import check_causality, check_truncation_invariance
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import Log, open_log
from harness.logs.simulators.orders import simulate_orders
from harness.logs.simulators.traces import build_trace_table
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.protocols.final import OpenCaseFinalFit
from harness.problems.tasks.task import find_task
from zoo.data.events import Array, Events
from zoo.inference.explain import compute_contributions
from zoo.inference.heads.base import ContractError, OutputHead, Prefixes
from zoo.model import Kind, Labels, Model, Runtime, find_input_attributes
from zoo.settings import Choice, Range, get_defaults
from zoo.storage import load_model, save_model

#: The task and protocol that test each target type.
TASK_AND_PROTOCOL_BY_KIND = {
    Kind.CLASS: ("next-activity", find_protocol("cv5")),
    Kind.NUMBER: ("remaining-time", find_protocol("cv5")),
    Kind.TIME: ("remaining-time", OpenCaseFinalFit()),
}
# The limit on a deterministic log, as a fraction of the loss of the best constant prediction.
_MAX_RELATIVE_LOSS = 0.2


class CheckResult(NamedTuple):
    """One row of the output of `check_model`. `status` is `passed`, `failed` or `declined`."""

    kind: str
    check: str
    status: str
    reason: str = ""


@cache
def _get_order_log() -> Log:
    return open_log(simulate_orders(100).table)


def _read_events(table: pd.DataFrame) -> Events:
    """Read `table` with the schema of the log that `ModelUnderTest.fitted_model` is trained on."""
    return _get_order_log().schema.read_events(table)


def _get_all_prefixes(events: Events) -> Prefixes:
    return Prefixes.from_rows(events, np.arange(len(events)))


class _FittedModel(NamedTuple):
    model: Model
    labels: Labels
    head: OutputHead
    validation_prefixes: Prefixes

    def predict(self, prefixes: Prefixes) -> Array:
        return self.head.predict_validated_output(self.model, prefixes)


@dataclass(frozen=True, eq=False)
class ModelUnderTest:
    """A model spec, and the target type for which it is checked."""

    spec: ModelSpec
    kind: Kind

    def fit_on_log(self, log: Log) -> _FittedModel:
        """Fit a new model with the default settings on fold 0 of `log`."""
        task, protocol = TASK_AND_PROTOCOL_BY_KIND[self.kind]
        data, (scorer,) = build_first_fold_data(Problem.from_task(log, find_task(task), protocol))
        model = self.spec.model_class(get_defaults(self.spec.space), Runtime())
        model.fit(data)
        return _FittedModel(model, data.only, scorer.head, scorer.prefixes)

    @cached_property
    def fitted_model(self) -> _FittedModel:
        """The model fitted on the simulated order log, shared by the checks."""
        return self.fit_on_log(_get_order_log())


def check_defaults_in_search_space(subject: ModelUnderTest) -> None:
    """Check that the default of each `Range` and `Choice` setting is in its search space."""
    for name, setting in subject.spec.model_class.space.items():
        message = f"the default of setting {name}, {setting.default!r}, is not in"
        if isinstance(setting, Range) and not setting.low <= setting.default <= setting.high:
            raise ContractError(f"{message} its range [{setting.low}, {setting.high}]")
        if isinstance(setting, Choice) and setting.default not in setting.options:
            raise ContractError(f"{message} its options {setting.options}")


def check_learns_deterministic_log(subject: ModelUnderTest) -> None:
    """Check that the validation loss is low on a log in which the prefix determines every label."""
    # The activity after C, and the remaining time, depend on the first activity.
    fit = subject.fit_on_log(open_log(build_trace_table(["ACDEFG", "BCH"] * 100)))
    loss = fit.labels.loss(fit.predict(fit.validation_prefixes))
    if not loss < (max_loss := 1.001 if fit.model.trivial else _MAX_RELATIVE_LOSS):
        raise ContractError(
            f"the loss on a deterministic log is {loss:.0%} of a constant's; expected below {max_loss:.0%}"
        )


def check_seeded_fit_is_reproducible(subject: ModelUnderTest) -> None:
    """Check that two fits with the same seed give identical predictions."""
    prefixes = _get_all_prefixes(_get_order_log().events)
    first_fit, second_fit = subject.fitted_model, subject.fit_on_log(_get_order_log())
    if not np.array_equal(first_fit.predict(prefixes), second_fit.predict(prefixes)):
        raise ContractError("two fits with one seed differ; seed every generator with self.runtime.seed")


def check_save_load_round_trip(subject: ModelUnderTest) -> None:
    """Check that the saved model contains no pickle, and predicts the same after loading."""
    fit, prefixes = subject.fitted_model, _get_all_prefixes(_get_order_log().events)
    with tempfile.TemporaryDirectory() as directory:
        save_model(fit.model, Path(directory))
        paths = filter(Path.is_file, Path(directory).rglob("*"))
        if pickle_files := ", ".join(path.name for path in paths if contains_pickle(path.read_bytes())):
            raise ContractError(f"{pickle_files} contains a pickle, which is unsafe; use JSON or safetensors")
        loaded_output = fit.head.predict_validated_output(load_model(Path(directory)), prefixes)
    if not np.allclose(loaded_output, fit.predict(prefixes), atol=1e-6):
        raise ContractError("predictions differ by over 1e-6 after save and load; save all fitted state")


def check_accepts_unseen_input(subject: ModelUnderTest) -> None:
    """Check that the model gives valid output for unseen activities and missing attributes."""
    table = build_trace_table([["Receive order", "Never seen", "Check credit"], ["Also new"]])
    subject.fitted_model.predict(_get_all_prefixes(_read_events(table)))


def check_declares_input_attributes(subject: ModelUnderTest) -> None:
    """Check that the attributes that `list_input_attributes` omits do not affect the predictions."""
    fit, events = subject.fitted_model, _get_order_log().events
    if (names := find_input_attributes(fit.model)) is None:
        return
    attributes = {name: column for name, column in events.attributes.items() if name in names}
    output = fit.predict(_get_all_prefixes(replace(events, attributes=attributes)))
    if not np.allclose(output, fit.predict(_get_all_prefixes(events)), atol=1e-6):
        raise ContractError(
            f"predictions depend on attributes besides list_input_attributes, {sorted(names)}"
        )


def check_explains_predictions(subject: ModelUnderTest) -> None:
    """Check that some feature contributes to some prediction, unless the model is a dummy model."""
    fit = subject.fitted_model
    events = _read_events(simulate_orders(12, seed=1).table.groupby("case", observed=True).head(2))
    effects = compute_contributions(fit.model, Prefixes.from_last_rows(events), fit.head).effects
    if not ((np.abs(effects) > 1e-6).any() or fit.model.trivial):
        raise ContractError("no feature contributes to any prediction; expected predict to depend on events")


def check_predictions_are_causal(subject: ModelUnderTest) -> None:
    """Check that truncating the cases at any length leaves the earlier predictions unchanged."""
    fit, table = subject.fitted_model, simulate_orders(12, seed=1).table
    # With equal timestamps within a case, the model must use the row order.
    tied_table = table.assign(timestamp=table.groupby("case", observed=True)["timestamp"].transform("min"))
    for events in map(_read_events, (table, tied_table)):
        prefixes = _get_all_prefixes(events)
        output = fit.predict(prefixes)
        for length in range(1, events.lengths.max()):
            check_truncation_invariance(fit.model, prefixes, output, fit.head, events.position < length)


def check_long_sequence_row_subset(subject: ModelUnderTest) -> None:
    """Check on one long sequence that predictions are causal and independent of the other requested rows."""
    fit, events = subject.fitted_model, _read_events(simulate_orders(70, seed=2).table.assign(case="one"))
    output, rows = fit.predict(_get_all_prefixes(events)), np.array([0, 191, 192, 400])
    check_causality(fit.model, _get_all_prefixes(events), output, fit.head)
    if fit.head.find_changed_rows(output[rows], fit.predict(Prefixes.from_rows(events, rows))).any():
        raise ContractError(f"the predictions for rows={rows.tolist()} change if all rows are requested")


def check_fits_constant_target(subject: ModelUnderTest) -> None:
    """Check that a constant label can be fitted, and that a regression predicts it within 20%."""
    fit = subject.fit_on_log(open_log(build_trace_table(["A" if subject.kind is Kind.CLASS else "AB"] * 40)))
    output = fit.predict(fit.validation_prefixes)
    if subject.kind is Kind.NUMBER and not np.allclose(output, 1 / 24, rtol=0.2):
        raise ContractError(f"predictions for the constant label {1 / 24:.4f} have an error above 20%")


#: Each check, and its name in the `check` column of the output.
CHECKS: dict[Callable[[ModelUnderTest], None], str] = {
    check_defaults_in_search_space: "defaults lie in its search space",
    check_learns_deterministic_log: "learns a learnable log",
    check_seeded_fit_is_reproducible: "repeats itself under a seed",
    check_save_load_round_trip: "survives save and load without pickles",
    check_accepts_unseen_input: "accepts unseen activities and missing attributes",
    check_declares_input_attributes: "reads only the attributes that it lists",
    check_explains_predictions: "gives reasons",
    check_predictions_are_causal: "is causal",
    check_long_sequence_row_subset: "answers for any rows of a long sequence",
    check_fits_constant_target: "copes with a constant target",
}


def check_model(spec: ModelSpec) -> pd.DataFrame:
    """Run all `CHECKS` for each target type, and return a table with the columns of `CheckResult`."""
    subjects = (ModelUnderTest(spec.select_variant(kind), kind) for kind in TASK_AND_PROTOCOL_BY_KIND)
    return pd.DataFrame([result for subject in subjects for result in _run_checks(subject)])


def _run_checks(subject: ModelUnderTest) -> Iterator[CheckResult]:
    kind = subject.kind.value
    if reason := subject.spec.default_model.declines(subject.kind, _get_order_log().events):
        yield CheckResult(kind, "", "declined", reason)
        return
    for check, name in CHECKS.items():
        try:
            check(subject)
        except ContractError as error:
            yield CheckResult(kind, name, "failed", str(error))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            yield CheckResult(kind, name, "failed", f"{error!r} at {frame.filename}:{frame.lineno}")
        else:
            yield CheckResult(kind, name, "passed")
