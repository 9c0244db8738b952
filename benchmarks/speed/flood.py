"""One tenant's decisions while another sends ten times what the machine can answer."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from server import Server
from speed import load, memory, report
from speed.bench import INTENTS, Bench
from speed.load import Load, Result, Target

OVERLOAD = 10
PAUSE_MS = 10
# The flood fills the queues before the other tenant is timed.
LEAD_SECONDS = 3


@dataclass
class Flood:
    label: str
    bodies: list[dict[str, object]]
    route: str = ""
    connections: int = 512

    def capacity(self, bench: Bench, target: Target, clients: int, seconds: float) -> float:
        lines = [json.dumps(vars(target) | {"body": body}) for body in self.bodies]
        return Load(lines, clients, seconds).run(bench).rate

    def send(self, bench: Bench, target: Target, rate: float, seconds: float) -> dict[str, float]:
        """What was sent, and each status, a second."""
        flags = [f"--rate={rate}", f"--seconds={seconds}", f"--connections={self.connections}"]
        command = [bench.program("dyad-flood"), target.url, target.key, *flags]
        lines = "\n".join(map(json.dumps, self.bodies))
        counts = json.loads(subprocess.check_output(command, input=lines, text=True))
        if set(counts["answers"]) - {"200", "429"}:
            raise RuntimeError(f"the flood was answered with {counts['answers']}")
        return {
            name: n / seconds for name, n in (counts["answers"] | {"sent": counts["sent"]}).items()
        }


def floods(bench: Bench) -> list[tuple[Flood, int]]:
    """Each with the number of clients that finds the machine's capacity for it."""
    inputs, batch = bench.inputs, bench.size(200, 20)

    def single(states: list[str], effort: str) -> list[dict[str, object]]:
        return [{"state": state, "effort": effort} for state in states]

    fast = single(inputs.messages(3 * load.AMPLE), "fast")
    batches: list[dict[str, object]] = [
        {"states": inputs.messages(batch), "effort": "fast"} for _ in range(100)
    ]
    return [
        # Refusals are held back, so only this many connections reach the rate.
        (Flood("`fast`", fast, connections=4096), 32),
        (Flood("`fast`, on 512 connections", fast), 32),
        (Flood(f"`fast`, batches of {batch}", batches, "/batch"), 4),
        (Flood("`standard`", single([inputs.text(24) for _ in range(500)], "standard")), 4),
        (
            Flood(
                "`standard`, 500 tokens", single([inputs.text(500) for _ in range(50)], "standard")
            ),
            1,
        ),
    ]


def neighbour(bench: Bench, server: Server, seconds: float) -> list[Result]:
    """A `standard` client, and then a `fast` one. Any failure ends the benchmark."""
    target, inputs = load.decisions(server, INTENTS), bench.inputs
    standard = [target.request(inputs.text(24), "standard") for _ in range(int(40 * seconds))]
    fast = list(map(target.request, inputs.messages(int(1000 * seconds / PAUSE_MS))))
    return [Load(requests, 1, seconds, PAUSE_MS).run(bench) for requests in [standard, fast]]


def measure(bench: Bench) -> None:
    seconds = bench.size(6, 1)
    with bench.server() as server, ThreadPoolExecutor(1) as thread:
        noisy = server.as_tenant(server.create_tenant("noisy"))
        for tenant in [server, noisy]:
            bench.define_intents(tenant)
        columns = ["Capacity", "Sent", "Answered", "429", "Other's `standard` median", "Of alone"]
        caption = "The flood's requests a second, and the other tenant's latency."
        report.table(caption, "Flood", *columns, "Other's `fast` 99th percentile", "GB")

        def latencies(standard: Result, fast: Result) -> list[str]:
            slower = report.times(standard.median / alone[0].median)
            return [
                report.ms(standard.median),
                slower,
                report.ms(fast.p99),
                memory.cells(server)[0],
            ]

        alone = neighbour(bench, server, seconds)
        report.row("None", "", "", "", "", *latencies(*alone))
        for flood, clients in floods(bench):
            target = load.decisions(noisy, INTENTS)
            target.url += flood.route
            capacity = flood.capacity(bench, target, clients, seconds / 2)
            lasting = 2 * (LEAD_SECONDS + seconds)
            sending = thread.submit(flood.send, bench, target, OVERLOAD * capacity, lasting)
            time.sleep(LEAD_SECONDS)
            cells = latencies(*neighbour(bench, server, seconds))
            rates = [capacity, *(sending.result().get(name, 0) for name in ["sent", "200", "429"])]
            report.row(flood.label, *map(report.figure, rates), *cells)
            time.sleep(LEAD_SECONDS)
