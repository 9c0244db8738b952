"""Memory over time, under states of varied length at every effort."""

import time
from statistics import linear_regression

from speed import load, memory, report
from speed.bench import INTENTS, Bench
from speed.inputs import LONGEST
from speed.load import Load, Target

SHORTEST = 10


def varied(bench: Bench, target: Target, efforts: list[str], count: int) -> list[str]:
    """Lengths are even on a logarithmic scale."""
    random, longest = bench.inputs.random, bench.size(LONGEST, 400)
    lengths = (int(SHORTEST * (longest / SHORTEST) ** random.random()) for _ in range(count))
    return [target.request(bench.inputs.text(length), random.choice(efforts)) for length in lengths]


def measure(bench: Bench) -> None:
    seconds = bench.size(60, 2)
    with bench.server() as server:
        bench.define_intents(server)
        target = load.decisions(server, INTENTS)
        report.table("GB, a minute apart.", "Minute", "Decisions", *memory.COLUMNS)
        began, minutes, resident = time.monotonic(), [0.0], []
        resident.append(memory.gigabytes(server.pid, "VmRSS"))
        while minutes[-1] < bench.minutes:
            fast = Load(varied(bench, target, ["fast"], 40 * seconds), 2, seconds, pause_ms=50)
            slow = Load(varied(bench, target, ["auto", "standard"], 40 * seconds), 2, seconds)
            decided = sum(len(each.latencies_ms) for each in load.together(bench, fast, slow))
            minutes.append((time.monotonic() - began) / 60)
            resident.append(memory.gigabytes(server.pid, "VmRSS"))
            report.row(f"{minutes[-1]:.1f}", f"{decided:,}", *memory.cells(server))
    # The first half is left to fill pools and caches.
    half = (len(minutes) - 1) // 2
    slope = linear_regression(minutes[half:], resident[half:]).slope
    print(f"\nOver the second half, resident memory moves by **{1e3 * slope:+.1f} MB a minute**.")
