"""Runs Dyad's binaries on the libtorch of the PyTorch that they are compared with."""

import json
import os
import random
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import torch

Tokens = list[list[int]]
# What was checked, its figures, and whether it passed.
Finding = tuple[str, str, bool]


def random_tokens(*lengths: int) -> Tokens:
    return [random.choices(range(200, 1000), k=length) for length in lengths]


@dataclass
class Batch:
    sequences: Tokens
    # Taken in turn by a decoder's sequences. An encoder has none.
    prefixes: Tokens = field(default_factory=list)
    # Whether an encoder sums each sequence's states.
    pooled: bool = False
    # How many tokens a decoder writes after each sequence, and under which schemas.
    generate: int | None = None
    schemas: list[object] = field(default_factory=list)
    # The tokens that end what is written under no schema. They are not returned.
    stops: list[int] = field(default_factory=list)
    # For a tokenizer.
    texts: list[str] = field(default_factory=list)

    def prompts(self) -> Tokens:
        return [prefix + own for prefix, own in zip(cycle(self.prefixes or [[]]), self.sequences)]


@dataclass
class Reply:
    states: list[list[float]]
    tokens: Tokens
    texts: list[str | None]
    seconds: float
    synchronisations: int | None = None


class Stopped(Exception):
    pass


class Forward:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def run(self, batch: Batch) -> Reply:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(vars(batch)), file=self.process.stdin, flush=True)
        if line := self.process.stdout.readline():
            return Reply(**json.loads(line))
        raise Stopped

    def seconds(self, batch: Batch) -> float:
        return self.run(batch).seconds


def environment() -> dict[str, str]:
    package = Path(torch.__file__).parent
    libtorch = (package / "lib/libtorch_cpu.so").resolve().parent
    nvrtc = [library.parent for library in package.parent.glob("nvidia/*/lib/libnvrtc.so*")]
    folders = [libtorch, *nvrtc, os.environ.get("LD_LIBRARY_PATH")]
    return os.environ | {"LD_LIBRARY_PATH": ":".join(str(own) for own in folders if own)}


@contextmanager
def forward(*command: str | Path) -> Iterator[Forward]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment()) as own:
        yield Forward(own)
