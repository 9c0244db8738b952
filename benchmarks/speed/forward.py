"""Times forward passes in programs that speak `dyad-forward`'s lines."""

import json
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from speed import report
from speed.bench import Bench
from speed.install import Command

DYAD = "Dyad"
Batch = list[list[int]]
Vector = np.typing.NDArray[np.float64]


@dataclass
class Contender:
    command: Command
    # Cached before each sequence, and not timed.
    prefix: list[int] = field(default_factory=list)
    # How many tokens it writes after each sequence, in place of giving the last state.
    generate: int | None = None

    def __enter__(self) -> "Contender":
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe)
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()

    @contextmanager
    def awake(self) -> Iterator[None]:
        """Between its turns the process is stopped, so that its threads cannot spin."""
        self.process.send_signal(signal.SIGCONT)
        yield
        self.process.send_signal(signal.SIGSTOP)

    def ask(self, batch: Batch) -> bytes:
        assert self.process.stdin and self.process.stdout
        prefixes = [self.prefix] if self.prefix else []
        request = {"sequences": batch, "prefixes": prefixes, "generate": self.generate}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        if reply := self.process.stdout.readline():
            return reply
        raise RuntimeError(f"{self.command} stopped")

    def states(self, tokens: list[int]) -> Vector:
        with self.awake():
            return np.array(json.loads(self.ask([tokens]))["states"])

    def milliseconds(self, batch: Batch) -> float:
        # Parsing the states too would leave the contender idle long enough to go cold.
        return 1e3 * float(self.ask(batch).rpartition(b'"seconds":')[2].rstrip(b"}\n"))


def dyad(bench: Bench, network: str, checkpoint: Path) -> Command:
    settings = ["--device=cpu", f"--precision={bench.precision}"]
    return [bench.program("dyad-forward"), network, str(checkpoint), *settings]


@contextmanager
def resident(contenders: Iterable[Contender]) -> Iterator[None]:
    with ExitStack() as stack:
        for contender in contenders:
            stack.enter_context(contender)
        yield


def take_turns(
    contenders: dict[str, Contender], rounds: list[list[Batch]], warm_up: Batch
) -> dict[str, list[float]]:
    """The milliseconds that each contender took for each batch of each round."""
    taken: dict[str, list[float]] = {name: [] for name in contenders}
    for batches in rounds:
        for name, contender in contenders.items():
            with contender.awake():
                contender.ask(warm_up)
                taken[name] += map(contender.milliseconds, batches)
    return taken


def fastest_peers(milliseconds: dict[str, float]) -> list[str]:
    return sorted(milliseconds.keys() - {DYAD}, key=milliseconds.__getitem__)


def lead(milliseconds: dict[str, float]) -> str:
    peers = fastest_peers(milliseconds)
    return report.times(milliseconds[peers[0]] / milliseconds[DYAD]) if peers else ""


def agreement(outputs: list[Vector], expected: list[Vector]) -> float:
    """The mean correlation, which shows that a contender runs the same model."""
    pairs = zip(outputs, expected, strict=True)
    return float(np.mean([np.corrcoef(one.ravel(), other.ravel())[0, 1] for one, other in pairs]))
