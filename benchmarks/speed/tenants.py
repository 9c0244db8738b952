"""Throughput as the number of active tenants grows."""

from server import Server
from speed import load, population, report
from speed.bench import Bench
from speed.load import Load, Target

MISSES = 'dyad_cache_lookups_total{cache="prefix",result="miss"}'


def traffic(bench: Bench, targets: list[Target], effort: str, count: int, skew: int) -> list[str]:
    """Shares fall with rank to the power of `skew`: 0 is even, and 1 is Zipf's law."""
    weights = [rank**-skew for rank in range(1, len(targets) + 1)]
    chosen = bench.inputs.random.choices(targets, weights, k=count)
    pairs = zip(chosen, bench.inputs.messages(count), strict=True)
    return [target.request(state, effort) for target, state in pairs]


def zipf(bench: Bench, tenants: list[Server], counts: list[int]) -> None:
    server, targets = tenants[0], [load.decisions(each, population.ENVIRONMENT) for each in tenants]
    requests = bench.size(80, 12)
    caption = (
        f"`standard`, untrained, for 4 clients and Zipf traffic, with `--prefix-cache-mib "
        f"{bench.prefix_cache_mib}`. Each row is {requests} requests, and finds the cache as the "
        "row above left it."
    )
    report.table(caption, "Tenants", *load.COLUMNS, "Share of one tenant's", "Prefix hits")
    rates = []
    for count in counts:
        before = server.metric(MISSES)
        result = Load(traffic(bench, targets[:count], "standard", requests, 1), 4).run(bench)
        # Not by the count of hits, which also has a request's second look at its own prefix.
        hit_rate = 1 - (server.metric(MISSES) - before) / requests
        rates.append(result.rate)
        shares = f"{result.rate / rates[0]:.0%}", f"**{hit_rate:.0%}**"
        report.row(f"{count:,}", *result.cells(), *shares)


def even(bench: Bench, tenants: list[Server], counts: list[int]) -> None:
    targets = [load.decisions(tenant, population.ENVIRONMENT) for tenant in tenants]
    seconds = bench.size(1.5, 0.3)
    requests = int(load.AMPLE * seconds)
    rounds = (
        {n: Load(traffic(bench, targets[:n], "fast", requests, 0), 32, seconds) for n in counts}
        for _ in range(bench.size(4, 1))
    )
    results = load.take_turns(bench, rounds)
    caption = (
        "`fast`, each tenant with its own adapter, for 32 clients and even traffic. The idle "
        "language model is the small one."
    )
    report.table(caption, "Tenants", *load.COLUMNS, "Share of one tenant's")
    for count, result in results.items():
        report.row(f"{count:,}", *result.cells(), f"**{result.rate / results[1].rate:.0%}**")


def measure(bench: Bench) -> None:
    most = bench.size(bench.tenants, min(bench.tenants, 10))
    counts = [count for count in [1, 10, 100] if count < most] + [most]
    with population.trained(bench, most) as tenants:
        even(bench, tenants, counts)
    with population.untrained(bench, most) as tenants:
        zipf(bench, tenants, counts)
