"""What one decision costs each service, Postgres and Redis, for docs/sizing.md."""

import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from server import Refused, Server, free_port
from speed import load, memory, report
from speed.bench import INTENTS, Bench
from speed.load import Load

LOADS = [("fast", 64, 20_000), ("fast", 1, 2000), ("standard", 4, 100)]
SIZES = """SELECT
    (SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('decisions')),
    pg_total_relation_size('state_vectors'),
    pg_current_wal_lsn() - '0/0',
    (SELECT count(DISTINCT state_digest) FROM state_vectors)"""


def database_url(server: Server) -> str:
    return f"postgres://dyad@localhost/postgres?host={server.folder}/postgres"


def await_ready(host: Server, port: int, process: subprocess.Popen[bytes]) -> Server:
    while process.poll() is None:
        with suppress(OSError, Refused):
            client = Server(port, host.folder, process.pid, metrics_port=0)
            client.send("GET", "/readyz")
            return client
        time.sleep(0.2)
    raise RuntimeError(f"{process.args!r} did not start")


@contextmanager
def apart(bench: Bench, host: Server) -> Iterator[tuple[Server, dict[str, int]]]:
    """Services of their own on `host`'s Postgres and Redis: a client, and their process ids."""
    ports = {name: free_port() for name in ["scoring", "registry", "gateway"]}
    settings = os.environ | {
        "DYAD_DATABASE_URL": database_url(host),
        "DYAD_REDIS_URL": f"redis+unix://{host.folder}/redis/redis.sock",
        "DYAD_BLOB_URL": f"{host.folder}/blobs",
        "DYAD_SERVICE_SECRET": secrets.token_hex(32),
        "DYAD_OPERATOR_KEY": host.keys["operator_key"],
        "DYAD_SCORING_URL": f"http://127.0.0.1:{ports['scoring']}",
        "DYAD_REGISTRY_URL": f"http://127.0.0.1:{ports['registry']}",
        "DYAD_MODEL": bench.inputs.language_model,
        "DYAD_PRECISION": bench.precision,
        "DYAD_ALIGNMENT": bench.alignment,
        "DYAD_LOG": "error",
        "DYAD_CLIENT_TIMEOUT_SECONDS": "65535",
    }
    with ExitStack() as stack:
        pids = {}
        for name, port in ports.items():
            command = [str(bench.dyad), name, f"--listen=127.0.0.1:{port}"]
            process = stack.enter_context(subprocess.Popen(command, env=settings))
            stack.callback(process.terminate)
            pids[name], client = process.pid, await_ready(host, port, process)
        yield client, pids


def processor_seconds(pid: int) -> float:
    """With its descendants', living or dead."""
    ticks = 0
    for each in [pid, *memory.descendants(pid)]:
        with suppress(FileNotFoundError):
            fields = Path(f"/proc/{each}/stat").read_text().split(") ")[1].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def counters(host: Server, pids: dict[str, int]) -> list[float]:
    # For the vectors, which are written after the answers.
    time.sleep(1)
    psql = [f"{os.environ['DYAD_TOOLS']}/bin/psql", "-At", database_url(host), "-c", SIZES]
    sizes = subprocess.check_output(psql, text=True).split("|")
    return [1e6 * processor_seconds(pid) for pid in pids.values()] + list(map(float, sizes))


def measure(bench: Bench) -> None:
    with bench.server() as host, apart(bench, host) as (gateway, pids):
        # The first of each name is the others' parent.
        for pid in memory.descendants(host.pid):
            pids.setdefault(Path(f"/proc/{pid}/comm").read_text().strip(), pid)
        bench.define_intents(gateway)
        target = load.decisions(gateway, INTENTS)
        caption = (
            "A decision between 77 actions, on real messages that never repeat, with the services "
            "run apart: microseconds of processor time, bytes with indexes, and vectors kept."
        )
        report.table(caption, "Effort", "Clients", *pids, "Log", "Vectors", "WAL", "Kept")
        for effort, clients, full in LOADS:
            count, before = bench.size(full, full // 10), counters(host, pids)
            states = bench.inputs.messages(count)
            Load([target.request(state, effort) for state in states], clients).run(bench)
            each = [(b - a) / count for a, b in zip(before, counters(host, pids), strict=True)]
            report.row(effort, clients, *map(report.figure, each))
