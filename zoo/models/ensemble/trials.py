"""The weighted average of the models of several tuning trials."""

from collections.abc import Sequence
from pathlib import Path

from zoo.data.events import Array, Events
from zoo.model import Model, Target, Training, find_input_attributes
from zoo.models.ensemble.weights import average_outputs
from zoo.storage import load_model, read_json, save_model, write_json


class TrialEnsemble(Model):
    """The weighted mean of the outputs of `members`: fitted models of one class with different settings.

    The tuner fits the members, and `combine_models` builds the ensemble. Predictions are explained by
    counterfactuals, because the members may have different features.
    """

    members: list[Model]
    weights: list[float]

    @property
    def sees_future(self) -> bool:
        return any(member.sees_future for member in self.members)

    def fit(self, data: Training) -> None:
        for member in self.members:
            member.fit(data)

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        return average_outputs(
            (member.predict(events, rows, target) for member in self.members), self.weights
        )

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        outputs = (member.survival(events, rows, silence, target) for member in self.members)
        return average_outputs(outputs, self.weights)

    def list_input_attributes(self) -> set[str] | None:
        declarations = [find_input_attributes(member) for member in self.members]
        return None if None in declarations else {name for names in declarations for name in names or ()}

    def save(self, folder: Path) -> None:
        for index, member in enumerate(self.members):
            save_model(member, folder / f"member{index}")
        write_json(folder / "ensemble.json", {"weights": self.weights})

    def load(self, folder: Path) -> None:
        self.weights = read_json(folder / "ensemble.json")["weights"]
        self.members = [load_model(folder / f"member{i}", self.runtime) for i in range(len(self.weights))]


def combine_models(models: Sequence[Model], weights: Sequence[float]) -> Model:
    """Return the `TrialEnsemble` of fitted `models` with `weights` that sum to 1, or the only model."""
    if len(models) == 1:
        return models[0]
    ensemble = TrialEnsemble(runtime=models[0].runtime)
    # Members with the same encoding are adjacent, so that they reuse the cached feature matrix.
    order = sorted(range(len(models)), key=lambda index: str(models[index].settings.get("encoding")))
    ensemble.members, ensemble.weights = [models[i] for i in order], [weights[i] for i in order]
    return ensemble


def get_trained_class(model: Model) -> type[Model]:
    """Return the class of `model` or, for a `TrialEnsemble`, that of its members."""
    return type(model.members[0] if isinstance(model, TrialEnsemble) else model)
