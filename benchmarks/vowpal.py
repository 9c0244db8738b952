"""Vowpal Wabbit beside Dyad: its learner on the same embeddings, and its estimators."""

import itertools
import random
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from estimators.bandits import ips, snips
from vowpalwabbit import Workspace

import data
from labels import INTENTS, TEST_ROWS, define
from peers import SentenceEncoder
from rewards import DECISIONS, PERIOD, learn, show, stream
from server import Server

PLOT = Path(__file__).parent.parent / "docs" / "learning-curves.svg"
# The settings are chosen on the first decisions, and judged on other training rows.
TUNING_DECISIONS = 1500
VALIDATION_ROWS = 300
EXPLORATION = ["--epsilon 0", "--epsilon 0.05", "--squarecb --gamma_scale 1000"]
# VW's default updates normalise each feature, which does worse on unit vectors.
RATES = [f"--adaptive -l {rate}" for rate in (0.01, 0.03, 0.1)]
RATES += [f"--sgd --power_t 0 -l {rate}" for rate in (0.3, 0.7, 1.5)]
WARM_UP = 2000
LOGGED = 3000


class Problem:
    """The state's vector is crossed with each action's name, so that there is a row of weights for
    each action. Their cosine is a feature too."""

    def __init__(self, encoder: SentenceEncoder, folder: Path) -> None:
        self.encoder, self.names = encoder, [action["name"] for action in data.actions(folder)]
        self.actions = encoder.embed([name.replace("_", " ") for name in self.names]).numpy()

    def examples(self, rows: list[tuple[str, str]]) -> list[tuple[list[str], int]]:
        batches = (rows[start : start + 32] for start in range(0, len(rows), 32))
        vectors = np.concatenate([self.encoder.embed([s for s, _ in b]).numpy() for b in batches])
        examples = []
        for vector, (_, label) in zip(vectors, rows, strict=True):
            shared = "shared |s " + " ".join(f"{at}:{x:.4f}" for at, x in enumerate(vector))
            own = [f"|a a{at} |c cosine:{x:.4f}" for at, x in enumerate(self.actions @ vector)]
            examples.append(([shared, *own], self.names.index(label)))
        return examples


def run(
    settings: str, live: list[tuple[list[str], int]], test: list[tuple[list[str], int]], period: int
) -> list[float]:
    common = "--cb_explore_adf -q sa --ignore_linear s --ignore_linear a --noconstant -b 22 --quiet"
    learner, rng = Workspace(f"{common} {settings}"), random.Random(0)
    for _ in range(WARM_UP):
        # Teaches it that a higher cosine is better, which Dyad also knows from the start.
        learner.learn(["0:-1:1 |c cosine:1"])

    def accuracy() -> float:
        hits = [np.argmax(learner.predict(lines)) == label for lines, label in test]
        return round(100 * float(np.mean(hits)), 1)

    curve = [accuracy()] if period < len(live) else []
    for count, (lines, label) in enumerate(live, 1):
        chances = learner.predict(lines)
        taken = rng.choices(range(len(chances)), chances)[0]
        outcome = f"0:{-float(taken == label)}:{chances[taken]} {lines[taken + 1]}"
        learner.learn([*lines[: taken + 1], outcome, *lines[taken + 2 :]])
        if count % period == 0:
            curve.append(accuracy())
    return curve


def curves(server: Server, root: Path) -> None:
    encoder = SentenceEncoder()
    figure, plots = plt.subplots(1, len(INTENTS), figsize=(9, 3.2), layout="constrained")
    for plot, folder in zip(plots, (root / name for name in INTENTS), strict=True):
        problem = Problem(encoder, folder)
        live = problem.examples(stream(folder))
        test = problem.examples(list(zip(*data.sample(folder, TEST_ROWS), strict=True)))
        scores = {}
        for settings in map(" ".join, itertools.product(EXPLORATION, RATES)):
            tuning, validation = live[:TUNING_DECISIONS], live[-VALIDATION_ROWS:]
            scores[settings] = run(settings, tuning, validation, TUNING_DECISIONS)[-1]
        best = max(scores, key=scores.__getitem__)
        print(f"Validation accuracy of VW on {folder.name}: {scores}", flush=True)
        lines = {
            "Dyad, fast, promote: always": learn(server, folder, "fast", promote="always"),
            "Dyad, fast, default gate": learn(server, folder, "fast"),
            f"VW {best}": run(best, live, test, PERIOD),
        }
        for what, curve in lines.items():
            show(folder, what, curve)
            plot.plot(range(0, DECISIONS + 1, PERIOD), curve, marker=".", label=what)
        plot.set(title=folder.name, xlabel="Decisions with a 0/1 reward", ylabel="Test accuracy, %")
        plot.legend(fontsize="small")
    plt.rcParams["svg.fonttype"] = "none"
    figure.savefig(PLOT, metadata={"Date": None})


def estimates(server: Server, root: Path) -> None:
    """Imports a log whose truth is known, and estimates the reward of the untrained model."""
    folder, rng = root / "banking77", random.Random(0)
    names, rows = [action["name"] for action in data.actions(folder)], stream(folder)[:LOGGED]
    define(server, folder, "logged")
    # A job judges the policy at the effort of the live decisions.
    live = server.decide("logged", [state for state, _ in rows], "fast", "live")
    answers = [decision["action"] for decision in live]
    logs: list[dict[str, Any]] = []
    theirs = {"ips": ips.Estimator(), "snips": snips.Estimator()}
    for (state, label), answer in zip(rows, answers, strict=True):
        chances = [0.4 * (name == answer) + 0.3 * (name == label) for name in names]
        chances = [chance + 0.3 / len(names) for chance in chances]
        taken, chance = rng.choices(list(zip(names, chances, strict=True)), chances)[0]
        reward = float(taken == label)
        logs.append({"state": state, "action": taken, "reward": reward, "propensity": chance})
        for estimator in theirs.values():
            estimator.add_example(p_log=chance, r=reward, p_pred=float(taken == answer))
    server.post("environments/logged/logs", {"logs": logs})
    ours = server.train("logged", language=False)["report"]["off_policy"]["before"]
    truth = sum(answer == label for answer, (_, label) in zip(answers, rows, strict=True)) / LOGGED
    print(f"The true reward is {truth:.4f}. Doubly robust: {ours['doubly_robust']}")
    for name, estimator in theirs.items():
        print(f"{name}: vw-estimators {estimator.get()}, Dyad {ours[name]}")
