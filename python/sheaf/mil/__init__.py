"""Multiple-instance learning on bags in memory, through the engine of sheaf-mil.

`Classifier`, `Regressor` and `Survival` are estimators for scikit-learn, `cross_validate` scores
one with confidence intervals, and `load` reads a model that they or the program saved.

A bag has a row for each instance. It is an array, a tensor, or a frame of pandas, Polars or Arrow,
with NaN or None for a missing value and words for categories.
"""

from sheaf.mil._estimators import Classifier, Regressor, Survival
from sheaf.mil._model import Label, Model, Reason, load
from sheaf.mil._running import Notice
from sheaf.mil._validation import Comparison, CrossValidation, Score, cross_validate

__all__ = ["Classifier", "CrossValidation", "Label", "Model", "Notice", "Regressor", "Score"]
__all__ += ["Survival", "Comparison", "Reason", "cross_validate", "load"]

# Pickles name them so.
for _name in __all__:
    globals()[_name].__module__ = __name__
