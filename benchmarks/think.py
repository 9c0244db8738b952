"""`think` against `standard` on the same items, through System One.

JevBench is only for reporting. Prompts are chosen on `--training` rows.
"""

import argparse
import copy
import http.client
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import data
from items import CLAIM, DEADLINE_MS, TIERS, Item, jevbench_tier, probabilities, yes_or_no
from results import Result, Results, latencies, share
from server import Server

EFFORTS = ["standard", "think"]
TRAINING_ROWS = 60
# The set's own labels are abbreviations.
TREC = {
    "ABBR": "abbreviation",
    "DESC": "description",
    "ENTY": "thing",
    "HUM": "person",
    "LOC": "place",
    "NUM": "number",
}
TREC_QUESTION = {
    "type": "choice",
    "instructions": "What kind of answer does the question ask for?",
    "criteria": dict.fromkeys(TREC.values()),
}
TRAINING: dict[str, Callable[[Result], Item]] = {
    "rte": lambda row: yes_or_no(row, CLAIM),
    "nlupp_yesno": yes_or_no,
    "trec6": lambda row: Item(row["state"], TREC_QUESTION, TREC[row["action"]]),
}
# Each is named `GROUP/ID`.
Items = dict[str, Item]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("think").add_argument
    add("--training", nargs="+", choices=TRAINING, help="their training rows, and not JevBench")
    add("--in-flight", type=int, default=8, help="how many requests are sent at once")
    add("--timed", type=int, default=10, help="how many items go first, one at a time")


def jevbench(root: Path, count: int | None) -> Items:
    return {
        f"{tier}/{name}": item
        for tier in TIERS
        for name, item in list(jevbench_tier(root, tier).items())[:count]
    }


def training(root: Path, names: list[str], count: int) -> Items:
    return {
        f"{name}/{index}": TRAINING[name](row)
        for name in names
        for index, row in enumerate(data.shuffled(root / name / "train.jsonl")[:count])
    }


def ask(server: Server, item: Item, effort: str) -> Result:
    """On a connection of its own, so that any thread may call it."""
    client = copy.copy(server)
    client.connection = http.client.HTTPConnection("127.0.0.1", server.port)
    request = {"state": item.state, "questions": {"q": item.question}}
    with closing(client.connection):
        began = time.perf_counter()
        reply = client.post(
            "systemone", request | {"x_effort": effort, "x_deadline_ms": DEADLINE_MS}
        )
        seconds, answer = time.perf_counter() - began, reply["answers"]["q"]
    if answer["x_effort"] != effort:
        raise RuntimeError(f"asked for {effort}, and got {answer['x_effort']}")
    own = probabilities(answer)
    if item.expected not in own:
        raise ValueError(f"{item.expected} is not one of its question's answers")
    return vars(item) | {
        "right": max(own, key=own.__getitem__) == item.expected,
        "probabilities": own,
        "reasoning": answer.get("x_reasoning"),
        "seconds": seconds,
    }


def one_at_a_time(server: Server, items: Items, results: dict[str, Results]) -> None:
    """Each state is new to the server, and its question is not."""
    for index, (name, item) in enumerate(items.items()):
        # Reasoning is too slow to warm for each question, but its first use makes the LM head.
        for effort in EFFORTS if index == 0 else ["standard"]:
            ask(server, replace(item, state="Hello."), effort)
        for effort, own in results.items():
            own.add({"id": name, "alone": True} | ask(server, item, effort))


def together(server: Server, items: Items, effort: str, results: Results, in_flight: int) -> None:
    if not (missing := [name for name in items if name not in results]):
        return
    pool, began = ThreadPoolExecutor(in_flight), time.perf_counter()
    try:
        asked = {pool.submit(ask, server, items[name], effort): name for name in missing}
        for done in as_completed(asked):
            results.add({"id": asked[done], "alone": False} | done.result())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    seconds = time.perf_counter() - began
    print(f"{effort}: {len(missing)} items in {seconds:.0f} s, {in_flight} at a time.", flush=True)


def sign_test(wins: int, losses: int) -> float:
    """McNemar's exact test: the two-sided chance of so uneven a split of fair coins."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def report(items: Items, results: dict[str, Results]) -> None:
    groups: dict[tuple[str, str], list[str]] = {}
    for name, item in items.items():
        for group in [name.split("/")[0], "all"]:
            for kind in [item.question["type"], "all"]:
                groups.setdefault((group, kind), []).append(name)
    print("\n| Items | Type | standard | think | Wins | Losses | p |")
    print("|---|---|---|---|---|---|---|")
    shown = []
    for group, kind in sorted(groups, key=lambda key: [(own == "all", own) for own in key]):
        if (names := groups[group, kind]) in shown:
            continue
        shown.append(names)
        before, after = ([results[effort][name]["right"] for name in names] for effort in EFFORTS)
        wins, losses = sum(map(bool.__lt__, before, after)), sum(map(bool.__gt__, before, after))
        paired = f"{wins} | {losses} | {sign_test(wins, losses):.2f}"
        print(f"| {group} | {kind} | {share(before)} | {share(after)} | {paired} |")
    print("\n| Effort | Items, one at a time | Median, s | 90th percentile |\n|---|---|---|---|")
    for effort, own in results.items():
        if alone := [own[name] for name in items if own[name]["alone"]]:
            print(f"| {effort} | {len(alone)} | {latencies(alone)} |")


def measure(server: Server, options: argparse.Namespace) -> None:
    if options.training:
        items = training(options.data, options.training, options.rows or TRAINING_ROWS)
    else:
        items = jevbench(options.data, options.rows)
    source = "training" if options.training else "jevbench"
    results = {effort: Results(options, f"think-{source}-{effort}") for effort in EFFORTS}
    timed = data.draw(list(items), options.timed)
    one_at_a_time(
        server, {own: items[own] for own in timed if own not in results["think"]}, results
    )
    for effort, own in results.items():
        together(server, items, effort, own, options.in_flight)
    report(items, results)
