"""Learning from labelled examples, through HTTP, with default settings."""

from collections import Counter
from pathlib import Path

import data
from accuracy import CHOICES
from data import Row
from scores import calibration_error, percent, right
from server import Server

INTENTS = ["banking77", "clinc150"]
TEST_ROWS = 1000


def define(server: Server, folder: Path, name: str, **fields: object) -> None:
    actions = [{"name": action["name"]} for action in data.actions(folder)]
    server.define(name, {"description": CHOICES[folder.name][1], "actions": actions} | fields)


def ten_each(rows: list[Row]) -> list[Row]:
    seen: Counter[str | None] = Counter()
    chosen = []
    for row in rows:
        seen[row[1]] += 1
        if row[1] is not None and seen[row[1]] <= 10:
            chosen.append(row)
    return chosen


def all_and_few(server: Server, root: Path) -> None:
    print(
        "| Set | Labels | fast, all test rows | fast | auto | standard | Calibration error | LLM |"
    )
    for folder in (root / name for name in INTENTS):
        training = data.training_rows(folder)
        states, labels = data.sample(folder, TEST_ROWS)
        every_state, every_label = data.sample(folder, 10**6)
        for amount, rows in [("ten", ten_each(training)), ("all", training)]:
            name = f"{folder.name}-{amount}"
            define(server, folder, name)
            server.add_examples(name, rows)
            server.train_fully(name)
            whole = server.decide(name, every_state, "fast")
            answers = [server.decide(name, states, e) for e in ["fast", "auto", "standard"]]
            figures = [
                percent(right(whole, every_label)),
                *(percent(right(decisions, labels)) for decisions in answers),
                calibration_error(answers[1], labels),
                percent([decision["effort"] != "fast" for decision in answers[1]]),
            ]
            print(f"| {folder.name} | {amount} | {' | '.join(figures)} |", flush=True)
        # A trained environment abstains alike at every effort.
        if strange := [state for state, action in data.rows(folder, "test") if action is None]:
            caught = percent([d["abstain"] for d in server.decide(name, strange, "fast")])
            false = percent([decision["abstain"] for decision in whole])
            print(f"Abstains on {caught}% out of scope and on {false}% in scope.", flush=True)


def new_actions(server: Server, root: Path) -> None:
    print("| Set | Effort | New, untrained | New, added | Old, before | Old, after |")
    for folder in (root / name for name in INTENTS):
        name, names = folder.name, [action["name"] for action in data.actions(folder)]
        new = set(names[::5])
        define(server, folder, f"{name}-untrained")
        define(server, folder, name, actions=[{"name": n} for n in names if n not in new])
        server.add_examples(name, [r for r in data.training_rows(folder) if r[1] not in new])
        server.train_fully(name)
        server.post(f"environments/{name}/copy", {"to": f"{name}-before"})
        define(server, folder, name)
        for effort in ["fast", "auto"]:
            figures = []
            for suffix, is_new in [
                ("-untrained", True),
                ("", True),
                ("-before", False),
                ("", False),
            ]:
                # The new actions have few rows, so they get all of them at either effort.
                count = 10**6 if is_new or effort == "fast" else TEST_ROWS
                states, labels = data.sample(folder, count)
                own = [at for at, label in enumerate(labels) if (label in new) == is_new]
                decisions = server.decide(name + suffix, [states[at] for at in own], effort)
                figures.append(percent(right(decisions, [labels[at] for at in own])))
            print(f"| {name} | {effort} | {' | '.join(figures)} |", flush=True)


def blocks(server: Server, root: Path) -> None:
    """Each block alone is measured on the job's own held-out rows, and the whole on test rows."""
    print("| Set | Trained | Sentence | LLM, untrained | LLM | Both | Test, before | Test, after |")
    for name, rows, tested in [
        ("banking77", ten_each(data.training_rows(root / "banking77")), TEST_ROWS),
        ("sst5", data.training_rows(root / "sst5")[:600], 500),
    ]:
        states, labels = data.sample(root / name, tested)
        for low_rank in [False, True]:
            environment = f"{name}-{low_rank}"
            if name == "sst5":
                question = {"type": "score", "description": "How positive is this review?"}
                server.define(environment, question | {"actions": data.actions(root / name)})
            else:
                define(server, root / name, environment)
            before = percent(right(server.decide(environment, states, "auto"), labels))
            server.add_examples(environment, rows)
            job = server.train_fully(environment, low_rank=low_rank)
            after = percent(right(server.decide(environment, states, "auto"), labels))
            held_out = job["report"]["labels"]["blocks"]
            parts = ["sentence", "language_untrained", "language", "both"]
            figures = [*(f"{100 * held_out[part]:.1f}" for part in parts), before, after]
            trained = "projector and low-rank" if low_rank else "projector"
            print(f"| {name} | {trained} | {' | '.join(figures)} |", flush=True)
