"""Nested samples with a known cause, as JSON Lines."""

import json
import random
from typing import Any

from programs import write

WORDS = ["mild", "pain", "left", "right", "night", "stable", "cough", "better", "fluid", "rest"]


def sample(cause: str, is_positive: bool, draw: random.Random) -> tuple[dict[str, Any], str]:
    """Some events of which one decides, and the path of what decides in it."""
    events: list[dict[str, Any]] = [
        {"kind": draw.choice("abcde"), "value": round(draw.gauss(0, 1), 3)}
        for _ in range(draw.randint(6, 20))
    ]
    at = draw.randrange(len(events))
    path = {"outlier": "value", "category": "kind", "word": "note", "inner": "doses[1]"}.get(cause)
    for event in events:
        if cause == "word":
            event["note"] = " ".join(draw.choices(WORDS, k=4))
        if cause == "inner":
            event["doses"] = [round(draw.gauss(0, 1), 3) for _ in range(draw.randint(2, 4))]
    if is_positive and cause == "outlier":
        events[at]["value"] += 7
    if is_positive and cause == "category":
        events[at]["kind"] = "z"
    if is_positive and cause == "word":
        events[at]["note"] += " sepsis"
    if is_positive and cause == "inner":
        events[at]["doses"][1] -= 8
    fields = {"label": int(is_positive), "age": round(draw.gauss(50, 10), 1), "events": events}
    return fields, f"events[{at}].{path}"


def write_samples(path: str, cause: str, count: int, seed: int = 1) -> list[str]:
    """The odd samples are positive. Returns the paths of their causes."""
    draw = random.Random(seed)
    samples = [sample(cause, number % 2 == 1, draw) for number in range(count)]
    write(path, (json.dumps(fields) for fields, _ in samples))
    return [where for _, where in samples[1::2]]
