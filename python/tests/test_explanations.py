"""The baseline, the important fields and the reasons, in sheaf.mil."""

import pickle
from typing import Any

import numpy as np
import pytest

mil = pytest.importorskip("sheaf.mil")


def patients(count: int, seed: int) -> tuple[list[dict[str, Any]], list[int], list[str]]:
    """The odd ones have one high value."""
    random = np.random.default_rng(seed)
    samples, causes = [], []
    for number in range(count):
        values = random.standard_normal(random.integers(4, 12))
        at = random.integers(len(values))
        values[at] += 8 * (number % 2)
        samples.append({"age": random.normal(50, 9), "events": [{"value": v} for v in values]})
        causes.append(f"events[{at}].value")
    return samples, [number % 2 for number in range(count)], causes


def share_found(reasons: list[list[Any]], causes: list[str]) -> float:
    """How often the top path of an odd sample is its cause."""
    pairs = zip(reasons[1::2], causes[1::2], strict=True)
    return float(np.mean([found[0].path == cause for found, cause in pairs]))


def test_a_model_explains_new_samples_even_after_pickling() -> None:
    samples, labels, _ = patients(80, 1)
    new, _, causes = patients(40, 2)
    model = mil.Classifier(epochs=5, hidden=16).fit(samples, labels)
    assert next(iter(model.important_fields_)) == "events[].value"
    assert sum(model.important_fields_.values()) == pytest.approx(1)
    reasons = model.explain(new, 3)
    assert share_found(reasons, causes) >= 0.9
    assert float(reasons[1][0].value) == max(event["value"] for event in new[1]["events"])
    assert {len(found) for found in reasons} == {3}
    assert pickle.loads(pickle.dumps(model)).explain(new, 3) == reasons


def test_the_effects_of_the_ridge_model_add_up_to_its_answer() -> None:
    samples, labels, _ = patients(60, 3)
    model = mil.Regressor(parts="ridge").fit(samples, np.array(labels) * 10.0)
    totals = [sum(reason.effect for reason in found) for found in model.explain(samples, 100)]
    assert np.ptp(totals) > 5
    assert np.ptp(model.predict(samples) - totals) < 1e-9


def test_cross_validation_has_the_baseline_and_held_out_reasons() -> None:
    samples, labels, causes = patients(60, 4)
    found = mil.cross_validate(mil.Classifier(epochs=3, hidden=8), samples, labels, folds=3)
    score, gain, low, high = found.baseline["auc"]
    assert score + gain == pytest.approx(found.scores["auc"].mean)
    assert low <= gain <= high
    assert found.fields_alone["auc"].low > 0.1
    assert next(iter(found.important_fields)) == "events[].value"
    assert share_found(found.explain(1), causes) >= 0.9
    assert "baseline auc" in repr(found)
