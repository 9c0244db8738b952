"""`fast` decisions while `standard` ones saturate the machine."""

from speed import load, report
from speed.bench import INTENTS, Bench
from speed.load import Load

PAUSE_MS = 10


def measure(bench: Bench) -> None:
    seconds, inputs = bench.size(8, 1), bench.inputs
    # The `fast` client pauses, or it would leave the others no time to get in its way.
    caption = f"One `fast` client, which waits {PAUSE_MS} ms between requests."
    with bench.server() as server:
        bench.define_intents(server)
        target = load.decisions(server, INTENTS)

        def fast(seconds: float) -> Load:
            requests = map(target.request, inputs.messages(int(1000 * seconds / PAUSE_MS)))
            return Load(list(requests), 1, seconds, PAUSE_MS)

        report.table(caption, "`standard` load", *load.COLUMNS, "`standard` a second")
        report.row("None", *fast(seconds / 4).run(bench).cells(), "")
        for clients, length in [(8, 24), (2, bench.size(500, 100))]:
            states = [inputs.text(length) for _ in range(100 * seconds)]
            heavy = Load([target.request(state, "standard") for state in states], clients, seconds)
            ours, theirs = load.together(bench, fast(seconds), heavy)
            label = f"{clients} clients, {length} tokens"
            report.row(label, *ours.cells(), report.figure(theirs.rate))
