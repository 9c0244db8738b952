"""Servers with many tenants, each of which has its own few actions."""

import json
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import data
from server import Refused, Server
from speed import install
from speed.bench import SMALL_MODEL, Bench

ENVIRONMENT = "own"
ACTIONS = 4
MOST_SECONDS_FOR_A_JOB = 10


@cache
def examples(folder: Path) -> dict[str, str]:
    rows = data.rows(folder / "clinc150", "train")
    return {action: state for state, action in rows if action is not None}


def create(bench: Bench, server: Server) -> Server:
    states = examples(bench.inputs.folder)
    names = bench.inputs.random.sample(sorted(states), ACTIONS)
    tenant = server.as_tenant(server.create_tenant(secrets.token_hex()))
    tenant.define(ENVIRONMENT, {"actions": [{"name": name} for name in names]})
    # The adapter from one example costs as much to serve as any other.
    tenant.add_examples(ENVIRONMENT, [(states[names[0]], names[0])])
    return tenant


@contextmanager
def untrained(bench: Bench, count: int) -> Iterator[list[Server]]:
    with bench.server() as server:
        yield [create(bench, server) for _ in range(count)]


def await_adapter(bench: Bench, tenant: Server, deadline: float) -> None:
    """After a change to the model's features, the server first trains each adapter again."""
    while True:
        try:
            [decision] = tenant.decide(ENVIRONMENT, bench.inputs.messages(1), "fast")
        except Refused as refusal:
            if refusal.status != 503 or time.monotonic() > deadline:
                raise
            time.sleep(0.5)
        else:
            if decision["adapter"] is None:
                raise RuntimeError("a tenant's adapter is not served")
            return


@contextmanager
def trained(bench: Bench, count: int) -> Iterator[list[Server]]:
    """For `fast` only. A thousand jobs take minutes, so the data folder is kept between runs.

    The language model is the small one, because each job asks it and `fast` never does.
    """
    folder, settings = install.FOLDER / "tenants", {"language": False, "promote": "always"}
    folder.mkdir(parents=True, exist_ok=True)
    roster = folder / "keys-and-jobs.json"
    jobs = json.loads(roster.read_text()) if roster.exists() else {}
    with bench.server(folder / "data", SMALL_MODEL) as server:
        if len(jobs) < count:
            print(f"Training {count - len(jobs)} tenants, once, in {folder}.", file=sys.stderr)
        while len(jobs) < count:
            tenant = create(bench, server)
            job = tenant.post(f"environments/{ENVIRONMENT}/jobs", settings)
            jobs[tenant.keys["api_key"]] = job["id"]
            roster.write_text(json.dumps(jobs))
        deadline = time.monotonic() + MOST_SECONDS_FOR_A_JOB * len(jobs)
        # All of them, so that no job is left to run beside the measurement.
        tenants = [server.as_tenant(key) for key in jobs]
        for tenant, job in zip(tenants, jobs.values(), strict=True):
            tenant.await_job(job)
            await_adapter(bench, tenant, deadline)
        yield tenants[:count]
