"""Proposes the settings of each trial: the defaults, then the model's portfolio, then TPE samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from harness.scoring.trials import StudyRecord, Trial
from zoo.settings import Choice, Range, Settings, SettingValue, Space, count_combinations, get_defaults

OPTUNA_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
# TPE samples at random until the study has this many trials.
_RANDOM_TRIAL_COUNT = 5
_MIN_IMPORTANCE_TRIALS = 3

optuna.logging.set_verbosity(optuna.logging.WARNING)


@dataclass(frozen=True)
class Search:
    """A seeded search over `space`. A proposal depends only on the earlier trials, so a study can resume."""

    space: Space
    seed: int
    #: Settings that scored well on other logs, best first.
    portfolio: Sequence[Settings] = ()

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        """The Optuna distribution of each `Choice` and `Range` setting."""
        distributions: dict[str, BaseDistribution] = {}
        for name, setting in self.space.items():
            if isinstance(setting, Choice):
                distributions[name] = CategoricalDistribution(setting.options)
            elif isinstance(setting, Range) and isinstance(setting.default, int):
                distributions[name] = IntDistribution(int(setting.low), int(setting.high), setting.log)
            elif isinstance(setting, Range):
                distributions[name] = FloatDistribution(setting.low, setting.high, setting.log)
        return distributions

    @cached_property
    def initial_params(self) -> list[Settings]:
        """The tuned settings of the first trials: the defaults, then the portfolio projected on `space`."""
        initial_params = []
        for point in [{}, *self.portfolio]:
            params = {name: _project_value(self.space[name], point.get(name)) for name in self.distributions}
            if params not in initial_params:
                initial_params.append(params)
        return initial_params

    def allows_pruning(self, number: int) -> bool:
        """Return whether trial `number` may be pruned. Initial trials and the points of a grid may not."""
        is_grid = not any(isinstance(setting, Range) for setting in self.space.values())
        return number >= len(self.initial_params) and not is_grid

    def propose_params(self, trials: Sequence[FrozenTrial]) -> Settings | None:
        """Return tuned settings that none of `trials` has, or `None` if the space is exhausted."""
        if len(trials) >= count_combinations(self.space):
            return None
        used_params = [trial.params for trial in trials]
        return next(params for params in self._iter_proposals(trials) if params not in used_params)

    def _iter_proposals(self, trials: Sequence[FrozenTrial]) -> Iterator[Settings]:
        yield from self.initial_params
        seed = (self.seed * 10_007 + len(trials)) % 2**32
        # A copy in memory, so that rejected duplicates are not recorded.
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIAL_COUNT)
        study = optuna.create_study(sampler=sampler)
        study.add_trials(trials)
        yield study.ask(self.distributions).params
        study.sampler = optuna.samplers.RandomSampler(seed)
        while True:
            yield study.ask(self.distributions).params

    def build_record(self, trials: list[Trial]) -> StudyRecord:
        """Build the record of `trials`, with the importance of each tuned setting."""
        to_json = optuna.distributions.distribution_to_json
        distributions = {name: to_json(distribution) for name, distribution in self.distributions.items()}
        return StudyRecord(trials, distributions, self._compute_importances(trials))

    def _compute_importances(self, trials: list[Trial]) -> dict[str, float]:
        """Compute PED-ANOVA importances. A pruned trial counts with its last reported loss."""
        study = optuna.create_study()
        for trial in trials:
            if trial.state != "failed":
                frozen_trial = to_optuna_trial(trial, self.distributions)
                frozen_trial.state = TrialState.COMPLETE
                study.add_trial(frozen_trial)
        if len(study.trials) < _MIN_IMPORTANCE_TRIALS:
            return {}
        importances = optuna.importance.get_param_importances(study)
        return {name: float(importance) for name, importance in importances.items()}


def _project_value(setting: object, value: SettingValue | None) -> SettingValue:
    """Return the value of the tuned `setting` that is nearest to `value`, or its default if there is none."""
    assert isinstance(setting, Choice | Range)
    if isinstance(setting, Choice):
        return value if value is not None and value in setting.options else setting.default
    number = setting.default if value is None else float(value)
    return type(setting.default)(min(max(number, setting.low), setting.high))


def build_user_attrs(trial: Trial) -> dict[str, object]:
    """Return the fields of `trial` that Optuna stores as user attributes."""
    return {"scores": trial.scores, "seconds": trial.seconds, "error": trial.error}


def to_optuna_trial(trial: Trial, distributions: dict[str, BaseDistribution]) -> FrozenTrial:
    """Convert `trial`. The value of a pruned trial is its last reported loss, and a NaN becomes infinity."""
    loss = trial.loss_curve[-1][1] if trial.state == "pruned" else trial.loss
    frozen_trial = optuna.trial.create_trial(
        state=OPTUNA_STATES[trial.state],
        value=math.inf if loss is not None and math.isnan(loss) else loss,
        params={name: trial.settings[name] for name in distributions},
        distributions=distributions,
        intermediate_values=dict(trial.loss_curve),
        user_attrs=build_user_attrs(trial) | {"ensemble_weight": trial.weight},
    )
    start_time = datetime.fromtimestamp(trial.started_at)
    frozen_trial.datetime_start = start_time
    frozen_trial.datetime_complete = start_time + timedelta(seconds=trial.seconds)
    return frozen_trial


def from_optuna_trial(frozen_trial: FrozenTrial, space: Space) -> Trial:
    """Convert a finished trial of a study over `space`."""
    assert frozen_trial.datetime_start
    state = next(name for name, state in OPTUNA_STATES.items() if state is frozen_trial.state)
    return Trial(
        get_defaults(space) | frozen_trial.params,
        state,  # type: ignore[arg-type]
        frozen_trial.value if state == "complete" else None,
        loss_curve=sorted(frozen_trial.intermediate_values.items()),
        started_at=frozen_trial.datetime_start.timestamp(),
        **{name: frozen_trial.user_attrs[name] for name in ("scores", "seconds", "error")},
    )
