"""Whole tool calls on bfcl_multiple, beside the same language model writing them freely."""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from jinja2.sandbox import SandboxedEnvironment
from jsonschema import Draft202012Validator

import bfcl
import data
from checks.programs import Batch, forward
from results import Result, Results, latencies, share
from server import LANGUAGE_MODEL, Refused, Server
from speed import inputs, install

WRITERS = {"dyad": "Dyad", "free": "Written freely"}
# The server's default budget for arguments, and room for the name and the tags around them.
FREE_TOKENS = 256 + 32
# The first generation makes the LM head, and reads what all prompts begin with.
WARM_UP = {
    "state": "Wake me at 7.",
    "candidates": [
        {
            "name": name,
            "description": description,
            "parameters": {
                "type": "object",
                "properties": {"hour": {"type": "integer"}},
                "required": ["hour"],
            },
        }
        for name, description in [("set_alarm", "Set an alarm."), ("stop_alarm", "Stop an alarm.")]
    ],
}

Row = dict[str, Any]
# Gives `calls`, each with a `name` and its `arguments`, and anything else that is worth keeping.
Writer = Callable[[Row], Result]
Start = Callable[[], AbstractContextManager[Server]]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("calls").add_argument
    add("--writers", nargs="+", choices=WRITERS, default=list(WRITERS))
    add("--effort", default="auto", help="with which Dyad chooses the tool")


@contextmanager
def dyad(start: Start, effort: str) -> Iterator[Writer]:
    request = {"description": "Choose the tool for a request.", "arguments": True, "effort": effort}

    def write(row: Row) -> Result:
        body = request | {"state": row["state"], "actions": row["candidates"]}
        try:
            answer = server.post("decide", body)
        except Refused as refusal:
            if refusal.status != 422 or row is WARM_UP:
                raise
            return {"calls": [], "error": str(refusal)}
        call = {"name": answer["action"], "arguments": answer.get("arguments")}
        return {"calls": [call], "error": answer.get("arguments_error"), "effort": answer["effort"]}

    with start() as server:
        yield write


class Prompt:
    """The function-calling prompt of the model's card, in the model's chat template."""

    def __init__(self, folder: Path) -> None:
        card = Path(hf_hub_download(LANGUAGE_MODEL, "README.md")).read_text()
        if not (found := re.search(r'system_prompt = Template\("""(.*?)"""\)', card, re.S)):
            raise RuntimeError(f"the card of {LANGUAGE_MODEL} has no function-calling prompt")
        settings = json.loads((folder / "tokenizer_config.json").read_text())
        self.system = SandboxedEnvironment().from_string(found[1])
        self.chat = SandboxedEnvironment().from_string(settings["chat_template"])
        self.end: str = settings["eos_token"]

    def text(self, state: str, candidates: list[Row]) -> str:
        tools = json.dumps([{"type": "function", "function": own} for own in candidates])
        turns = [("system", self.system.render(tools=tools)), ("user", state)]
        messages = [{"role": role, "content": content} for role, content in turns]
        return self.chat.render(messages=messages, add_generation_prompt=True)


@contextmanager
def free(program: Path, precision: str) -> Iterator[Writer]:
    folder, tokenizer = install.checkpoint(LANGUAGE_MODEL), inputs.tokenizer(LANGUAGE_MODEL)
    prompt = Prompt(folder)
    (end,) = tokenizer.encode(prompt.end, add_special_tokens=False).ids

    def tokens_of(state: str, candidates: list[Row]) -> list[int]:
        return list(tokenizer.encode(prompt.text(state, candidates), add_special_tokens=False).ids)

    # All that comes before the first tool's name is cached.
    one, other = (tokens_of("", [{"name": name}]) for name in ["a", "_"])
    fixed = one[: list(map(int.__eq__, one, other)).index(False) - 1]

    def write(row: Row) -> Result:
        tokens = tokens_of(row["state"], row["candidates"])
        assert tokens[: len(fixed)] == fixed
        batch = Batch([tokens[len(fixed) :]], [fixed], generate=FREE_TOKENS, stops=[end])
        (written,) = engine.run(batch).tokens
        if end in written:
            raise RuntimeError(f"{program} wrote past the end of the turn, so its times are unfair")
        text = tokenizer.decode(written, skip_special_tokens=False)
        counts = {"read": len(tokens) - len(fixed), "written": len(written)}
        return {"calls": calls_in(text), "text": text, "tokens": counts}

    with forward(program, "decoder", folder, f"--precision={precision}") as engine:
        yield write


def calls_in(text: str) -> list[Row]:
    """More lenient than the card's own parser: the tags, and a list's brackets, may be missing."""
    try:
        found, _ = json.JSONDecoder().raw_decode(text.split("<tool_call>", 1)[-1].lstrip())
    except ValueError:
        return []
    return [own for own in (found if isinstance(found, list) else [found]) if isinstance(own, dict)]


def judge(row: Row, calls: list[Row]) -> dict[str, bool]:
    """Of several calls the first is judged, but as in BFCL the whole is then wrong."""
    name, arguments = (calls[0].get(key) if calls else None for key in ["name", "arguments"])
    schema = next((own["parameters"] for own in row["candidates"] if own["name"] == name), None)
    tool, given = name == row["action"], isinstance(arguments, dict)
    valid = right = False
    if schema is not None and isinstance(arguments, dict):
        valid = Draft202012Validator(schema).is_valid(arguments)
        right = tool and len(calls) == 1 and bfcl.are_right(arguments, schema, row["arguments"])
    return {"tool": tool, "given": given, "valid": valid, "right": right}


def run(writer: AbstractContextManager[Writer], rows: list[Row], results: Results) -> None:
    with writer as write:
        write(WARM_UP)
        for row in rows:
            began = time.perf_counter()
            result = write(row)
            result = {"id": row["id"], "seconds": time.perf_counter() - began} | result
            results.add(result | judge(row, result["calls"]))


def measure(start: Start, options: argparse.Namespace) -> None:
    """The writers take turns, so that only one copy of the model is in memory."""
    rows = data.shuffled(options.data / "bfcl_multiple/test.jsonl")[: options.rows]
    writers = {
        "dyad": dyad(start, options.effort),
        "free": free(options.dyad.with_name("dyad-forward"), options.precision),
    }
    print(
        "| Writer | Right tool | Has arguments | Of those, valid | Whole call right "
        "| Median, s | 90th percentile |\n|---|---|---|---|---|---|---|"
    )
    for name in options.writers:
        results = Results(options, f"calls-{name}")
        if missing := [row for row in rows if row["id"] not in results]:
            run(writers[name], missing, results)
        own = [results[row["id"]] for row in rows]
        tool, given, right = (share([r[key] for r in own]) for key in ["tool", "given", "right"])
        valid = share([result["valid"] for result in own if result["given"]])
        figures = [tool, given, valid, right, latencies(own)]
        print(f"| {WRITERS[name]} | {' | '.join(figures)} |", flush=True)
