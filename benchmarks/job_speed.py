"""How long jobs take, how much memory they need, and what decisions feel of them."""

import random
import time
from pathlib import Path
from statistics import median, quantiles

import data
from data import Row
from labels import define
from server import Server
from speed.memory import gigabytes

ROWS = 10_000
OPENINGS = ["", "hi, ", "hello, ", "hey, ", "so ", "ok, ", "well, ", "um, ", "please, ", "sorry, "]


def log_decisions(server: Server, name: str, rows: list[Row]) -> None:
    for start in range(0, len(rows), 1000):
        part = rows[start : start + 1000]
        decisions = server.decide(name, [state for state, _ in part], "fast", "live")
        pairs = zip(decisions, part, strict=True)
        feedback = [{"decision_id": d["id"], "correct_action": row[1]} for d, row in pairs]
        server.post("feedback/batch", {"feedback": feedback})


def time_job(server: Server, name: str, what: str, states: list[str]) -> None:
    """Makes ten decisions a second while the job runs."""
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
    began, resident, latencies, reading = time.monotonic(), gigabytes(server.pid, "VmRSS"), [], 0.0
    job = server.post(f"environments/{name}/jobs", {})
    while job["finished_at"] is None:
        asked = time.monotonic()
        server.decide(name, [random.choice(states)], "fast")
        latencies.append(1e3 * (time.monotonic() - asked))
        time.sleep(0.1)
        job = server.get(f"jobs/{job['id']}")
        if (job["progress"] or {}).get("stage") in ["encoding", "reading"]:
            reading += time.monotonic() - asked
    seconds, extra = time.monotonic() - began, gigabytes(server.pid, "VmHWM") - resident
    if job["follow_up"]:
        server.post(f"jobs/{job['follow_up']}/cancel", {})
    print(
        f"| {what} | {seconds:.0f} s | {seconds - reading:.0f} s | {extra:.1f} GB "
        f"| {median(latencies):.0f} and {quantiles(latencies, n=100)[-1]:.0f} ms "
        f"| {job['promoted']} |",
        flush=True,
    )


def measure(server: Server, root: Path) -> None:
    print("| Job | In all | Without encoding | Memory | Decisions, p50 and p99 | Promoted |")
    folder = root / "clinc150"
    rows = data.training_rows(folder)[:ROWS]
    states = [state for state, _ in rows]

    define(server, folder, "imported")
    began = time.monotonic()
    server.add_examples("imported", rows)
    print(f"Importing {ROWS} examples took {time.monotonic() - began:.1f} s.")
    time_job(server, "imported", f"{ROWS} new examples", states)

    for openings in [OPENINGS[:1], OPENINGS]:
        name = f"decided-{len(openings)}"
        many = [(opening + state, action) for opening in openings for state, action in rows]
        define(server, folder, name)
        log_decisions(server, name, many)
        time_job(server, name, f"{len(many)} stored decisions", states)
