"""The encoder, which combines feature blocks into a model's input matrix."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from zoo.data.events import Array, Events
from zoo.data.viewpoints.resources import MAX_LOOKBACK_EVENTS
from zoo.features import resource
from zoo.features.attributes import AttributeFeatures
from zoo.features.block import Feature, FeatureBlock
from zoo.features.history import HistoryFeatures
from zoo.features.interpretable import InterpretableFeature
from zoo.features.ocpa_objects import OcpaObjectFeatures
from zoo.features.participants import OcpaFeatures, ParticipantFeatures
from zoo.features.resource import BigramFeatures, WorkloadFeatures
from zoo.features.sequence import ActivityFeatures, ActivityWindowFeatures
from zoo.features.text import TfidfFeatures
from zoo.features.time import TimeFeatures
from zoo.migrations import migrate_feature_block
from zoo.model import Kind, Model, Training
from zoo.settings import Choice, Fixed, Settings, Space
from zoo.storage import read_json, write_json


class Encoding(NamedTuple):
    """A list of feature block classes, which the setting `encoding` selects by name."""

    blocks: tuple[type[FeatureBlock], ...]
    #: The viewpoint that the encoding requires, if any. `ocpa` also accepts any object-centric log.
    viewpoint: str = ""
    #: Whether a feature uses events after the prefix.
    has_lookahead: bool = False
    #: Whether the current activity is a feature. If not, a model must not read it from the events either.
    has_activity: bool = True


_BASE_BLOCKS = (ActivityFeatures, TimeFeatures)
_DEFAULT_BLOCKS = (*_BASE_BLOCKS, AttributeFeatures, TfidfFeatures, ParticipantFeatures, WorkloadFeatures)
ENCODINGS = {
    "default": Encoding(_DEFAULT_BLOCKS),
    "rich": Encoding((*_DEFAULT_BLOCKS, HistoryFeatures)),
    "no-attributes": Encoding(_BASE_BLOCKS),
    "ocpa": Encoding((OcpaFeatures, OcpaObjectFeatures), "collaboration", has_activity=False),
    "seq-only": Encoding((ActivityWindowFeatures,)),
    "scap": Encoding((ActivityWindowFeatures, resource.CapabilityFeatures), "resource"),
    "scap-whole-log": Encoding(
        (ActivityWindowFeatures, resource.WholeLogCapabilityFeatures), "resource", has_lookahead=True
    ),
    "s2g": Encoding((ActivityWindowFeatures, BigramFeatures)),
    "s2gr": Encoding((ActivityWindowFeatures, BigramFeatures, resource.RunLengthFeatures)),
}
ENCODING_SPACE: Space = {"encoding": Fixed("default", allowed=tuple(ENCODINGS)), "capabilities": Fixed("")}
#: `ENCODING_SPACE` for a model that tunes its encoding, over those that apply to every viewpoint.
TUNED_ENCODING_SPACE: Space = {
    **ENCODING_SPACE,
    "encoding": Choice("default", ("default", "rich", "no-attributes"), allowed=tuple(ENCODINGS)),
}
_MAX_FEATURE_VALUE = 1e38
# The inputs of several encodings are cached at once, because the trials of a study alternate between them.
_MAX_CACHED_ENCODINGS, _MAX_CACHED_ROWS = 3, 1_000_000


def compute_cache_capacity(events: Events) -> int:
    """Compute for how many encodings the inputs of `events` are cached: up to 3, within a million rows."""
    return int(np.clip(_MAX_CACHED_ROWS // max(len(events), 1), 1, _MAX_CACHED_ENCODINGS))


class EncodedModel(Model):
    """Base class of models whose input is an `Encoder`'s matrix. `space` must include `ENCODING_SPACE`."""

    def declines(self, kind: Kind, events: Events) -> str | None:
        name = self.settings["encoding"]
        reads_objects = OcpaObjectFeatures in ENCODINGS[name].blocks and events.all_objects is not None
        if (viewpoint := ENCODINGS[name].viewpoint) not in ("", events.viewpoint) and not reads_objects:
            return f"the encoding {name} requires the {viewpoint} viewpoint, not {events.viewpoint}"
        return super().declines(kind, events)

    @property
    def sees_future(self) -> bool:
        return ENCODINGS[self.settings["encoding"]].has_lookahead


@dataclass(frozen=True, eq=False)
class Encoder:
    """A fitted transformation from `Events` to a feature matrix.

    `names[i]` is the name of column i. `levels[i]` is its number of category codes, or 0 if it is numeric.
    """

    blocks: tuple[Any, ...]
    names: list[str]
    levels: list[int]
    horizon: int | None

    @classmethod
    def fit(cls, settings: Settings, data: Training) -> Encoder:
        """Fit the vocabularies of the encoding `settings["encoding"]`, if given, on the training rows."""
        settings = {name: settings.get(name, setting.default) for name, setting in ENCODING_SPACE.items()}
        events, block_types = data.events, ENCODINGS[settings["encoding"]].blocks

        def fit_encoder() -> Encoder:
            blocks = tuple(block_type.fit(data, settings) for block_type in block_types)
            limits_lookback = events.viewpoint == "resource" and ActivityFeatures in block_types
            return cls.from_blocks(blocks, events, MAX_LOOKBACK_EVENTS if limits_lookback else None)

        # Only bigram selection depends on the labels.
        target_name = data.labels[0].target.name if BigramFeatures in block_types else None
        cache_key = (*settings.values(), target_name, data.train_rows.tobytes())
        return events.remember("encoder", cache_key, fit_encoder, compute_cache_capacity(events))

    @classmethod
    def from_blocks(
        cls, blocks: tuple[FeatureBlock, ...], events: Events, horizon: int | None = None
    ) -> Self:
        """Build the encoder of `blocks`, which were fitted on `events`."""
        features = list(_iter_features(blocks, events.take(events.row_indices == 0)))
        names, levels = [feature.name for feature in features], [feature.levels for feature in features]
        return cls(blocks, names, levels, horizon)

    @cached_property
    def categorical_columns(self) -> list[int]:
        """The indices of the categorical columns."""
        return [index for index, levels in enumerate(self.levels) if levels]

    @cached_property
    def _cache_key(self) -> str:
        """A key that is identical for equal encoders, such as those of an ensemble's members."""
        return repr((self.blocks, self.horizon))

    def matrix(self, events: Events) -> Array:
        """Compute the float32 feature matrix, shape (n_rows, n_features). It is cached: do not modify it."""

        def compute_matrix() -> Array:
            matrix = np.empty((len(events), len(self.names)), dtype=np.float32, order="F")
            # `replace` discards the cached properties, so it is skipped if the horizon is unchanged.
            windowed = events if events.horizon == self.horizon else replace(events, horizon=self.horizon)
            with np.errstate(over="ignore"):
                for index, feature in enumerate(_iter_features(self.blocks, windowed)):
                    matrix[:, index] = feature.values
            return matrix.clip(-_MAX_FEATURE_VALUE, _MAX_FEATURE_VALUE, out=matrix)

        return events.remember("matrix", self._cache_key, compute_matrix, compute_cache_capacity(events))

    def columns(self, events: Events) -> Iterator[Feature]:
        """Yield the `Feature` of each matrix column, computed for the first row of `events` only."""
        return _iter_features(self.blocks, events.take(events.row_indices == 0))

    def words(self, events: Events, column: int, values: Array) -> Array:
        """Format `values` of the matrix column with index `column` as display strings."""
        feature = next(islice(self.columns(events), column, None))
        if feature.levels:
            labels = np.array(["none", "a rare or new value", *feature.categories], dtype=object)
            return labels[values.astype(int)]
        kind = "date" if "seconds until" in feature.name else "gap" if "seconds" in feature.name else "number"
        return InterpretableFeature(kind).format_values(values, "none")

    def save(self, folder: Path) -> None:
        """Write the fitted state to `encoder.json` in the directory `folder`."""
        blocks = [{"block": type(block).__name__, "state": asdict(block)} for block in self.blocks]
        state = {"blocks": blocks, "names": self.names, "levels": self.levels, "horizon": self.horizon}
        write_json(folder / "encoder.json", state)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Load the encoder that `save` wrote to the directory `folder`."""
        state = read_json(folder / "encoder.json")
        block_types = {block.__name__: block for encoding in ENCODINGS.values() for block in encoding.blocks}
        entries = map(migrate_feature_block, state["blocks"])
        blocks = tuple(block_types[entry["block"]](**entry["state"]) for entry in entries)
        return cls(blocks, state["names"], state["levels"], state["horizon"])


def _iter_features(blocks: tuple[FeatureBlock, ...], events: Events) -> Iterator[Feature]:
    for block in blocks:
        yield from block.compute_features(events)
