"""Sets of System One questions with their answers, and how a set's answers are scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import data
from scores import calibration_error, percent, right

CLAIM = "According to the text, is this statement true? "
# Under the dialect's own 9 s, what is right would depend on the machine's speed.
DEADLINE_MS = 600_000
TIERS = {"easy": "easy", "standard": "original"}


@dataclass
class Item:
    state: object
    question: dict[str, Any]
    expected: str


def jevbench_tier(root: Path, tier: str) -> dict[str, Item]:
    rows = data.shuffled(root / f"jevbench/{TIERS[tier]}.jsonl")
    return {row["id"]: Item(row["state"], row["question"], str(row["expected"])) for row in rows}


def jevbench(root: Path) -> list[Item]:
    return [item for tier in TIERS for item in jevbench_tier(root, tier).values()]


def yes_or_no(row: dict[str, Any], lead: str = "") -> Item:
    question = {"type": "noul", "instructions": lead + row["question"]}
    return Item(row["state"], question, row["action"])


def yes_or_no_set(folder: Path, lead: str = "") -> list[Item]:
    return [yes_or_no(row, lead) for row in data.shuffled(folder / "test.jsonl", 1000)]


def sst5(root: Path) -> list[Item]:
    levels = [action["name"].replace("_", " ") for action in data.actions(root / "sst5")]
    question = {"type": "score", "instructions": "How positive is this review?", "criteria": levels}
    return [
        Item(r["state"], question, str(r["level"]))
        for r in data.shuffled(root / "sst5/test.jsonl", 300)
    ]


def xsid_de(root: Path) -> list[Item]:
    options = {action["name"]: None for action in data.actions(root / "xsid_de")}
    question = {"type": "choice", "instructions": "What does the user want?", "criteria": options}
    return [
        Item(r["state"], question, r["action"]) for r in data.shuffled(root / "xsid_de/test.jsonl")
    ]


def bfcl_multiple(root: Path) -> list[Item]:
    items = []
    for row in data.shuffled(root / "bfcl_multiple/test.jsonl"):
        tools = {tool["name"]: tool["description"] for tool in row["candidates"]}
        question = {
            "type": "choice",
            "instructions": "Which tool fits the request?",
            "criteria": tools,
        }
        items.append(Item(row["state"], question, row["action"]))
    return items


SETS: dict[str, Callable[[Path], list[Item]]] = {
    "jevbench": jevbench,
    "rte": lambda root: yes_or_no_set(root / "rte", CLAIM),
    "nlupp_yesno": lambda root: yes_or_no_set(root / "nlupp_yesno"),
    "bfcl_multiple": bfcl_multiple,
    "sst5": sst5,
    "xsid_de": xsid_de,
}


def probabilities(answer: dict[str, Any]) -> dict[str, float]:
    if answer["type"] == "noul":
        return {"yes": answer["noul"], "no": 1 - answer["noul"]}
    return dict(answer["probabilities"])


def figures(answers: list[dict[str, float]], items: list[Item]) -> str:
    """The accuracy with Wilson's 95% interval, and the calibration error."""
    decisions: list[dict[str, Any]] = [
        {"action": max(own, key=own.__getitem__), "probabilities": own} for own in answers
    ]
    labels = [item.expected for item in items[: len(answers)]]
    if unknown := [label for label, own in zip(labels, answers, strict=True) if label not in own]:
        raise ValueError(f"{unknown[0]} is not one of its question's answers")
    hits = right(decisions, labels)
    won, count = sum(hits), len(hits)
    reach = 1.96 * math.sqrt(won * (count - won) / count + 0.96)
    low, high = (100 * (won + 1.92 + side) / (count + 3.84) for side in [-reach, reach])
    return f"{percent(hits)} ({low:.0f} to {high:.0f}) | {calibration_error(decisions, labels)}"
