"""What every part is given."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import data
from server import Server, running
from speed.inputs import Inputs

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CORES = len(os.sched_getaffinity(0))
THREAD_COUNTS = sorted({1, CORES})
# The environment with banking77's 77 actions.
INTENTS = "intents"


@dataclass
class Bench:
    dyad: Path
    inputs: Inputs
    quick: bool
    precision: str
    alignment: str
    prefix_cache_mib: int
    tenants: int
    minutes: float

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def program(self, name: str) -> str:
        return str(self.dyad.with_name(name))

    def server(self, folder: Path | None = None, model: str = "") -> AbstractContextManager[Server]:
        options = {
            "model": model or self.inputs.language_model,
            "precision": self.precision,
            "alignment": self.alignment,
            "prefix-cache-mib": self.prefix_cache_mib,
            "log": "error",
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        return running(self.dyad, *flags, folder=folder)

    def intent_names(self) -> list[str]:
        return [action["name"] for action in data.actions(self.inputs.folder / "banking77")]

    def intents(self) -> dict[str, object]:
        return {"actions": [{"name": name} for name in self.intent_names()]}

    def define_intents(self, server: Server) -> None:
        """Returns when its prompt has been read, so that no measurement pays for that."""
        server.define(INTENTS, self.intents())
        server.decide(INTENTS, self.inputs.messages(1), "standard")
