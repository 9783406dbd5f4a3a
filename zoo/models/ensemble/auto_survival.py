"""The survival variant of `auto`."""

from zoo.data.events import Array, Events
from zoo.model import Kind, Model, Target, Training
from zoo.models.baseline_hazard import LifeTableSurvival
from zoo.models.ensemble.auto import Auto
from zoo.models.ensemble.members import EnsembleMember, OutputType
from zoo.models.kaplan_meier import MarkovSurvival
from zoo.models.trees.lightgbm_survival import LightGBMSurvival
from zoo.models.trees.survival_forest import SurvivalForest

# Validation landmarks come from few cases, and from the training period. Weights selected on them generalize
# worse in time than fixed weights, so the initial weights are large and dominate the selection. The learners
# are half their standalone size, because each one's initial fit and refit are averaged.
_MEMBERS = [
    EnsembleMember(LifeTableSurvival, {}, {OutputType.SURVIVAL: 0}),
    EnsembleMember(MarkovSurvival, {}, {OutputType.SURVIVAL: 15}),
    EnsembleMember(
        LightGBMSurvival,
        {"landmarks": 12_000, "learning_rate": 0.15},
        {OutputType.SURVIVAL: 75},
        is_bagged=True,
    ),
    EnsembleMember(SurvivalForest, {"trees": 20}, {OutputType.SURVIVAL: 60}, is_bagged=True),
]


class AutoSurvival(Auto):
    """Weighted mean of a life table, its LightGBM and forest corrections, and a Markov model."""

    version = 5
    kinds = frozenset({Kind.TIME})
    requirements = ("lightgbm", "scipy")

    @classmethod
    def built_from(cls) -> list[type[Model]]:
        return [Auto, *(member.model for member in _MEMBERS)]

    def get_members(self, data: Training) -> list[EnsembleMember]:
        return _MEMBERS

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        return self._average_members(target, lambda model: model.survival(events, rows, silence, target))
