"""Stores and evaluates decision trees as NumPy arrays, because scikit-learn's format is version-specific."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array

# A leaf is its own child, and removing the rows that reached one costs more than a step.
_LEVELS_PER_CHECK = 3


def build_tree_tables(trees: Sequence[Any]) -> dict[str, Array]:
    """Concatenate the nodes of `trees`, which are the `tree_` attributes of scikit-learn estimators.

    Returns:
        `roots`, each tree's root node, and four arrays indexed by node: `children` of shape (n_nodes, 2), in
        which a leaf refers to itself; the `columns` and `thresholds` of the splits; and `leaves`, the leaf
        index or -1. A row goes to the first child if its value is at most the threshold.
    """
    node_arrays = [(tree.children_left, tree.children_right, tree.feature, tree.threshold) for tree in trees]
    left, right, columns, thresholds = map(np.concatenate, zip(*node_arrays, strict=True))
    node_counts = [tree.node_count for tree in trees]
    roots, is_leaf = np.cumsum([0, *node_counts])[:-1], left < 0
    children = np.column_stack([left, right]) + np.repeat(roots, node_counts)[:, np.newaxis]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, np.newaxis]
    return {
        "roots": roots,
        "children": children.astype(np.int32),
        "columns": columns.clip(0).astype(np.int32),
        "thresholds": thresholds,
        "leaves": np.where(is_leaf, np.cumsum(is_leaf) - 1, -1).astype(np.int32),
    }


def find_leaf_nodes(tables: dict[str, Array], features: Array) -> Array:
    """Traverse all trees, and return the node index of each row's leaf, with shape (n_rows, n_trees)."""
    children, columns, thresholds = tables["children"].ravel(), tables["columns"], tables["thresholds"]
    tree_count, flat_features = len(tables["roots"]), np.ravel(features)
    nodes = np.tile(tables["roots"], len(features))
    for chunk in split_into_chunks(len(nodes)):
        indices, current_nodes = np.arange(*chunk.indices(len(nodes))), nodes[chunk]
        row_offsets = indices // tree_count * features.shape[1]
        while len(indices):
            for _ in range(_LEVELS_PER_CHECK):
                values = flat_features.take(row_offsets + columns.take(current_nodes))
                current_nodes = children.take(2 * current_nodes + (values > thresholds.take(current_nodes)))
                current_nodes = current_nodes.astype(np.intp)
            nodes[indices], active = current_nodes, np.flatnonzero(tables["leaves"].take(current_nodes) < 0)
            indices, current_nodes, row_offsets = indices[active], current_nodes[active], row_offsets[active]
    return nodes.reshape(-1, tree_count)


def build_leaf_indicator(tables: dict[str, Array], nodes: Array) -> csr_array:
    """Convert leaf `nodes` of shape (n_rows, n_trees) to a sparse 0/1 matrix of shape (n_rows, n_leaves)."""
    leaves, row_offsets = tables["leaves"], np.arange(len(nodes) + 1) * nodes.shape[1]
    # The last node of a tree is always a leaf, so it has the highest leaf index.
    shape = (len(nodes), leaves[-1] + 1)
    return csr_array((np.ones(nodes.size, np.float32), leaves[nodes].ravel(), row_offsets), shape)
