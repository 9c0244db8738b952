"""Small TextWorld games, and their generator's settings. `python games.py FOLDER` makes them all.

The settings were chosen by the random policy's success on the training seeds, and by nothing else.
"""

import random
import re
import shutil
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import textworld  # type: ignore

SEEDS = {"training": range(0, 96), "validation": range(1000, 1032), "test": range(2000, 2100)}
ROOMS = 1
OBJECTS = 3
QUEST_LENGTH = 2
STEP_LIMIT = 6
# The house theme's everyday objects in the basic theme's short sentences.
GRAMMARS = ["house_obj", "basic_room", "basic_instruction"]

# Neither TextWorld's parsers nor its interpreter promise to be thread safe.
LOCK = threading.Lock()


@dataclass(frozen=True)
class Turn:
    observation: str
    commands: list[str]
    won: bool = False
    over: bool = False


class Game:
    """Stays open between episodes, and plays one at a time."""

    def __init__(self, path: Path) -> None:
        wanted = textworld.EnvInfos(admissible_commands=True, objective=True, won=True)
        self.name = path.stem
        with LOCK:
            self.interpreter = textworld.start(str(path), wanted)
            self.goal: str = self.interpreter.reset().objective

    def reset(self) -> Turn:
        with LOCK:
            state = self.interpreter.reset()
        # The banner and the goal come before the room's heading.
        room = state.feedback[state.feedback.index("-= ") :]
        return Turn(plain(room), state.admissible_commands)

    def step(self, command: str) -> Turn:
        with LOCK:
            state, _, over = self.interpreter.step(command)
        return Turn(plain(state.feedback), state.admissible_commands, state.won, over)


def plain(feedback: str) -> str:
    """One line, without the room's heading, the prompt and the status line."""
    text = re.sub(r"-= .* =-", "", feedback.rsplit("\n>", 1)[0])
    return " ".join(text.split()) or "Nothing happens."


def generate(seed: int, path: Path) -> None:
    options = textworld.GameOptions()
    options.kb = textworld.generator.KnowledgeBase.default()
    options.seeds, options.nb_rooms, options.nb_objects = seed, ROOMS, OBJECTS
    options.quest_length = QUEST_LENGTH
    # A theme is the beginning of its files' paths.
    options.grammar.theme = str(path.parent.resolve() / "theme")
    for name in GRAMMARS:
        source = Path(options.kb.text_grammars_path, f"{name}.twg")
        shutil.copy(source, f"{options.grammar.theme}_{name}.twg")
    # The story file arrives last, so that an interrupted run leaves no half of a game.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        options.path = str(Path(scratch, path.name))
        made = Path(textworld.make(options)[0])
        made.with_suffix(".json").replace(path.with_suffix(".json"))
        made.replace(path)


def load(folder: Path, split: str) -> list[Game]:
    """Generates the games that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    games = []
    for seed in SEEDS[split]:
        path = folder / f"r{ROOMS}-o{OBJECTS}-q{QUEST_LENGTH}-{seed}.z8"
        if not path.exists():
            generate(seed, path)
        games.append(Game(path))
    return games


def play_randomly(game: Game, rng: random.Random, avoided: tuple[str, ...] = ()) -> bool:
    """Whether uniformly random admissible commands win, less those with an `avoided` verb."""
    turn = game.reset()
    for _ in range(STEP_LIMIT):
        commands = [command for command in turn.commands if not command.startswith(avoided)]
        turn = game.step(rng.choice(commands or turn.commands))
        if turn.over:
            break
    return turn.won


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: games.py FOLDER")
    for split in SEEDS:
        print(f"{len(load(Path(sys.argv[1]), split))} {split} games", flush=True)
