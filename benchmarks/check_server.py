"""Takes a whole `dyad up` through each feature that uses the device, and times it through HTTP.

A folder that has a model's settings and tokenizer, and no weights, is given random ones. So no
check here depends on the language model's good sense.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

from checks.programs import environment
from server import LANGUAGE_MODEL, SENTENCE_MODEL, Server, running

TOPICS = {
    "billing": "invoice refund charge receipt payment card",
    "technical": "crash error password login freeze bug",
    "shipping": "parcel courier delivery address tracking box",
    "sales": "quote discount price plan upgrade demo",
}
FILLER = "please today again my the about with need help since last week still your"
SERIAL = count()


def message(topic: str) -> str:
    """Of about 16 tokens. None comes twice, so no cache answers it."""
    words = random.sample(TOPICS[topic].split(), 2) + random.sample(FILLER.split(), 9)
    return f"{' '.join(random.sample(words, len(words)))} {next(SERIAL)}"


def labelled(each: int) -> list[tuple[str, str | None]]:
    return [(message(topic), topic) for _ in range(each) for topic in TOPICS]


def require(holds: bool, figures: str) -> str:
    if not holds:
        raise RuntimeError(figures)
    return figures


def batches(server: Server) -> str:
    """A batch takes other kernels than a single decision does."""
    states = [state for state, _ in labelled(25)]
    path, gaps = "environments/support/decisions", []
    together = server.post(f"{path}/batch", {"states": states, "effort": "standard"})["decisions"]
    for state, own in zip(states, together, strict=True):
        alone = server.post(path, {"state": state, "effort": "standard"})["probabilities"]
        gaps += [abs(alone[name] - own["probabilities"][name]) for name in TOPICS]
    return require(max(gaps) < 0.05, f"probabilities are within {max(gaps):.3f} of those alone")


def training(server: Server, low_rank: bool) -> str:
    name, began = f"trained-{next(SERIAL)}", time.perf_counter()
    server.define(name, {"actions": [{"name": topic} for topic in TOPICS]})
    # Each name stands for another topic's messages, so only learning can get them right.
    moved = dict(zip(TOPICS, [*list(TOPICS)[1:], *TOPICS], strict=False))
    server.add_examples(name, [(state, moved[str(topic)]) for state, topic in labelled(250)])
    server.train_fully(name, promote="always", low_rank=low_rank)
    seconds, test = time.perf_counter() - began, labelled(50)
    found = server.decide(name, [state for state, _ in test], "standard")
    pairs = zip(found, test, strict=True)
    right = statistics.fmean(own["action"] == moved[str(topic)] for own, (_, topic) in pairs)
    return require(right > 0.9, f"1,000 labels in {seconds:.1f} s, and then {right:.1%} right")


def writing(server: Server) -> str:
    began, body = time.perf_counter(), {"state": message("sales"), "effort": "think"}
    reasoning = server.post("environments/support/decisions", body)["reasoning"]
    seconds, days = time.perf_counter() - began, ["Monday", "Friday"]
    schema = {"type": "object", "properties": {"day": {"enum": days}}, "required": ["day"]}
    actions = [{"name": name, "parameters": schema} for name in ["book", "cancel"]]
    asked = {"state": "Friday.", "actions": actions, "arguments": True}
    call = server.post("environments/support/decisions", asked)
    valid = call.get("arguments") in [{"day": day} for day in days]
    return require(
        valid and bool(reasoning), f"thought in {seconds:.2f} s; {call.get('arguments')}"
    )


def agent(server: Server, joint: bool) -> str:
    name, actions = f"agent-{next(SERIAL)}", [{"name": "go left"}, {"name": "go right"}]
    server.define(name, {"type": "agent", "actions": actions})

    def play(group: int, rewarded: str) -> float:
        opening = {"goal": f"Find room {group}.", "group": f"room-{group}"}
        episode = server.post(f"environments/{name}/episodes", opening)["id"]
        views = [{"observation": f"You are at fork {fork}."} for fork in range(3)]
        steps = [server.post(f"episodes/{episode}/steps", view) for view in views]
        reward = statistics.fmean(step["action"] == rewarded for step in steps)
        server.post(f"episodes/{episode}/rewards", {"reward": reward})
        return statistics.fmean(step["probabilities"].get(rewarded, 0) for step in steps)

    began, chances = time.perf_counter(), []
    for _ in range(2):
        plays = (play(group, "go right") for group in range(8) for _ in range(8))
        chances.append(statistics.fmean(plays))
        server.train_fully(name, promote="always", joint=joint)
    chances.append(statistics.fmean(play(group, "go right") for group in range(8)))
    figures = f"the rewarded action went from {chances[0]:.2f} to {chances[-1]:.2f}"
    return require(chances[-1] > chances[0], f"{figures}, in {time.perf_counter() - began:.1f} s")


def load(server: Server, program: Path, effort: str, clients: int, seconds: float) -> str:
    url = f"http://127.0.0.1:{server.port}/v1/environments/support/decisions"
    bodies = ({"state": state, "effort": effort} for state, _ in labelled(int(5000 * seconds)))
    lines = (json.dumps({"url": url, "key": server.keys["api_key"], "body": own}) for own in bodies)
    command = [str(program), f"--clients={clients}", f"--seconds={seconds}"]
    report = json.loads(subprocess.check_output(command, input="\n".join(lines), text=True))
    times = sorted(report["latencies_ms"])
    median, p99 = times[len(times) // 2], times[len(times) * 99 // 100]
    return (
        f"median {median:.2f} ms, p99 {p99:.1f} ms, {len(times) / report['seconds']:.0f} a second"
    )


def fill(model: str, family: type[AutoModel | AutoModelForCausalLM]) -> None:
    if Path(model).is_dir() and not any(Path(model).glob("*.safetensors")):
        with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
            random_model = family.from_config(
                AutoConfig.from_pretrained(model), dtype=torch.bfloat16
            )
        # Or a tied head would only repeat the last token.
        random_model.get_input_embeddings().weight.data *= 0.1
        random_model.save_pretrained(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dyad", type=Path, default=Path(__file__).with_name("dyad"))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model", default=LANGUAGE_MODEL)
    parser.add_argument("--sentence-model", default=SENTENCE_MODEL)
    parser.add_argument("--seconds", type=float, default=3, help="of each load")
    options, others = parser.parse_known_args()
    random.seed(0)
    torch.manual_seed(0)
    fill(options.model, AutoModelForCausalLM)
    fill(options.sentence_model, AutoModel)
    torch.cuda.empty_cache()
    os.environ.update(environment())
    settings = [f"--model={options.model}", f"--sentence-model={options.sentence_model}"]
    settings += [f"--device={options.device}", "--joint-model-mib=16384", *others]
    failed: list[str] = []

    def report(name: str, check: Callable[..., str], *arguments: object) -> None:
        try:
            print(f"{name}: {check(server, *arguments)}", flush=True)
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(f"{name}: FAILED: {error}", flush=True)
            failed.append(name)

    with running(options.dyad, *settings) as server:
        tenant = server.get("tenant")["id"]
        limits = {"requests_per_second": 1_000_000, "concurrent_requests": 1024}
        server.send("PUT", f"/v1/tenants/{tenant}/limits", limits, "operator_key")
        actions = [{"name": name, "description": words} for name, words in TOPICS.items()]
        server.define("support", {"actions": actions})
        report("batches", batches)
        report("writing", writing)
        for low_rank in [False, True]:
            report(f"training, low rank {low_rank}", training, low_rank)
        for joint in [False, True]:
            report(f"agent, joint {joint}", agent, joint)
        program = options.dyad.with_name("dyad-load")
        for effort, crowds in {
            "fast": [1, 32, 256],
            "standard": [1, 32, 256],
            "think": [16],
        }.items():
            for clients in crowds:
                report(
                    f"{effort}, {clients} at once", load, program, effort, clients, options.seconds
                )
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
