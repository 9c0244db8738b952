"""Finding tools among seal_tools' 4,076, beside cosine similarity and BM25."""

from pathlib import Path
from statistics import mean

import numpy as np
from rank_bm25 import BM25Okapi

import data
from peers import SentenceEncoder, action_text, words
from server import Server

DEPTHS = [5, 20]


def measure(server: Server, root: Path) -> None:
    folder = root / "seal_tools"
    tools = data.actions(folder)
    server.define("tools", {"description": "Choose the tool for a request.", "actions": tools})
    single, several = (
        data.shuffled(folder / "test.jsonl"),
        data.shuffled(folder / "multi_tool.jsonl"),
    )
    states, texts = [row["state"] for row in single + several], list(map(action_text, tools))

    def best(scores: np.ndarray) -> list[str]:
        return [tools[at]["name"] for at in np.argsort(-scores)[: DEPTHS[-1]]]

    def ours(state: str, **options: object) -> list[str]:
        decision = server.post("environments/tools/decisions", {"state": state} | options)
        return list(decision.get("chances", decision["probabilities"]))

    bm25 = BM25Okapi([words(text).lower().split() for text in texts])
    rankings = {
        "Cosine": [best(row) for row in SentenceEncoder().cosines(states, texts).numpy()],
        "BM25": [best(bm25.get_scores(words(state).lower().split())) for state in states],
        "Dyad": [ours(row["state"]) for row in single]
        + [ours(row["state"], several=True, effort="fast") for row in several],
    }
    print("| | Top 1, one tool | Top 1, several | Recall at 5 | Recall at 20 |")
    for name, ranked in rankings.items():
        first = mean(own[0] == row["action"] for own, row in zip(ranked, single, strict=False))
        pairs = [
            (own, set(row["actions"]))
            for own, row in zip(ranked[len(single) :], several, strict=True)
        ]
        recalls = [
            mean(len(wanted & set(own[:depth])) / len(wanted) for own, wanted in pairs)
            for depth in DEPTHS
        ]
        shares = [first, mean(own[0] in wanted for own, wanted in pairs), *recalls]
        print(f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |")
