"""What many actions add to a decision, and how soon they are served."""

import time
from itertools import count, islice
from typing import Any

import data
from server import Server
from speed import load, report
from speed.bench import Bench
from speed.load import Load

ENCODED = "dyad_actions_encoded_total"
Action = dict[str, Any]


def catalogue(tools: list[Action], size: int) -> list[Action]:
    """Past the real tools come renamed copies. They have no parameters, to fit in one request."""
    copies = (
        {"name": f"{tool['name']}_{copy}", "description": tool["description"]}
        for copy in count(2)
        for tool in tools
    )
    return tools[:size] + list(islice(copies, max(0, size - len(tools))))


def define(bench: Bench, server: Server, name: str, actions: list[Action]) -> str:
    before, began = server.metric(ENCODED), time.perf_counter()
    server.define(name, {"actions": actions})
    server.decide(name, bench.inputs.messages(1), "fast")
    seconds = time.perf_counter() - began
    return f"{seconds:.1f} s, {server.metric(ENCODED) - before:,.0f} encoded"


def measure(bench: Bench) -> None:
    inputs, sizes = bench.inputs, bench.size([4, 77, 4076, 100_000], [4, 77, 500])
    tools = data.actions(inputs.folder / "seal_tools")
    # Requests for tools share words with the actions, so the lexical block has work to do.
    pool = inputs.test_states(["seal_tools", "metatool"])
    with bench.server() as server:
        served = {}
        for size in sizes:
            name, (first, *rest) = f"tools-{size}", catalogue(tools, size)
            edited = first | {"description": f"One of {size} tools."}
            served[size] = [define(bench, server, name, [one, *rest]) for one in [first, edited]]

        def compare(effort: str, requests: int) -> dict[int, load.Result]:
            targets = {size: load.decisions(server, f"tools-{size}") for size in sizes}
            rounds = (
                {n: Load([to.request(each, effort) for each in same]) for n, to in targets.items()}
                for same in (inputs.messages(requests, pool) for _ in range(bench.size(4, 1)))
            )
            return load.take_turns(bench, rounds)

        fast, standard = compare("fast", 100), compare("standard", 4)

    columns = ["`fast`", "Added", "99th percentile", "`standard`", "`PUT`", "Editing one"]
    caption = "Medians for one client, and the time from a definition to its first decision."
    report.table(caption, "Actions", *columns)
    for size in sizes:
        added = f"**{fast[size].median - fast[sizes[0]].median:+.2f} ms**"
        latencies = [report.ms(fast[size].median), added, report.ms(fast[size].p99)]
        report.row(f"{size:,}", *latencies, report.ms(standard[size].median), *served[size])
