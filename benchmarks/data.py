"""Data sets: a folder each, with `actions.json` and `test.jsonl`."""

import json
import random
from pathlib import Path
from typing import Any


def actions(folder: Path) -> list[dict[str, Any]]:
    fields = ["name", "description", "parameters"]
    listed = json.loads((folder / "actions.json").read_text())
    return [{field: action.get(field) for field in fields} for action in listed]


def sample(folder: Path, count: int) -> tuple[list[str], list[str]]:
    """The states and labels of a seeded sample of the in-scope test rows."""
    rows = [json.loads(line) for line in (folder / "test.jsonl").read_text().split("\n") if line]
    rows = [row for row in rows if row["action"] is not None]
    rows = random.Random(0).sample(rows, min(count, len(rows)))
    return [row["state"] for row in rows], [row["action"] for row in rows]
