"""Inline questions without examples, through System One and the native route."""

import json
import math
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import data
from labels import calibration_error, percent
from server import LANGUAGE_MODEL, Server

# AnyJev takes seconds for each row here, so it gets only the first.
PEER_ROWS = 60
CLAIM = "According to the text, is this statement true? "


@dataclass
class Item:
    state: object
    question: dict[str, Any]
    expected: str


def lines(path: Path, count: int = 10**6) -> list[dict[str, Any]]:
    rows = [json.loads(line) for line in path.read_text().split("\n") if line]
    return random.Random(0).sample(rows, min(count, len(rows)))


def jevbench(root: Path) -> list[Item]:
    rows = [row for tier in ["easy", "original"] for row in lines(root / f"jevbench/{tier}.jsonl")]
    return [Item(row["state"], row["question"], str(row["expected"])) for row in rows]


def yes_or_no(folder: Path, lead: str, count: int) -> list[Item]:
    rows = lines(folder / "test.jsonl", count)
    return [
        Item(r["state"], {"type": "noul", "instructions": lead + r["question"]}, r["action"])
        for r in rows
    ]


def sst5(root: Path) -> list[Item]:
    levels = [action["name"].replace("_", " ") for action in data.actions(root / "sst5")]
    question = {"type": "score", "instructions": "How positive is this review?", "criteria": levels}
    return [
        Item(r["state"], question, str(r["level"])) for r in lines(root / "sst5/test.jsonl", 300)
    ]


def xsid_de(root: Path) -> list[Item]:
    options = {action["name"]: None for action in data.actions(root / "xsid_de")}
    question = {"type": "choice", "instructions": "What does the user want?", "criteria": options}
    return [Item(r["state"], question, r["action"]) for r in lines(root / "xsid_de/test.jsonl")]


def bfcl_multiple(root: Path) -> list[Item]:
    items = []
    for row in lines(root / "bfcl_multiple/test.jsonl"):
        tools = {tool["name"]: tool["description"] for tool in row["candidates"]}
        question = {
            "type": "choice",
            "instructions": "Which tool fits the request?",
            "criteria": tools,
        }
        items.append(Item(row["state"], question, row["action"]))
    return items


SETS: dict[str, Callable[[Path], list[Item]]] = {
    "jevbench": jevbench,
    "rte": lambda root: yes_or_no(root / "rte", CLAIM, 1000),
    "nlupp_yesno": lambda root: yes_or_no(root / "nlupp_yesno", "", 1000),
    "bfcl_multiple": bfcl_multiple,
    "sst5": sst5,
    "xsid_de": xsid_de,
}


def ask(server: Server, item: Item) -> dict[str, float]:
    request = {"state": item.state, "questions": {"q": item.question}}
    return probabilities(server.post("systemone", request)["answers"]["q"])


def probabilities(answer: dict[str, Any]) -> dict[str, float]:
    if answer["type"] == "noul":
        return {"yes": answer["noul"], "no": 1 - answer["noul"]}
    return dict(answer["probabilities"])


def figures(answers: list[dict[str, float]], items: list[Item]) -> str:
    """The accuracy with Wilson's 95% interval, and the calibration error."""
    decisions: list[dict[str, Any]] = [
        {"action": max(own, key=own.__getitem__), "probabilities": own} for own in answers
    ]
    labels = [item.expected for item in items[: len(answers)]]
    if unknown := [label for label, own in zip(labels, answers, strict=True) if label not in own]:
        raise ValueError(f"{unknown[0]} is not one of its question's answers")
    hits = [decision["action"] == label for decision, label in zip(decisions, labels, strict=True)]
    right, count = sum(hits), len(hits)
    reach = 1.96 * math.sqrt(right * (count - right) / count + 0.96)
    low, high = (100 * (right + 1.92 + side) / (count + 3.84) for side in [-reach, reach])
    return f"{percent(hits)} ({low:.0f} to {high:.0f}) | {calibration_error(decisions, labels)}"


def measure(server: Server, root: Path) -> None:
    print(f"| Set | Rows | Accuracy | Calibration error | The same on the first {PEER_ROWS} |")
    for name, load in SETS.items():
        items = load(root)
        answers = [ask(server, item) for item in items]
        first = figures(answers[:PEER_ROWS], items)
        print(f"| {name} | {len(items)} | {figures(answers, items)} | {first} |", flush=True)
    for name in ["bfcl_irrelevance", "bfcl_multiple"]:
        request = {"description": "Choose the tool for a request."}
        rows = lines(root / name / "test.jsonl")
        decisions = [
            server.post("decide", request | {"state": r["state"], "actions": r["candidates"]})
            for r in rows
        ]
        print(
            f"{name}: abstains on {percent([decision['abstain'] for decision in decisions])}%",
            flush=True,
        )


def any_jev(_: Server, root: Path) -> None:
    """AnyJev on the same language model, in bf16, with two orders of each question's options."""
    from anyjev import Decider, Question
    from anyjev.backends.hf import HFBackend

    decider = Decider(HFBackend(LANGUAGE_MODEL, device="cpu"), max_permutations=2)

    def ask_peer(item: Item) -> dict[str, float]:
        text, criteria = item.question["instructions"], item.question.get("criteria") or {}
        if item.question["type"] == "score":
            names, question = map(str, range(len(criteria))), Question.score(text, levels=criteria)
            return dict(zip(names, decide(item, question), strict=True))
        options = [f"{name}: {own}" if own else name for name, own in criteria.items()]
        if item.question["type"] == "noul":
            return dict(
                zip(
                    ["yes", "no"],
                    decide(item, Question.noul("\n".join([text, *options]))),
                    strict=True,
                )
            )
        return dict(zip(criteria, decide(item, Question.choice(text, options)), strict=True))

    def decide(item: Item, question: Question) -> list[float]:
        return list(decider.decide(item.state, [question])[question.id].distribution.values())

    for name in [name for name in SETS if name != "jevbench"]:
        items = SETS[name](root)[:PEER_ROWS]
        print(f"| {name} | {figures([ask_peer(item) for item in items], items)} |", flush=True)


def speed(server: Server, root: Path) -> None:
    passages = iter(row["state"] for row in lines(root / "rte/train.jsonl"))

    def timed(state: str, questions: dict[str, Any]) -> tuple[float, dict[str, Any]]:
        began = time.perf_counter()
        answers = server.post("systemone", {"state": state, "questions": questions})["answers"]
        return time.perf_counter() - began, next(iter(answers.values()))

    def state_of(words: int) -> str:
        text: list[str] = []
        while len(text) < words:
            text += next(passages).split()
        return " ".join(text[:words])

    topics = [
        "money",
        "sport",
        "a death",
        "an election",
        "a company",
        "the weather",
        "a war",
        "a court",
        "music",
        "health",
    ]
    asked: list[dict[str, Any]] = [
        {"type": "noul", "instructions": f"Does the text mention {topic}?"} for topic in topics
    ]
    seconds: dict[int, list[float]] = {1: [], 10: []}
    for _ in range(7):
        # About 300 tokens.
        state = state_of(215)
        for count, taken in seconds.items():
            taken.append(timed(state, dict(zip(topics[:count], asked, strict=False)))[0])
    one, ten = (statistics.median(taken) for taken in seconds.values())
    print(f"One yes/no question: {one:.2f} s. Ten: {ten:.2f} s, {ten / one:.2f} times as long.")

    tools = data.actions(root / "seal_tools")
    for start, end in [(0, 512), (512, len(tools))]:
        options = {tool["name"]: tool["description"] for tool in tools[start:end]}
        question: dict[str, Any] = {
            "q": {"type": "choice", "instructions": "Which tool?", "criteria": options}
        }
        first, again = (timed(state_of(20), question)[0] for _ in range(2))
        print(f"{len(options)} new options: {first:.2f} s, and {again:.2f} s the next time.")

    topic: dict[str, Any] = {
        "type": "choice",
        "instructions": "What is it about?",
        "criteria": dict.fromkeys(topics),
    }
    for words in [500, 1200, 5000, 20_000]:
        for question in [{"q": topic}, {"q": asked[0]}]:
            began, outcome = time.perf_counter(), "refused"
            try:
                outcome = "hurried" if timed(state_of(words), question)[1]["x_hurried"] else "read"
            except RuntimeError as error:
                if "max_tokens_exceeded" not in str(error):
                    raise
            took = time.perf_counter() - began
            print(f"{words} words, {question['q']['type']}: {outcome} in {took:.2f} s")
