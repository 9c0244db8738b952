"""Data sets: a folder each, with `actions.json`, `train.jsonl` and `test.jsonl`."""

import json
import random
from pathlib import Path
from typing import Any

from blake3 import blake3

# A state and its action, or None if it is out of scope.
Row = tuple[str, str | None]


def actions(folder: Path) -> list[dict[str, Any]]:
    fields = ["name", "description", "parameters"]
    listed = json.loads((folder / "actions.json").read_text())
    return [{field: action.get(field) for field in fields} for action in listed]


def records(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().split("\n") if line]


def draw[T](items: list[T], count: int) -> list[T]:
    """A seeded sample."""
    return random.Random(0).sample(items, min(count, len(items)))


def shuffled(file: Path, count: int = 10**6) -> list[dict[str, Any]]:
    return draw(records(file), count)


def rows(folder: Path, part: str) -> list[Row]:
    return [(row["state"], row["action"]) for row in records(folder / f"{part}.jsonl")]


def training_rows(folder: Path) -> list[Row]:
    """Shuffled by hash, as a job does it, so that any first few share their cached readings."""

    def digest(row: Row) -> bytes:
        return bytes(blake3(json.dumps(row[0].strip(), ensure_ascii=False).encode()).digest())

    return sorted(rows(folder, "train"), key=digest)


def sample(folder: Path, count: int) -> tuple[list[str], list[str]]:
    """The states and labels of a seeded sample of the in-scope test rows."""
    in_scope = [(state, action) for state, action in rows(folder, "test") if action is not None]
    in_scope = draw(in_scope, count)
    return [state for state, _ in in_scope], [action for _, action in in_scope]
