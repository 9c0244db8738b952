"""An agent that learns TextWorld games from nothing but whether it won.

Needs `pip install -r requirements.txt`, DYAD_URL and DYAD_API_KEY.
"""

import argparse
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

from client import Dyad
from games import SEEDS, STEP_LIMIT, Game, Turn, load

DEFINITION = {"type": "agent", "description": "Play a text game. Choose the next command."}
ROLLOUTS = 8
# Dyad batches the steps of the episodes that are under way.
GAMES_AT_ONCE = 16
THINKING = {"effort": "think", "reasoning_tokens": 8}


class Agent:
    def __init__(self, dyad: Dyad, environment: str, think: bool = False) -> None:
        self.dyad, self.environment = dyad, environment
        self.effort = THINKING if think else {}
        dyad.define(environment, DEFINITION)

    def begin(self, game: Game, **settings: object) -> str:
        body = {"goal": game.goal, **settings}
        return str(self.dyad.post(f"environments/{self.environment}/episodes", body)["id"])

    def choose(self, episode: str, turn: Turn) -> str:
        """Dyad keeps the history, so a step sends only what is new."""
        actions = [{"name": command} for command in turn.commands]
        body = {"observation": turn.observation, "actions": actions, **self.effort}
        return str(self.dyad.post(f"episodes/{episode}/steps", body)["action"])

    def end(self, episode: str, won: bool) -> None:
        self.dyad.post(f"episodes/{episode}/rewards", {"reward": float(won)})

    def play(self, game: Game, **settings: object) -> bool:
        episode, turn = self.begin(game, **settings), game.reset()
        for _ in range(STEP_LIMIT):
            turn = game.step(self.choose(episode, turn))
            if turn.over:
                break
        self.end(episode, turn.won)
        return turn.won

    def play_all(
        self, games: list[Game], rollouts: int, grouped: bool = False, **settings: object
    ) -> list[float]:
        """Each game's success rate. A game's rollouts take turns at its interpreter."""

        def success(game: Game) -> float:
            # Training compares the episodes of a group, so they must be of one game and policy.
            group = {"group": f"{game.name}-{uuid.uuid4().hex}"} if grouped else {}
            return fmean(self.play(game, **group, **settings) for _ in range(rollouts))

        with ThreadPoolExecutor(GAMES_AT_ONCE) as pool:
            return list(pool.map(success, games))

    def evaluate(self, games: list[Game], rollouts: int = 1, **settings: object) -> list[float]:
        """Takes the likeliest commands unless given a `temperature`. Nothing is learned from it."""
        return self.play_all(games, rollouts, False, source="eval", **settings)

    def train(self, games: list[Game], options: argparse.Namespace) -> list[dict[str, Any]]:
        """Plays and trains by turns. Prints and returns how each round went."""
        rng, rounds = random.Random(options.seed), []
        job = {"advantage": options.advantage, "joint": options.joint, "promote": "always"}
        for number in range(1, options.rounds + 1):
            started = time.monotonic()
            rates = self.play_all(rng.sample(games, options.games_per_round), ROLLOUTS, True)
            played = time.monotonic()
            if any(0 < rate < 1 for rate in rates):
                verdict = self.dyad.run_job(self.environment, job)["report"]["gate"]["verdict"]
            else:
                verdict = "no job, since no group both won and lost"
            playing, training = played - started, time.monotonic() - played
            times = f"played for {playing:.0f} s, trained for {training:.0f} s"
            print(f"Round {number}: won {fmean(rates):.1%}, {times}; {verdict}", flush=True)
            rounds.append({"success": fmean(rates), "verdict": verdict})
        return rounds


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--games", type=Path, default=Path(".dyad/textworld"), help="their cache")
    parser.add_argument("--rounds", type=int, default=8)
    counts = range(1, len(SEEDS["training"]) + 1)
    parser.add_argument("--games-per-round", type=int, default=16, choices=counts, metavar="N")
    parser.add_argument("--advantage", choices=["grpo", "gigpo"], default="gigpo")
    parser.add_argument("--joint", action="store_true", help="train the language model too")
    parser.add_argument("--think", action="store_true", help="reason before each command")
    parser.add_argument("--seed", type=int, default=0, help="for drawing each round's games")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environment", default="textworld", help="a second run goes on training")
    add_options(parser)
    options = parser.parse_args()
    agent = Agent(Dyad.from_environment(), options.environment, options.think)
    print(f"Loading games from {options.games}. Making them takes a minute or two, once.")
    training, unseen = load(options.games, "training"), load(options.games, "validation")
    print(f"Before: won {fmean(agent.evaluate(unseen)):.1%} of {len(unseen)} unseen games")
    agent.train(training, options)
    print(f"After: won {fmean(agent.evaluate(unseen)):.1%} of {len(unseen)} unseen games")


if __name__ == "__main__":
    main()
