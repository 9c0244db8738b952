"""A whole decision between 77 actions, beside semantic-router."""

from collections.abc import Callable
from functools import partial

from speed import load, report, routers
from speed.bench import INTENTS, Bench
from speed.load import Load, Result, Target
from speed.routers import Router

DYAD = ("Dyad", "")
Targets = dict[Router, Target]


def compare(
    bench: Bench, targets: Targets, states: Callable[[], list[str]], clients: int, seconds: float
) -> dict[Router, Result]:
    rounds = (
        {name: Load(list(map(to.request, same)), clients, seconds) for name, to in targets.items()}
        for same in (states() for _ in range(bench.size(3, 1)))
    )
    return load.take_turns(bench, rounds)


def print_rows(label: object, results: dict[Router, Result]) -> None:
    ours = results.pop(DYAD)
    report.row(label, "Dyad", *ours.cells(), "", "")
    for peer in dict.fromkeys(peer for peer, _ in results):
        tried = {setting: found for (name, setting), found in results.items() if name == peer}
        setting, best = max(tried.items(), key=lambda pair: pair[1].rate)
        quickest = min(found.median for found in tried.values())
        ratios = map(report.times, [quickest / ours.median, ours.rate / best.rate])
        report.row("", f"{peer} ({setting})", *best.cells(), *ratios)


def texts(bench: Bench, length: int, count: int) -> list[str]:
    return [bench.inputs.text(length) for _ in range(count)]


def measure(bench: Bench) -> None:
    ratios = ["Dyad's lead in the median", "In throughput"]
    with bench.server() as server, routers.running(bench.intent_names()) as peers:
        bench.define_intents(server)
        targets = {DYAD: load.decisions(server, INTENTS)} | peers
        seconds = bench.size(0.8, 0.3)
        messages = partial(bench.inputs.messages, int(load.AMPLE * seconds))
        # Warms every server up.
        compare(bench, targets, messages, clients=8, seconds=0.1)

        caption = (
            "`fast`, on real messages. Dyad authenticates, logs durably and lists every "
            "probability, and the peer does none of that. Each ratio is against its best setting."
        )
        report.table(caption, "Clients", "", *load.COLUMNS, *ratios)
        for clients in bench.size([1, 8, 32, 64], [1, 32]):
            print_rows(clients, compare(bench, targets, messages, clients, seconds))

        caption = "`fast`, for one client. Dyad reads the whole state, and the peer 256 tokens."
        report.table(caption, "Tokens", "", *load.COLUMNS, *ratios)
        for length in bench.size([10, 100, 1000, 4000], [10, 4000]):
            states = partial(texts, bench, length, 200)
            print_rows(f"{length:,}", compare(bench, targets, states, 1, 0.3))

        report.table("`standard`, on states of 24 tokens.", "Clients", *load.COLUMNS)
        for clients in [1, 8]:
            states_24 = texts(bench, 24, clients + bench.size(32, 8))
            requests = [targets[DYAD].request(state, "standard") for state in states_24]
            report.row(clients, *Load(requests, clients).run(bench).cells())
