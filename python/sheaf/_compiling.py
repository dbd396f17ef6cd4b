"""Has Dynamo leave the inside of a call to the later stages of torch.compile.

It is a module of its own because marking the function imports Dynamo, which takes seconds.
"""

import torch

from sheaf import _operators

torch.compiler.allow_in_graph(_operators.apply)


def is_exporting() -> bool:
    """Dynamo takes PyTorch's own function to be true under torch.compile too."""
    return bool(torch.compiler.is_exporting())


torch.compiler.assume_constant_result(is_exporting)
