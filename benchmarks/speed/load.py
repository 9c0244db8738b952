"""Load through HTTP, from `dyad-load`."""

import json
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from server import Server
from speed import report
from speed.bench import Bench

# More requests a second than any server here answers. If they do run out, the load ends early.
AMPLE = 6000


@dataclass
class Target:
    url: str
    key: str = ""

    def request(self, state: str, effort: str = "fast") -> str:
        return json.dumps(vars(self) | {"body": {"state": state, "effort": effort}})


def decisions(server: Server, environment: str) -> Target:
    url = f"http://127.0.0.1:{server.port}/v1/environments/{environment}/decisions"
    return Target(url, server.keys["api_key"])


@dataclass
class Result:
    seconds: float = 0
    latencies_ms: list[float] = field(default_factory=list)

    def __add__(self, other: "Result") -> "Result":
        return Result(self.seconds + other.seconds, self.latencies_ms + other.latencies_ms)

    @property
    def median(self) -> float:
        return float(np.median(self.latencies_ms))

    @property
    def p99(self) -> float:
        return float(np.percentile(self.latencies_ms, 99))

    @property
    def rate(self) -> float:
        return len(self.latencies_ms) / self.seconds

    def cells(self) -> list[str]:
        return [report.ms(self.median), report.ms(self.p99), report.figure(self.rate)]


COLUMNS = ["Median", "99th percentile", "A second"]


@dataclass
class Load:
    """Each client's first request is not timed."""

    requests: list[str]
    clients: int = 1
    seconds: float = float("inf")
    pause_ms: int = 0

    def run(self, bench: Bench) -> Result:
        flags = [f"--clients={self.clients}", f"--seconds={self.seconds}"]
        command = [bench.program("dyad-load"), *flags, f"--pause-ms={self.pause_ms}"]
        output = subprocess.check_output(command, input="\n".join(self.requests), text=True)
        return Result(**json.loads(output))


def together(bench: Bench, *loads: Load) -> list[Result]:
    with ThreadPoolExecutor(len(loads)) as threads:
        return list(threads.map(lambda load: load.run(bench), loads))


def take_turns[Name](bench: Bench, rounds: Iterable[dict[Name, Load]]) -> dict[Name, Result]:
    """Each name's results over all rounds."""
    results: dict[Name, Result] = {}
    for loads in rounds:
        for name, load in loads.items():
            results[name] = results.get(name, Result()) + load.run(bench)
    return results
