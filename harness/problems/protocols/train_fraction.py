"""The protocol setting `train_fraction`: training on a fraction of the sequences, for learning curves."""

from dataclasses import replace

import numpy as np

from harness.common.naming import split_settings
from harness.problems.protocols.protocol import Split
from harness.problems.protocols.sampling import SPLIT_SEED, get_sequence_groups
from harness.problems.tasks.task import Task, UnsuitableError
from zoo.data.events import Events

# With `SPLIT_SEED` itself, the sample would be correlated with the validation sample.
_SAMPLE_SEED = SPLIT_SEED + 1


def subsample_training_rows(splits: list[Split], events: Events, task: Task, fraction: float) -> list[Split]:
    """Restrict the training and validation rows to a random `fraction` of the log's sequence groups.

    The sample is the same for every model, seed, task and fold, and contains that of any smaller fraction.
    The test rows are unchanged.
    """
    if task.is_workload:
        raise UnsuitableError(f"counts need all cases, so train_fraction must be 1, not {fraction:g}")
    groups = get_sequence_groups(events)
    row_groups = events.sequence if groups is None else groups[events.sequence]
    group_count = int(row_groups.max()) + 1
    is_sampled = np.random.default_rng(_SAMPLE_SEED).permutation(group_count) < round(fraction * group_count)
    row_mask = is_sampled[row_groups]
    splits = [replace(split, train=split.train & row_mask, valid=split.valid & row_mask) for split in splits]
    if not all(split.train.any() and split.valid.any() for split in splits):
        raise UnsuitableError(f"train_fraction={fraction:g} leaves no training or no validation rows")
    return splits


def split_train_fraction(protocol_name: str) -> tuple[str, float]:
    """Return `protocol_name` without the setting `train_fraction`, and its value, by default 1."""
    name, settings = split_settings(protocol_name)
    fraction = float(settings.pop("train_fraction", 1))
    return _join_settings(name, settings), fraction


def set_train_fraction(protocol_name: str, fraction: float) -> str:
    """Return `protocol_name` with the setting `train_fraction`, which is omitted if `fraction` is 1."""
    name, settings = split_settings(split_train_fraction(protocol_name)[0])
    return _join_settings(name, settings | ({} if fraction == 1 else {"train_fraction": f"{fraction:g}"}))


def _join_settings(name: str, settings: dict[str, str]) -> str:
    return f"{name}:{','.join(f'{key}={value}' for key, value in settings.items())}" if settings else name
