"""Cross-validation with the program's folds, scores and report."""

import copy
import os
from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

import numpy as np

from sheaf import _mil
from sheaf.mil._estimators import Estimator
from sheaf.mil._model import Reason, reasons_of
from sheaf.mil._running import Notice, filled


class Score(NamedTuple):
    """A metric of the held-out bags. What is not defined is NaN."""

    mean: float
    """Over the repeats, each of which is measured on all its bags."""
    low: float
    """With `high`, the mean's 95% confidence interval."""
    high: float
    fold_deviation: float
    repeat_deviation: float


class Comparison(NamedTuple):
    """A simpler model's metric on the same folds, beside the whole model's."""

    score: float
    gain: float
    """The whole model's score less that."""
    low: float
    """With `high`, the gain's 95% confidence interval."""
    high: float


def _comparisons(found: list[_mil.Comparison]) -> dict[str, Comparison]:
    return {c.name: Comparison(c.score, c.gain, c.low, c.high) for c in found if not c.task}


class CrossValidation:
    """What `cross_validate` found."""

    def __init__(
        self, found: _mil.CrossValidation, model: Estimator, y: Any, notices: list[Notice]
    ) -> None:
        self._found = found
        by_label: dict[str, dict[str, Score]] = {}
        for e in found.scores:
            score = Score(e.mean, e.low, e.high, e.fold_deviation, e.repeat_deviation)
            by_label.setdefault(e.task, {})[e.name] = score
        self.scores = by_label.pop("")
        """By name, such as `auc`. With several labels they are the means over those."""
        self.label_scores = by_label
        """With several labels, the same for each."""
        self.baseline = _comparisons(found.baseline)
        """The main scores of ridge on aggregates alone, by name."""
        self.fields_alone = _comparisons(found.fields_alone)
        """Those of the bags' own fields, if they have any: the gain is what all else adds."""
        self.important_fields = {each.field: each.share for each in found.important_fields}
        """Each field's importance on the held-out bags, the greatest first."""
        self.notices = notices

        folds = found.folds()
        shape = (folds[-1].repeat + 1, len(y))
        values = np.full((*shape, folds[0].predictions.shape[1]), np.nan)
        self.folds = np.full(shape, -1)
        """For each repeat and bag, the fold that held it out, from 0; or -1 if it has no rows."""
        for number, fold in enumerate(folds):
            values[fold.repeat, fold.bags] = fold.predictions
            self.folds[fold.repeat, fold.bags] = number % (len(folds) // shape[0])
        model = copy.copy(model)
        model._learn_labels(y, found.tasks)
        self.predictions = model._arranged(values)
        """For each repeat, what `predict_proba` or else `predict` gave each held-out bag."""
        self.classes = getattr(model, "classes_", None)
        """Those of the probabilities."""

    def explain(self, count: int = 10) -> list[list[Reason]]:
        """For each bag, the paths that moved its first held-out prediction most."""
        return reasons_of(self._found.reasons(count))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML page with the scores, curves, worst mistakes and top instances."""
        self._found.save_report(path)

    def __repr__(self) -> str:
        lines = [
            f"{name:18} {score.mean:.3f}  ({score.low:.3f} to {score.high:.3f})"
            for name, score in self.scores.items()
        ]
        for title, comparisons in ("baseline", self.baseline), ("fields", self.fields_alone):
            lines += [
                f"{f'{title} {name}':18} {score:.3f}  gain {gain:+.3f} ({low:+.3f} to {high:+.3f})"
                for name, (score, gain, low, high) in comparisons.items()
            ]
        return "\n".join(lines)


def cross_validate(
    model: Estimator,
    bags: Iterable[Any],
    y: Any,
    *,
    groups: Any = None,
    folds: Any = None,
    repeats: int = 1,
    bootstrap: int | None = None,
) -> CrossValidation:
    """Scores an estimator's parameters as `sheaf-mil cv` does. The estimator does not change.

    Args:
        model: A Classifier, a Regressor or a Survival.
        bags: As for `fit`.
        y: As for `fit`.
        groups: Each bag's patient, say. A group stays in one fold.
        folds: How many stratified folds to draw, by default 10; or each bag's fold.
        repeats: How many cross-validations to average.
        bootstrap: The samples for the intervals, by default 1,000.
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"{model!r} is not a Classifier, a Regressor or a Survival")
    given = folds if isinstance(folds, Sized) else None
    options = filled(
        _mil.FoldOptions(),
        folds=folds if given is None else None,
        repeats=repeats,
        bootstrap=bootstrap,
    )
    with model._running() as run:
        data = model._dataset(bags, y, groups, given)
        found = _mil.cross_validate(data, model._train_options(), options, run)
    return CrossValidation(found, model, y, [Notice(n.message, n.kind) for n in run.notices])
