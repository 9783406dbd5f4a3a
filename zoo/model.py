"""The interface between a model and the harness: targets, training data and the `Model` base class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from zoo.data.events import Array, Events
from zoo.settings import Space, get_defaults


class Kind(StrEnum):
    """The target type: classification (`CLASS`), regression (`NUMBER`) or survival analysis (`TIME`)."""

    CLASS = "class"
    NUMBER = "number"
    TIME = "time"


_UNSUPPORTED_REASONS = {
    Kind.CLASS: "it does not support classification targets",
    Kind.NUMBER: "it does not support regression targets",
    Kind.TIME: "it gives no distribution for a survival target; use --protocol temporal for regression",
}


@dataclass(frozen=True)
class Target:
    """The description of a prediction target.

    A classification target has the `classes` of the training rows. Regression and survival targets are in
    `unit`. Under a class-balanced metric, the training rows are weighted by `class_weights`.
    """

    name: str
    kind: Kind
    classes: tuple[str, ...] = ()
    unit: str = ""
    class_weights: tuple[float, ...] = ()
    #: For a survival target, the ascending time grid of the survival function, in `unit`. For a regression
    #: target that is binned into classes, the bin centres.
    knots: tuple[float, ...] = ()
    #: For a survival target, whether the duration starts at the sequence's first event or at each event.
    from_start: bool = False


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled samples: row indices `rows`, labels `values` and sample `weights`, each of shape (n_samples,).

    A class label is an index into `Target.classes`, or -1 for a validation class unseen in training.
    """

    rows: Array
    values: Array
    weights: Array

    def __getitem__(self, indices: Array) -> Self:
        return type(self)(*(column[indices] for column in vars(self).values()))

    def joined(self, other: Self) -> Self:
        """Concatenate these samples with `other`, and sort the result by row index."""
        combined = type(self)(*map(np.append, vars(self).values(), vars(other).values(), strict=True))
        return combined[np.argsort(combined.rows, kind="stable")]

    def apply_class_weights(self, target: Target) -> Self:
        """Return the samples with each weight multiplied by that of its class in `target.class_weights`."""
        if not target.class_weights:
            return self
        return replace(self, weights=self.weights * np.array(target.class_weights)[self.values])


@dataclass(frozen=True, eq=False)
class Waits(Examples):
    """Right-censored samples of a survival target, with all durations in the target's unit.

    Each sample is a landmark: an observation time at which its row is the last of its sequence. `values` is
    the time from the landmark to the target event.
    """

    #: The event indicator. If false, the sample is censored and its value is a lower bound.
    ended: Array
    #: The idle time, from the row's event to the landmark.
    silence: Array
    #: The time from the landmark to the sequence's next event, or to the end of the data.
    stay: Array
    #: The time from the landmark to the end of the data.
    follow_up: Array
    #: The time from the landmark until the sample is at risk (delayed entry). It is positive only before the
    #: window of a left-truncated export, which lacks the samples with shorter durations.
    entry: Array
    #: Whether the log has the start of the sequence. If false, the sequence is older than it appears.
    has_start: Array
    #: The time from the sequence's first event to the landmark.
    age: Array
    #: The index of the sample's sequence.
    sequence: Array


class EnsembleLoss(Protocol):
    """The loss for ensemble selection, which is evaluated for many candidate ensembles at once."""

    def compute_loss_inputs(self, output: Array, valid: Examples) -> Array:
        """Extract the part of `output` that the loss on `valid` depends on. It is averaged like `output`."""

    def compute_sample_losses(self, loss_inputs: Array, valid: Examples, /) -> Array:
        """Compute the losses, shape (n_candidates, n_samples), from the candidates' stacked `loss_inputs`."""


@dataclass(frozen=True, eq=False)
class Labels:
    """The `train` and `valid` samples of one `target`, with its validation loss.

    `loss` scores the predictions for `judged.rows`. Lower is better, and the best constant prediction scores
    about 1. If `for_later` is true, the test events follow all samples, so a model may weight by recency.
    """

    target: Target
    train: Examples
    valid: Examples
    loss: Callable[[Array], float]
    ensemble_loss: EnsembleLoss
    for_later: bool = False
    #: For a survival target, landmarks sampled from `valid`. Those of `train` and `valid` are at the events.
    moments: Waits | None = None
    #: The validation samples that are not in `valid`, which is subsampled if there are very many classes.
    spare: Examples | None = None

    @property
    def judged(self) -> Examples:
        """The samples that `loss` scores: `moments` for a survival target, and otherwise `valid`."""
        return self.valid if self.moments is None else self.moments


@dataclass(frozen=True, eq=False)
class Training:
    """The argument of `Model.fit`: the `events`, without test rows, and the `labels` of each target.

    An iterative model calls `report(step, loss)` after each step, and stops if it returns false, which means
    that the time budget is spent. The tuner may also prune a trial by raising an exception from it.
    """

    events: Events
    labels: tuple[Labels, ...]
    report: Callable[[int, float], bool] = lambda step, loss: True

    @property
    def only(self) -> Labels:
        """The single entry of `labels`, for a model that is not `multi_head`."""
        (labels,) = self.labels
        return labels

    @property
    def train_rows(self) -> Array:
        """The sorted union of all targets' training rows. Fit vocabularies and scalers on these."""
        return np.flatnonzero(np.bincount(np.concatenate([labels.train.rows for labels in self.labels])))


@dataclass(frozen=True)
class Runtime:
    """The execution settings of a fit: its `seed`, `device` (`auto`, `cpu` or `cuda`) and `threads`.

    `scratch` is a checkpoint directory, which may not exist yet; a resumed fit gets the same one. `seconds`
    is the user's time budget, if any.
    """

    seed: int = 0
    device: str = "cpu"
    threads: int = 1
    scratch: Path | None = None
    seconds: float | None = None


class Contributions(NamedTuple):
    """Per-row feature attributions for the predicted number or the most probable class."""

    feature_names: list[str]
    #: Shape (n_rows, n_features).
    effects: Array
    #: Maps a feature index to that feature's display string in each row.
    format_values: Callable[[int], Array]
    #: Maps a feature index to that feature's float value in each row, or to `None` if it is categorical.
    get_numeric_values: Callable[[int], Array | None] = lambda _: None


class Model(ABC):
    """The base class of models. Register a subclass in `BUILT_IN` or the entry points `ppm_zoo.models`."""

    #: Increment it when equal settings would give different predictions. That invalidates cached fits.
    version: ClassVar[int] = 1
    #: The supported target types.
    kinds: ClassVar[frozenset[Kind]] = frozenset({Kind.CLASS, Kind.NUMBER})
    #: The import path of the class that replaces this one for `Kind.TIME`, if any.
    time_variant: ClassVar[str] = ""
    #: The import path of the class that replaces this one for `Kind.NUMBER`, if any.
    number_variant: ClassVar[str] = ""
    #: The import paths of the classes that replace this one, by the value of the setting `architecture`.
    architectures: ClassVar[Mapping[str, str]] = {}
    #: Whether one fit predicts several targets. Otherwise `Training.labels` has a single entry.
    multi_head: ClassVar[bool] = False
    #: Whether this is a dummy model, whose predictions do not depend on the events.
    trivial: ClassVar[bool] = False
    #: Whether the harness calibrates the output on the validation rows.
    needs_calibration: ClassVar[bool] = True
    #: The settings (hyperparameters), with their defaults and search ranges.
    space: ClassVar[Space] = {}
    #: If above 0, the default of the setting `refit_rows`, which replaces the run's refit policy and shows in
    #: the result's name: the model is refitted with its validation rows only up to this many training rows.
    refit_rows: ClassVar[int] = 0
    #: The distributions that the served model requires, besides MLflow, NumPy, pandas and Arrow.
    requirements: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Mapping[str, Any] | None = None, runtime: Runtime | None = None) -> None:
        self.settings = get_defaults(self.space) | dict(settings or {})
        self.runtime = runtime or Runtime()

    @classmethod
    def named_settings(cls, device: str) -> dict[str, str]:
        """Return the default settings that depend on `device`. They are appended to the result's name."""
        return {}

    @classmethod
    def uses_gpu(cls) -> bool:
        """Return whether a parallel fit is assigned a GPU; by default, if it requires PyTorch or XGBoost."""
        return not {"torch", "xgboost"}.isdisjoint(cls.requirements)

    @classmethod
    def variant(cls, kind: Kind) -> type[Model]:
        """Return the class that implements this model for the target type `kind`."""
        # Variants are not inherited, because a parent's variant lacks the subclass's overrides.
        class_path = vars(cls).get(f"{kind}_variant")
        return resolve_name(class_path) if class_path else cls

    @classmethod
    def built_from(cls) -> list[type[Model]]:
        """Return the model classes that this model's predictions depend on, such as ensemble members."""
        return []

    def declines(self, kind: Kind, events: Events) -> str | None:
        """Return the reason why the target type `kind` is unsupported on `events`, or `None` if supported."""
        return None if kind in self.kinds else _UNSUPPORTED_REASONS[kind]

    @property
    def sees_future(self) -> bool:
        """Whether the settings use look-ahead features, to reproduce a published method.

        Such a result is displayed, but is not ranked and gets no registry alias.
        """
        return False

    @abstractmethod
    def fit(self, data: Training) -> None:
        """Fit on the training samples of `data`; use its validation samples for early stopping."""

    @abstractmethod
    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        """Predict `target` for the ascending row indices `rows`, each from its prefix only.

        Returns:
            Numbers of shape (len(rows),), or probabilities of shape (len(rows), len(target.classes)).
        """

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        """Predict the survival function of a `Kind.TIME` target. It replaces `predict` for such targets.

        Each landmark is at the idle time `silence`, in `target.unit`, after one of `rows`, which may repeat.

        Returns:
            The probability that the time from the landmark to the target event exceeds each of
            `target.knots`, shape (len(rows), len(target.knots)).
        """
        raise NotImplementedError(f"{type(self).__name__}.kinds has Kind.TIME, but it has no survival method")

    def output_for(self, events: Events, examples: Examples, target: Target) -> Array:
        """Call `survival` if `examples` are `Waits`, and otherwise `predict`."""
        if isinstance(examples, Waits):
            return self.survival(events, examples.rows, examples.silence, target)
        return self.predict(events, examples.rows, target)

    def held_out_output(self, target: Target) -> Array | None:
        """Return the validation predictions from before the model was refitted on those rows, if it was."""
        return None

    def contributions(self, events: Events, rows: Array, target: Target) -> Contributions | None:
        """Compute model-specific feature attributions for `rows`, or return `None` to use the default."""
        return None

    def list_input_attributes(self) -> Collection[str] | None:
        """Return the keys of `Events.attributes` that the fitted model reads, or `None` if it may read all.

        At prediction time, the others are not parsed or explained, and a log need not have them.
        """
        return None

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the fitted state to the directory `folder`, without pickle. The caller saves the settings."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Load the state that `save` wrote to the directory `folder` into a new model with equal settings."""


def find_input_attributes(model: Model) -> Collection[str] | None:
    """Return `model.list_input_attributes()`, or `None` for a user's class that only inherits that method.

    Such a subclass of a built-in model may read more attributes than its parent.
    """
    is_declared = "list_input_attributes" in vars(type(model)) or type(model).__module__.startswith("zoo.")
    return model.list_input_attributes() if is_declared else None
