"""Each row's outcome, saved as it comes, so that a slow run can be stopped and taken up again."""

import argparse
import json
import math
import statistics
from pathlib import Path
from typing import Any

from scores import percent
from speed.install import ROOT

Result = dict[str, Any]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("calls and think").add_argument
    add("--results", type=Path, default=ROOT / "target/results", help="a folder for each row's")
    add("--resume", action="store_true", help="keep the rows that it has, and run only the rest")


class Results(dict[str, Result]):
    """By each row's `id`."""

    def __init__(self, options: argparse.Namespace, name: str) -> None:
        self.file: Path = options.results / f"{name}.jsonl"
        self.file.parent.mkdir(parents=True, exist_ok=True)
        saved = self.file.read_text() if options.resume and self.file.exists() else ""
        # What follows the last line break was cut short.
        whole = saved[: saved.rfind("\n") + 1]
        self.file.write_text(whole)
        super().__init__((row["id"], row) for row in map(json.loads, whole.splitlines()))

    def add(self, result: Result) -> None:
        self[result["id"]] = result
        with self.file.open("a") as file:
            print(json.dumps(result), file=file)


def share(flags: list[bool]) -> str:
    return f"{percent(flags)} ({sum(flags)}/{len(flags)})" if flags else ""


def latencies(results: list[Result]) -> str:
    """The median and the 90th percentile, as two cells."""
    taken = sorted(result["seconds"] for result in results)
    return f"{statistics.median(taken):.2f} | {taken[math.ceil(0.9 * len(taken)) - 1]:.2f}"
