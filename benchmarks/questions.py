"""Inline questions without examples, through System One and the native route."""

from pathlib import Path

import data
from any_jev import PEER_ROWS
from items import DEADLINE_MS, SETS, Item, figures, probabilities
from scores import percent
from server import Server


def ask(server: Server, item: Item) -> dict[str, float]:
    request = {"state": item.state, "questions": {"q": item.question}, "x_deadline_ms": DEADLINE_MS}
    return probabilities(server.post("systemone", request)["answers"]["q"])


def measure(server: Server, root: Path) -> None:
    print(f"| Set | Rows | Accuracy | Calibration error | The same on the first {PEER_ROWS} |")
    for name, load in SETS.items():
        items = load(root)
        answers = [ask(server, item) for item in items]
        first = figures(answers[:PEER_ROWS], items)
        print(f"| {name} | {len(items)} | {figures(answers, items)} | {first} |", flush=True)
    for name in ["bfcl_irrelevance", "bfcl_multiple"]:
        request = {"description": "Choose the tool for a request."}
        rows = data.shuffled(root / name / "test.jsonl")
        decisions = [
            server.post("decide", request | {"state": r["state"], "actions": r["candidates"]})
            for r in rows
        ]
        print(
            f"{name}: abstains on {percent([decision['abstain'] for decision in decisions])}%",
            flush=True,
        )
