"""The time of System One requests: many questions, many options and long states."""

import statistics
import time
from pathlib import Path
from typing import Any

import data
from server import Server


def measure(server: Server, root: Path) -> None:
    passages = iter(row["state"] for row in data.shuffled(root / "rte/train.jsonl"))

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
