"""Learning from the rewards of live decisions, through HTTP, with a job after every 500."""

import random
import time
from collections.abc import Callable
from pathlib import Path

import data
from labels import INTENTS, TEST_ROWS, define
from scores import percent, right
from server import Server

DECISIONS = 5000
PERIOD = 500
BATCH = 100
# Chance sends a state to the canary or not, and so decides when each is promoted.
GATED_RUNS = 3
# From whether the decision was right to its reward, or None if that is lost.
Reward = Callable[[bool, random.Random], float | None]
NOISE: dict[str, Reward] = {
    "10% flipped": lambda hit, rng: float(hit != (rng.random() < 0.1)),
    "half missing": lambda hit, rng: float(hit) if rng.random() < 0.5 else None,
    "graded": lambda hit, rng: min(1.0, max(0.0, rng.gauss(0.8 if hit else 0.2, 0.15))),
}


def exact(hit: bool, _: random.Random) -> float:
    return float(hit)


def stream(folder: Path) -> list[tuple[str, str]]:
    rows = data.training_rows(folder)
    return [(state, action) for state, action in rows if action is not None][:DECISIONS]


def await_canary(server: Server, name: str) -> None:
    """Real traffic leaves the server time to judge. This comes far faster."""
    seen = None
    while seen != (seen := server.get(f"environments/{name}/learning")["canaries"]):
        time.sleep(1.2)


def learn(
    server: Server, folder: Path, effort: str, reward: Reward = exact, **settings: object
) -> list[float]:
    """The test accuracy before any job and after each."""
    name, rng, rows = f"{folder.name}-{time.time_ns()}", random.Random(0), stream(folder)
    states, labels = data.sample(folder, TEST_ROWS)
    define(server, folder, name)
    curve = [float(percent(right(server.decide(name, states, effort), labels)))]
    for end in range(BATCH, DECISIONS + 1, BATCH):
        asked, truths = map(list, zip(*rows[end - BATCH : end], strict=True))
        decisions = server.decide(name, asked, effort, "live")
        rewards = [reward(hit, rng) for hit in right(decisions, truths)]
        given = [(d["id"], r) for d, r in zip(decisions, rewards, strict=True) if r is not None]
        feedback = [{"decision_id": decision, "reward": value} for decision, value in given]
        server.post("feedback/batch", {"feedback": feedback})
        if settings.get("promote") != "always":
            await_canary(server, name)
        if end % PERIOD == 0:
            server.train_fully(name, language=effort != "fast", **settings)
            curve.append(float(percent(right(server.decide(name, states, effort), labels))))
    return curve


def show(folder: Path, what: str, curve: list[float]) -> None:
    print(f"| {folder.name} | {what} | {' | '.join(map(str, curve))} |", flush=True)


def clean(server: Server, root: Path) -> None:
    for folder in (root / name for name in INTENTS):
        show(folder, "promote: always", learn(server, folder, "auto", promote="always"))
        for _ in range(GATED_RUNS):
            show(folder, "the default gate", learn(server, folder, "auto"))


def noisy(server: Server, root: Path) -> None:
    for folder in (root / name for name in INTENTS):
        for what, reward in NOISE.items():
            show(folder, what, learn(server, folder, "fast", reward, promote="always"))
        clipped = learn(server, folder, "fast", promote="always", objective="clipped")
        show(folder, "clipped surrogate", clipped)
