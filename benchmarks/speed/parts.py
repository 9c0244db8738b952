"""Runs the parts of the benchmark. Whatever a table compares takes turns within it."""

import argparse
import os
import subprocess
import time

from server import LANGUAGE_MODEL
from speed import (
    actions,
    contention,
    costs,
    flood,
    generation,
    http,
    language,
    sentence,
    soak,
    start,
    tenants,
)
from speed.bench import CORES, SMALL_MODEL, Bench
from speed.inputs import Inputs
from speed.install import ROOT

PARTS = {
    "language": language.measure,
    "generation": generation.measure,
    "sentence": sentence.measure,
    "http": http.measure,
    "actions": actions.measure,
    "tenants": tenants.measure,
    "contention": contention.measure,
    "flood": flood.measure,
    "costs": costs.measure,
    "start": start.measure,
    "soak": soak.measure,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("speed").add_argument
    usual = [part for part in PARTS if part != "soak"]
    add("--only", nargs="+", choices=PARTS, default=usual, help="the default is all but soak")
    add("--quick", action="store_true", help="only check that it runs, with a small model")
    add("--prefix-cache-mib", type=int, default=1024)
    add("--tenants", type=int, default=1000, help="the most that are active")
    add("--minutes", type=float, default=20, help="how long soak lasts")


def measure(options: argparse.Namespace) -> None:
    # Under `cargo xtask`, which has built only the server.
    if cargo := os.environ.get("CARGO"):
        build = [cargo, "build", "--release", "--workspace"]
        subprocess.run([*build, "--bins"], check=True, cwd=ROOT)
    model = SMALL_MODEL if options.quick else LANGUAGE_MODEL
    bench = Bench(
        dyad=options.dyad,
        inputs=Inputs(options.data, model),
        quick=options.quick,
        precision=options.precision,
        alignment=options.alignment,
        prefix_cache_mib=options.prefix_cache_mib,
        tenants=options.tenants,
        minutes=options.minutes,
    )
    print(f"{model} on {CORES} cores, at a load average of {os.getloadavg()[0]:.1f}.")
    for part in options.only:
        print(f"\n## {part}", flush=True)
        began = time.monotonic()
        PARTS[part](bench)
        print(f"\nThis part took {time.monotonic() - began:.0f} s.", flush=True)
