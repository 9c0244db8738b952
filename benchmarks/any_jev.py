"""AnyJev on the same language model, in bf16, with two orders of each question's options."""

from pathlib import Path

from items import SETS, Item, figures
from server import LANGUAGE_MODEL

# It takes seconds for each row, so it gets only the first.
PEER_ROWS = 60


def measure(root: Path) -> None:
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
