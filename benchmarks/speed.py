"""Latency through HTTP, beside `transformers`. Whatever is compared takes turns in one run."""

import statistics
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

import data
from peers import SentenceEncoder
from server import LANGUAGE_MODEL, Server

Timed = Callable[[str], object]


def medians(states: Sequence[str], *runs: Timed, block: int = 20) -> list[float]:
    """Each run's median in milliseconds. The first state of each block only warms it up."""
    times: list[list[float]] = [[] for _ in runs]
    for start in range(0, len(states), block):
        for run, taken in zip(runs, times, strict=True):
            # Lets the previous run's threads stop spinning.
            time.sleep(0.25)
            for index, state in enumerate(states[start : start + block]):
                began = time.perf_counter()
                run(state)
                taken += [1000 * (time.perf_counter() - began)] * (index > 0)
    return [statistics.median(taken) for taken in times]


def decision(server: Server, name: str, effort: str) -> Timed:
    path = f"/v1/environments/{name}/decisions"
    return lambda state: server.send("POST", path, {"state": state, "effort": effort})


def measure(server: Server, folder: Path) -> None:
    tools = data.actions(folder / "seal_tools")
    began = time.perf_counter()
    server.define("many", {"actions": tools})
    decision(server, "many", "fast")("Translate this page.")
    print(f"{len(tools)} actions, PUT to first decision: {time.perf_counter() - began:.1f} s")
    before, began = server.metric("dyad_actions_encoded_total"), time.perf_counter()
    server.define("many", {"actions": [{**tools[0], "description": "Edited."}, *tools[1:]]})
    seconds = time.perf_counter() - began
    encoded = server.metric("dyad_actions_encoded_total") - before
    print(f"editing one of them: {encoded:.0f} encoded, served after {seconds:.1f} s")

    server.define("few", {"actions": tools[:4]})
    server.define("banking", {"actions": data.actions(folder / "banking77")})
    requests, _ = data.sample(folder / "seal_tools", 200)
    for effort, count in [("fast", 200), ("standard", 20)]:
        runs = [decision(server, name, effort) for name in ["few", "many"]]
        few, many = medians(requests[:count], *runs, block=count // 4)
        print(f"{effort}: {few:.2f} ms with 4 actions, {many:.2f} ms with {len(tools)}")

    messages, _ = data.sample(folder / "banking77", 3000)
    against_transformers(server, messages)
    under_load(server, messages)


def against_transformers(server: Server, messages: list[str]) -> None:
    encoder = SentenceEncoder()
    fast = decision(server, "banking", "fast")
    ours, theirs = medians(messages[:400], fast, lambda state: encoder.embed([state]))
    print(f"fast decision: {ours:.2f} ms; transformers' embedding alone: {theirs:.2f} ms")

    tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    states = [state for state in messages if len(tokenizer.encode(f" {state}")) == 24][:8]
    for dtype in [torch.bfloat16, torch.float32]:
        model = AutoModel.from_pretrained(LANGUAGE_MODEL, dtype=dtype)

        def forward(state: str, model: torch.nn.Module = model) -> object:
            with torch.inference_mode():
                return model(**tokenizer(f" {state}", return_tensors="pt"), use_cache=False)

        ours, theirs = medians(states, decision(server, "banking", "standard"), forward, block=4)
        print(f"24 tokens: standard decision {ours:.0f} ms; {dtype} forward {theirs:.0f} ms")


def under_load(server: Server, messages: list[str]) -> None:
    other = server.another_connection()
    load = threading.Thread(target=other.decide, args=("banking", messages[:60], "standard"))
    load.start()
    fast = decision(server, "banking", "fast")
    times: list[float] = []
    while load.is_alive():
        time.sleep(0.03)
        began = time.perf_counter()
        fast(messages[len(times) % len(messages)])
        times.append(1000 * (time.perf_counter() - began))
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[98]
    print(f"fast, while standard batches run: median {median:.1f} ms, p99 {slow:.1f} ms")
