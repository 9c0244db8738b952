"""Greedy generation after a cached prompt, with the LM head and the choice of each token."""

from pathlib import Path
from statistics import median

from speed import forward, install, report
from speed.bench import CORES, Bench
from speed.forward import DYAD, Contender

WRITTEN = 32
PEER = "llama.cpp Q8_0"
# The tokens that are cached, and how many sequences are written together.
SHAPES = [(64, 1), (1000, 1), (64, 8)]


def measure(bench: Bench) -> None:
    inputs = bench.inputs
    folder, name = install.checkpoint(inputs.language_model), Path(inputs.language_model).name
    install.build_llama_cpp()
    file = install.exported(f"{name}-Q8_0", "export_gguf", folder, "Q8_0")
    commands = {
        DYAD: forward.dyad(bench, "decoder", folder),
        PEER: install.peer("llama_generation", file, CORES),
    }
    contenders = {name: Contender(own, generate=WRITTEN) for name, own in commands.items()}
    caption = f"Tokens a second, over {WRITTEN} for each sequence."
    report.table(caption, "Cached tokens", "Sequences", *contenders, "Ratio")
    with forward.resident(contenders.values()):
        for cached, count in SHAPES:
            prefix = inputs.tokens(cached)
            for contender in contenders.values():
                contender.prefix = prefix
            batches = [[inputs.tokens(1) for _ in range(count)] for _ in range(bench.size(4, 2))]
            taken = forward.take_turns(contenders, [[own] for own in batches], [inputs.tokens(1)])
            medians = {name: median(own) for name, own in taken.items()}
            rates = [report.figure(1e3 * WRITTEN * count / own) for own in medians.values()]
            report.row(f"{cached:,}", count, *rates, forward.lead(medians))
