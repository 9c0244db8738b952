"""The time from starting a server to its being ready, and the memory that it then serves in."""

import tempfile
import time
from pathlib import Path

from speed import load, memory, report
from speed.bench import INTENTS, Bench
from speed.load import Load


def measure(bench: Bench) -> None:
    inputs = bench.inputs
    report.table(
        "Seconds from the command.", "Start", "Ready", "`fast` answer", "`standard` answer"
    )
    with tempfile.TemporaryDirectory() as folder:
        for label in ["With a new data folder", *["Warm"] * bench.size(2, 1)]:
            began = time.perf_counter()
            with bench.server(Path(folder)) as server:
                moments = [time.perf_counter()]
                if label != "Warm":
                    server.define(INTENTS, bench.intents())
                for effort in ["fast", "standard"]:
                    server.decide(INTENTS, inputs.messages(1), effort)
                    moments.append(time.perf_counter())
            report.row(label, *(f"{moment - began:.1f}" for moment in moments))

        with bench.server(Path(folder)) as server:
            caption = f"GB, of which prefixes may take {bench.prefix_cache_mib} MiB."
            report.table(caption, "", *memory.COLUMNS)
            report.row("Ready", *memory.cells(server))
            target = load.decisions(server, INTENTS)
            for effort, count in [("fast", 2000), ("standard", 32)]:
                requests = [target.request(state, effort) for state in inputs.messages(count)]
                Load(requests, clients=16).run(bench)
                report.row(f"After {count:,} `{effort}` decisions", *memory.cells(server))
            length = bench.size(1000, 100)
            server.decide(INTENTS, [inputs.text(length)], "standard")
            report.row(f"After one on {length:,} tokens", *memory.cells(server))
