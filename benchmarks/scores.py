"""How right decisions are, as the tables print it."""

from statistics import mean
from typing import Any

BINS = 15
Decisions = list[dict[str, Any]]


def percent(flags: list[bool]) -> str:
    return f"{100 * mean(flags):.1f}"


def right(decisions: Decisions, labels: list[str]) -> list[bool]:
    return [decision["action"] == label for decision, label in zip(decisions, labels, strict=True)]


def calibration_error(decisions: Decisions, labels: list[str]) -> str:
    gaps = [0.0] * BINS
    for decision, hit in zip(decisions, right(decisions, labels), strict=True):
        probability = decision["probabilities"][decision["action"]]
        gaps[min(int(probability * BINS), BINS - 1)] += probability - hit
    return f"{sum(map(abs, gaps)) / len(labels):.3f}"
