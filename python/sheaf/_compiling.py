"""Has Dynamo leave the inside of a call to the later stages of torch.compile.

It is a module of its own because marking the function imports Dynamo, which takes seconds.
"""

import torch

from sheaf import _operators

torch.compiler.allow_in_graph(_operators.apply)
