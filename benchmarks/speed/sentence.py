"""The sentence encoder's forward pass on real messages, without tokenising or pooling."""

from itertools import batched
from statistics import mean, median

from server import SENTENCE_MODEL
from speed import forward, install, report
from speed.bench import CORES, THREAD_COUNTS, Bench
from speed.forward import DYAD, Batch, Contender
from speed.inputs import tokenizer

REFERENCE = "libtorch fp32"
BATCHES = [8, 32, 128]


def measure(bench: Bench) -> None:
    folder, tokenize = install.checkpoint(SENTENCE_MODEL), tokenizer(SENTENCE_MODEL)
    contenders = {
        DYAD: Contender(forward.dyad(bench, "encoder", folder)),
        REFERENCE: Contender(install.peer("libtorch", "encoder", folder, CORES)),
    }
    for kind, file in install.onnx_encoders().items():
        for threads in THREAD_COUNTS:
            name = f"ONNX Runtime int8, {kind}, threads: {threads}"
            contenders[name] = Contender(install.peer("ort", file, threads))

    def messages(count: int) -> Batch:
        return [tokenize.encode(message).ids for message in bench.inputs.messages(count)]

    rounds, count = bench.size(5, 1), bench.size(1024, 128)
    with forward.resident(contenders.values()):
        texts = messages(20)
        states = {name: list(map(each.states, texts)) for name, each in contenders.items()}
        singles = [[[tokens] for tokens in messages(100)] for _ in range(rounds)]
        taken = forward.take_turns(contenders, singles, messages(1))
        columns = {"One message": {name: median(taken[name]) for name in taken}}
        for size in BATCHES:
            # Sorted by length, so that a peer has little padding to compute.
            turns = [sorted(messages(count), key=len) for _ in range(bench.size(2, 1))]
            batches = [list(map(list, batched(turn, size))) for turn in turns]
            taken = forward.take_turns(contenders, batches, messages(size))
            columns[f"In batches of {size}"] = {name: mean(taken[name]) / size for name in taken}

    length = mean(len(tokens) for turn in singles for [tokens] in turn)
    caption = (
        f"Microseconds for a message ({length:.0f} tokens on average): the median alone, and the "
        "mean in a batch. Agreement is the states' correlation with fp32's."
    )
    report.table(caption, "", *columns, "Agreement")
    for name in contenders:
        cells = [report.figure(1e3 * found[name]) for found in columns.values()]
        report.row(name, *cells, f"{forward.agreement(states[name], states[REFERENCE]):.4f}")
    report.row("Dyad against the fastest peer", *map(forward.lead, columns.values()), "")
