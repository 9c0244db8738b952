"""The language model's forward pass, with nothing computed from any position but the last."""

from pathlib import Path
from statistics import median

from speed import forward, install, report
from speed.bench import CORES, Bench
from speed.forward import DYAD, Contender, Vector
from speed.peers.checkpoint import Checkpoint

REFERENCE = "libtorch bf16"
# Some peers buy their speed with much of the accuracy.
FAITHFUL = 0.99
# For each length: rounds, passes in a round, and how many of the last length's fastest peers run.
PLAN = {10: (3, 3, None), 24: (6, 3, None), 256: (4, 1, None), 1000: (1, 1, None), 4000: (1, 1, 2)}
QUICK_PLAN = {24: (2, 2, None), 256: (1, 1, None), 1000: (1, 1, 2)}


def peers(model: str, folder: Path) -> dict[str, Contender]:
    install.build_llama_cpp()
    name = Path(model).name
    commands = {REFERENCE: install.peer("libtorch", "decoder", folder, CORES)}
    for kind in ["Q8_0", "Q4_0"]:
        file = install.exported(f"{name}-{kind}", "export_gguf", folder, kind)
        commands[f"llama.cpp {kind}"] = install.peer("llama", file, CORES)
    for scales in ["blocks", "rows"]:
        file = install.exported(f"{name}-{scales}", "export_decoder", folder, scales)
        commands[f"ONNX Runtime int8, scaled by {scales}"] = install.peer("ort", file, CORES)
    return {name: Contender(command) for name, command in commands.items()}


def agreements(bench: Bench, contenders: dict[str, Contender], folder: Path) -> dict[str, float]:
    head = Checkpoint(str(folder)).weight("embed_tokens")
    prefix = contenders[DYAD].prefix
    texts = [prefix + bench.inputs.tokens(24) for _ in range(bench.size(6, 2))]

    def logits(contender: Contender, tokens: list[int]) -> Vector:
        [output] = contender.states(tokens[len(contender.prefix) :]).astype(head.dtype)
        result: Vector = output if len(output) == len(head) else head @ output
        return result

    found = {name: [logits(each, tokens) for tokens in texts] for name, each in contenders.items()}
    return {name: forward.agreement(found[name], found[REFERENCE]) for name in found}


def measure(bench: Bench) -> None:
    inputs, plan = bench.inputs, bench.size(PLAN, QUICK_PLAN)
    folder = install.checkpoint(inputs.language_model)
    # Dyad always runs after a prefix. It gets the shortest possible, as well as all the tokens.
    contenders = {DYAD: Contender(forward.dyad(bench, "decoder", folder), inputs.tokens(2))}
    contenders |= peers(inputs.language_model, folder)
    medians: dict[int, dict[str, float]] = {}
    with forward.resident(contenders.values()):
        agreed, ranked = agreements(bench, contenders, folder), list(contenders)[1:]
        for length, (rounds, passes, kept) in plan.items():
            running = {name: contenders[name] for name in [DYAD, *ranked[:kept]]}
            batches = [[[inputs.tokens(length)] for _ in range(passes)] for _ in range(rounds)]
            taken = forward.take_turns(running, batches, [inputs.tokens(min(length, 24))])
            medians[length] = {name: median(taken[name]) for name in taken}
            ranked = forward.fastest_peers(medians[length])
    print_table(medians, agreed)


def print_table(medians: dict[int, dict[str, float]], agreed: dict[str, float]) -> None:
    caption = "Median time and tokens a second. Agreement is the logits' correlation with bf16's."
    report.table(caption, "", *(f"{length:,} tokens" for length in medians), "Agreement")
    for name, agreement in agreed.items():
        cells = [
            f"{report.ms(found[name])}, {1e3 * length / found[name]:,.0f}/s"
            if name in found
            else ""
            for length, found in medians.items()
        ]
        report.row(name, *cells, f"{agreement:.4f}")
    report.row("Dyad against the fastest peer", *map(forward.lead, medians.values()), "")
    faithful = [
        {name: found[name] for name in found if name == DYAD or agreed[name] >= FAITHFUL}
        for found in medians.values()
    ]
    report.row(f"Against the fastest that agrees to {FAITHFUL}", *map(forward.lead, faithful), "")
