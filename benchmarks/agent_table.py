"""Policies' success rates on games, and how far they are above the baselines."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RANDOM, UNTRAINED = "random", "untrained"
RESAMPLES = 10_000
# Success rates, with a row for each run and a column for each game.
Runs = NDArray[np.float64]


class Result(NamedTuple):
    split: str
    policy: str
    mode: str
    seed: int
    rates: list[float]
    environment: str | None = None
    rounds: list[dict[str, Any]] | None = None


def difference(policy: Runs, baseline: Runs) -> str:
    """In points, with a 95% percentile interval from a crossed bootstrap.

    Each resample draws games, the same for both sides, and each side's runs. With one run, the
    interval says nothing about how much training varies.
    """
    rng, games = np.random.default_rng(0), policy.shape[1]

    def resampled(runs: Runs) -> Runs:
        means: Runs = runs[rng.integers(len(runs), size=(RESAMPLES, len(runs)))].mean(axis=1)
        return means

    gains = resampled(policy) - resampled(baseline)
    drawn = np.take_along_axis(gains, rng.integers(games, size=(RESAMPLES, games)), axis=1)
    low, high = 100 * np.quantile(drawn.mean(axis=1), [0.025, 0.975])
    return f"{100 * (policy.mean() - baseline.mean()):+.1f} ({low:+.1f} to {high:+.1f})"


def show(results: list[Result]) -> None:
    """A table for each split. Every run counts, also one that repeats a seed."""
    for split in dict.fromkeys(result.split for result in results):
        rows: dict[tuple[str, str], list[Result]] = {}
        for result in results:
            if result.split == split:
                rows.setdefault((result.policy, result.mode), []).append(result)
        rates = {row: np.array([run.rates for run in runs]) for row, runs in rows.items()}
        untrained = [runs for (policy, _), runs in rates.items() if policy.startswith(UNTRAINED)]
        baselines = [rates.get((RANDOM, "sampled")), max(untrained, key=np.mean, default=None)]
        print(f"\n| Policy | Mode | Per cent won, {split} games | By seed ", end="")
        print("| Above random | Above the best untrained |\n" + "|---" * 6 + "|")
        for (policy, mode), runs in rates.items():
            seeds = [f"{run.seed}: {100 * np.mean(run.rates):.1f}" for run in rows[policy, mode]]
            cells = [policy, mode, f"{100 * runs.mean():.1f}", ", ".join(seeds)]
            for baseline in baselines:
                cells.append(
                    "" if baseline is None or baseline is runs else difference(runs, baseline)
                )
            print(f"| {' | '.join(cells)} |")
