"""Layers and aggregations for PyTorch Geometric.

    sheaf.pyg.convert(model)
    print(sheaf.pyg.report(model))
    SAGEConv(64, 64, aggr=sheaf.pyg.MedianAggregation())

Each class derives from PyTorch Geometric's of its name, and has its arguments and its state.
"""

from sheaf.pyg import _aggregations
from sheaf.pyg._aggregations import *  # noqa: F403
from sheaf.pyg._convert import convert, report

__all__ = ["convert", "report"]
__all__ += _aggregations.__all__
