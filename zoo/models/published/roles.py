"""Role discovery, and the pretraining of activity and role embeddings, for `camargo-lstm`."""

import math

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor, nn

from zoo.data.events import Array, Events
from zoo.features.vocabulary import FIRST_CODE, build_vocabulary
from zoo.models.neural.optimizers import AdamW

# The similarity matrix is quadratic in this number. Less active resources get the unknown role.
_MAX_RESOURCES = 2000
_PRETRAINING_STEPS, _PRETRAINING_RATE = 100, 0.01


def count_pairs(first_codes: Array, second_codes: Array, shape: tuple[int, int]) -> Array:
    """Count each pair of non-negative codes, in a matrix of `shape`."""
    return np.bincount(first_codes * shape[1] + second_codes, minlength=math.prod(shape)).reshape(shape)


def discover_roles(events: Events, rows: Array, min_similarity: float) -> dict[str, int]:
    """Map each resource of `rows` to a role index (Song and van der Aalst).

    A resource's profile is its event count per activity. Roles are the connected components of the graph
    that links two resources if the Pearson correlation of their profiles exceeds `min_similarity`.
    """
    column = events.roles.get("resource")
    if column is None or not (resources := build_vocabulary(column, rows, max_size=_MAX_RESOURCES)):
        return {}
    resource_codes = column.codes_among(resources)[rows]
    activities, activity_codes = np.unique(events.activity.codes[rows], return_inverse=True)
    counts = count_pairs(resource_codes + 1, activity_codes, (len(resources) + 1, len(activities)))[1:]
    profiles = counts - counts.mean(axis=1, keepdims=True)
    # A constant profile has no correlation, so its resource is a role by itself.
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True).clip(min=1e-12)
    _, roles = connected_components(profiles @ profiles.T > min_similarity, directed=False)
    return dict(zip(resources, roles.tolist(), strict=True))


def pretrain_embeddings(pair_counts: Array, size: int, seed: int) -> list[Tensor]:
    """Fit an activity table and a role table, each with `size` columns.

    The cosine of an activity's and a role's vectors is regressed on whether they occur together.

    Args:
        pair_counts: The training events of each pair of codes, shape (n_activity_codes, n_role_codes).
    """
    generator = torch.Generator().manual_seed(seed)
    tables = [torch.randn(count, size, generator=generator).requires_grad_() for count in pair_counts.shape]
    is_observed, optimizer = torch.from_numpy(pair_counts > 0).float(), AdamW(tables, 1.0, math.inf)
    for _ in range(_PRETRAINING_STEPS):
        activities, roles = (nn.functional.normalize(table) for table in tables)
        errors = (activities @ roles.T - is_observed)[FIRST_CODE:, FIRST_CODE:]
        errors.square().sum().backward()
        with torch.no_grad():
            optimizer.update_weights(_PRETRAINING_RATE, 0.0, 1.0)
        for table in tables:
            table.grad = None
    return [table.detach() for table in tables]
