"""Reinforcement learning on TextWorld, with the example agent, and the time of a late step.

On its own, it measures the server at DYAD_URL with DYAD_API_KEY, a part at a time.
"""

import argparse
import json
import random
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING

from speed.install import ROOT

sys.path.append(str(ROOT / "examples/textworld"))

from agent import Agent, add_options
from client import Dyad
from games import Game, Turn, load, play_randomly

from agent_table import RANDOM, UNTRAINED, Result, show

if TYPE_CHECKING:
    from server import Server

GAMES = ROOT / "target/textworld"
TRAINING_SEEDS = [0, 1, 2]
RANDOM_ROLLOUTS = 32
# They change nothing. Avoiding them is what a policy can learn without reading the goal.
IDLE_VERBS = ("examine", "inventory", "look")
EARLY, LATE = 2, 20
TIMED_EPISODES = 20


def fresh_agent(dyad: Dyad, think: bool) -> Agent:
    return Agent(dyad, f"textworld-{time.time_ns()}", think)


def evaluate(
    agent: Agent, policy: str, options: argparse.Namespace, **settings: object
) -> Iterator[Result]:
    games = load(options.games, options.split)
    policy += ", thinking" if options.think else ""
    for mode, temperature, rollouts in [("sampled", 1, options.rollouts), ("greedy", 0, 1)]:
        rates = agent.evaluate(games, rollouts, temperature=temperature, **settings)
        yield Result(options.split, policy, mode, options.seed, rates, agent.environment)


def baselines(dyad: Dyad, options: argparse.Namespace) -> Iterator[Result]:
    rng, games = random.Random(options.seed), load(options.games, options.split)
    for policy, avoided in [(RANDOM, ()), ("random, never looking", IDLE_VERBS)]:
        wins = [[play_randomly(g, rng, avoided) for _ in range(RANDOM_ROLLOUTS)] for g in games]
        yield Result(options.split, policy, "sampled", options.seed, list(map(fmean, wins)))
    yield from evaluate(fresh_agent(dyad, options.think), UNTRAINED, options, adapter="none")


def trained(dyad: Dyad, options: argparse.Namespace) -> Iterator[Result]:
    agent = fresh_agent(dyad, options.think)
    rounds = agent.train(load(options.games, "training"), options)
    policy = f"{options.advantage}, {'joint' if options.joint else 'frozen'}"
    policy += f", {options.rounds} rounds of {options.games_per_round}"
    policy += f", {options.note}" if options.note else ""
    for result in evaluate(agent, policy, options):
        yield result._replace(rounds=rounds)


def everything(dyad: Dyad, options: argparse.Namespace) -> Iterator[Result]:
    yield from baselines(dyad, options)
    runs = [(name, False, seed) for name in ["grpo", "gigpo"] for seed in TRAINING_SEEDS]
    for advantage, joint, seed in [*runs, (options.advantage, True, TRAINING_SEEDS[0])]:
        print(f"{advantage}, {'joint' if joint else 'frozen'}, seed {seed}", flush=True)
        changes = {"advantage": advantage, "joint": joint, "seed": seed}
        yield from trained(dyad, argparse.Namespace(**vars(options) | changes))


def record(results: Iterable[Result], file: Path | None) -> list[Result]:
    """Appends each as it comes, so that a later failure loses none."""
    recorded = []
    for result in results:
        print(f"{result.policy}, {result.mode}: won {fmean(result.rates):.1%}", flush=True)
        if file:
            with file.open("a") as lines:
                lines.write(json.dumps(result._asdict()) + "\n")
        recorded.append(result)
    return recorded


def walk(game: Game, rng: random.Random) -> list[Turn]:
    """A random player's turns. The late one repeats the early one, so only the history differs."""
    turns = [game.reset()]
    while len(turns) < LATE - 1:
        turn = game.step(rng.choice(turns[-1].commands))
        turns.append(game.reset() if turn.over else turn)
    return [*turns, turns[EARLY - 1]]


def time_steps(dyad: Dyad, options: argparse.Namespace) -> None:
    agent, rng = fresh_agent(dyad, options.think), random.Random(options.seed)
    episodes = []
    for game in load(options.games, "validation")[:TIMED_EPISODES]:
        turns = walk(game, rng)
        # Encodes the commands first. Otherwise the early step alone would pay for that.
        commands = sorted({command for turn in turns for command in turn.commands})
        warm_up = agent.begin(game, goal="Warm up.", source="eval")
        agent.choose(warm_up, Turn("Nothing happens.", commands))
        agent.end(warm_up, False)
        episode, seconds = agent.begin(game, source="eval"), []
        for turn in turns:
            started = time.perf_counter()
            agent.choose(episode, turn)
            seconds.append(time.perf_counter() - started)
        agent.end(episode, False)
        episodes.append(seconds)
    early, late = (1000 * median(times[step - 1] for times in episodes) for step in (EARLY, LATE))
    print(f"| Episodes | Step {EARLY}, ms | Step {LATE}, ms | Ratio |\n|---|---|---|---|")
    print(f"| {len(episodes)} | {early:.1f} | {late:.1f} | {late / early:.2f} |")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["baselines", "train", "all", "table", "step-speed"])
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--results", type=Path, help="JSON lines to append to, or for the table")
    parser.add_argument("--rollouts", type=int, default=4, help="of each game, when sampling")
    parser.add_argument("--note", help="sets a run apart in the table")
    add_options(parser)
    options = parser.parse_args(arguments)
    if options.what == "table" and not (options.results and options.results.is_file()):
        parser.error("the table needs a file of --results")
    if options.rollouts < 1:
        parser.error("--rollouts must be at least 1")
    return options


def connect(server: "Server") -> Dyad:
    return Dyad(f"http://127.0.0.1:{server.port}", server.keys["api_key"])


def measure(server: "Server") -> None:
    options = parse(["all", "--split=test", f"--games={GAMES}"])
    show(record(everything(connect(server), options), None))


def step_speed(server: "Server") -> None:
    time_steps(connect(server), parse(["step-speed", f"--games={GAMES}"]))


def main() -> None:
    options = parse(sys.argv[1:])
    if options.what == "table":
        show([Result(**json.loads(line)) for line in options.results.read_text().splitlines()])
    elif options.what == "step-speed":
        time_steps(Dyad.from_environment(), options)
    else:
        run = {"baselines": baselines, "train": trained, "all": everything}[options.what]
        show(record(run(Dyad.from_environment(), options), options.results))


if __name__ == "__main__":
    main()
