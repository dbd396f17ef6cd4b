"""Layers, aggregations and pools for PyTorch Geometric.

    sheaf.pyg.convert(model)
    print(sheaf.pyg.report(model))
    SAGEConv(64, 64, aggr=sheaf.pyg.MedianAggregation())

Each class derives from PyTorch Geometric's of its name, and has its arguments and its state.
"""

from sheaf.pyg import (
    _aggregations,
    _attending,
    _convolutions,
    _norms,
    _pna,
    _pools,
    _readouts,
    _relations,
)
from sheaf.pyg._aggregations import *  # noqa: F403
from sheaf.pyg._attending import *  # noqa: F403
from sheaf.pyg._convert import convert, report
from sheaf.pyg._convolutions import *  # noqa: F403
from sheaf.pyg._norms import *  # noqa: F403
from sheaf.pyg._pna import *  # noqa: F403
from sheaf.pyg._pools import *  # noqa: F403
from sheaf.pyg._readouts import *  # noqa: F403
from sheaf.pyg._relations import *  # noqa: F403

__all__ = ["convert", "report"]
__all__ += _aggregations.__all__
__all__ += _attending.__all__
__all__ += _convolutions.__all__
__all__ += _norms.__all__
__all__ += _pna.__all__
__all__ += _pools.__all__
__all__ += _readouts.__all__
__all__ += _relations.__all__
