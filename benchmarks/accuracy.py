"""Accuracy without examples, through HTTP, beside cosine similarity on the same rows."""

from pathlib import Path

import data
from peers import SentenceEncoder, action_text
from scores import percent, right
from server import Server

# Each set's folder, its environment's description, and whether the actions keep theirs.
CHOICES = {
    "banking77": ("banking77", "Route a bank customer's message.", False),
    "clinc150": ("clinc150", "Route a request to a virtual assistant.", False),
    "metatool": ("metatool", "Choose the tool for a request.", True),
    "hint3": ("hint3_sofmattress", "Route a shopper's message.", False),
    "snips": ("snips", "Route a request to a virtual assistant.", False),
    "xsid_en": ("xsid_en", "Route a request to a virtual assistant.", False),
    "xsid_de": ("xsid_de", "Route a request to a virtual assistant.", False),
    "seal_tools": ("seal_tools", "Choose the tool for a request.", True),
}
SETS = [*CHOICES, "sst2"]


def measure(server: Server, folder: Path, sets: list[str], rows: int, model: str) -> None:
    print("| Set | Cosine | fast | auto | standard |\n|---|---|---|---|---|")
    encoder = SentenceEncoder(model)
    for name in sets:
        if name == "sst2":
            figures = ["", "", "", sentiment(server, folder / name, rows)]
        else:
            figures = choice(server, encoder, folder, name, rows)
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


def choice(server: Server, encoder: SentenceEncoder, root: Path, name: str, rows: int) -> list[str]:
    folder, description, described = CHOICES[name]
    actions = data.actions(root / folder)
    if not described:
        actions = [{"name": action["name"]} for action in actions]
    states, labels = data.sample(root / folder, rows)
    server.define(name, {"description": description, "actions": actions})

    nearest = encoder.cosines(states, list(map(action_text, actions))).argmax(1).tolist()
    figures = [percent(right([{"action": actions[at]["name"]} for at in nearest], labels))]
    for effort in ["fast", "auto", "standard"]:
        figures.append(percent(right(server.decide(name, states, effort), labels)))
    return figures


def sentiment(server: Server, folder: Path, rows: int) -> str:
    question = "Is this review positive?"
    server.define("sst2", {"type": "noul", "description": question})
    states, labels = data.sample(folder, rows)
    expected = ["yes" if label == "positive" else "no" for label in labels]
    return percent(right(server.decide("sst2", states, "standard"), expected))
