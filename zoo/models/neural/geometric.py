"""The layers of torch-geometric that the graph models use. Import them from here, not from the library."""

from unittest.mock import patch

import torch

# torch-geometric 2.8 calls `torch.jit.script` on import, and torch 2.16 removed that function
# (pyg-team/pytorch_geometric#10697). Only two pooling classes, unused here, are scripted, so the identity
# function replaces it for the duration of the import.
with patch.object(torch.jit, "script", lambda definition: definition, create=True):
    from torch_geometric.nn import GATConv, GINEConv, GraphConv

__all__ = ["GATConv", "GINEConv", "GraphConv"]
