"""The dashboard's calls on a long log, and large imports and exports."""

import csv
import io
import json
import os
import subprocess
import time
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median

import openpyxl

import data
from server import Server
from speed import memory, report

DECISIONS = 1_000_000
EXAMPLES = 100_000
DAYS = 30
HERE = "environments/intents"
# Each real decision is copied, with its feedback, to a random moment of the last days.
MULTIPLY = """
SELECT create_decision_partition((now() AT TIME ZONE 'UTC')::date - day)
FROM generate_series(0, {days}) AS day;
CREATE TEMP TABLE copies AS SELECT id AS original, overlay(replace(gen_random_uuid()::text, '-', '')
    PLACING lpad(to_hex((1000 * (extract(epoch FROM now()) - 60 - random() * {days} * 86400))
    ::bigint), 12, '0') FROM 1)::uuid AS id FROM decisions, generate_series(2, {times});
INSERT INTO decisions SELECT copy.* FROM copies JOIN decisions ON decisions.id = original,
    jsonb_populate_record(decisions, jsonb_build_object('id', copies.id)) AS copy ORDER BY copy.id;
INSERT INTO observations SELECT copy.* FROM copies JOIN observations ON observations.id = original,
    jsonb_populate_record(observations, jsonb_build_object('id', copies.id)) AS copy
    ORDER BY copy.id;
DELETE FROM traffic;
DELETE FROM traffic_marks;
"""


def files(rows: list[data.Row]) -> dict[str, bytes]:
    table, text, workbook = [("text", "label"), *rows], io.StringIO(), io.BytesIO()
    csv.writer(text).writerows(table)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in table:
        sheet.append(row)
    book.save(workbook)
    lines = "\n".join(json.dumps({"state": state, "action": action}) for state, action in rows)
    return {"csv": text.getvalue().encode(), "jsonl": lines.encode(), "xlsx": workbook.getvalue()}


def fill_log(server: Server, rows: list[data.Row]) -> None:
    """Every decision gets a reward, which is the most that the pages can have to read."""
    decisions = server.decide("intents", [state for state, _ in rows], "fast", "live")
    rewards = [
        {"decision_id": decision["id"], "reward": int(decision["action"] == label)}
        for decision, (_, label) in zip(decisions, rows, strict=True)
    ]
    for batch in batched(rewards, 1000):
        server.post("feedback/batch", {"feedback": batch})
    psql = Path(os.environ["DYAD_TOOLS"]) / "bin/psql"
    place = [f"--host={server.folder}/postgres", "--username=dyad", "--dbname=postgres"]
    script = MULTIPLY.format(days=DAYS, times=DECISIONS // len(rows))
    subprocess.run([psql, *place, "--command", script], check=True, stdout=subprocess.DEVNULL)


def seconds(server: Server, path: str) -> float:
    began = time.perf_counter()
    server.send("GET", f"/v1/{path}")
    return time.perf_counter() - began


def time_calls(server: Server, job: str) -> None:
    decision = server.get(f"{HERE}/decisions?limit=1")["decisions"][0]["id"]
    searches = ["", "action=card_arrival", "text=no%20such%20words", "feedback=wrong"]
    searches += ["source=playground", "abstain=true&max_probability=0.1&feedback=any"]
    periods = ["minute&steps=60", "hour&steps=168", "day&steps=90"]
    own = ["", "/versions", "/confusable", "/learning", "/review", "/examples", "/jobs"]
    own += [f"/activity?step={period}" for period in periods]
    own += [f"/decisions?{search}" for search in searches] + ["/adapters"]
    paths = ["session", "keys", "environments", *(HERE + path for path in own), f"jobs/{job}"]
    paths += [f"decisions/{decision}", f"decisions/{decision}/neighbours"]

    report.table("Each call ten times.", "Call", "First", "Median", "Slowest")
    for path in paths:
        times = [1e3 * seconds(server, path) for _ in range(10)]
        report.row(f"`{path}`", *map(report.ms, [times[0], median(times), max(times)]))
        began = time.perf_counter()
        # These two go on in the background, and would slow the next calls.
        while (answer := server.get(path)).get("complete") is False or (
            "searched" in answer and answer["searched"] < answer["labelled"]
        ):
            time.sleep(0.2)
        if (waited := time.perf_counter() - began) > 1:
            times = [1e3 * seconds(server, path) for _ in range(10)]
            label = f"The same once complete, {waited:.0f} s later"
            report.row(label, *map(report.ms, [times[0], median(times), max(times)]))


def time_exports(server: Server) -> None:
    report.table("Exports.", "What", "MB", "Seconds", "The server's growth in MB")
    headers = {"Authorization": f"Bearer {server.keys['api_key']}"}
    for what in ["examples", "decisions"]:
        began, size, resident = time.perf_counter(), 0, [memory.gigabytes(server.pid, "VmRSS")]
        server.connection.request("GET", f"/v1/{HERE}/{what}/export", headers=headers)
        response = server.connection.getresponse()
        while chunk := response.read(1 << 20):
            size += len(chunk)
            resident.append(memory.gigabytes(server.pid, "VmRSS"))
        figures = [size / 1e6, time.perf_counter() - began, 1e3 * (max(resident) - resident[0])]
        report.row(what, *map(report.figure, figures))


def measure(server: Server, folder: Path) -> None:
    rows = data.training_rows(folder / "banking77")[:10_000]
    server.define("intents", {"actions": data.actions(folder / "banking77")})
    server.add_examples("intents", rows[:1000])
    job = server.train("intents", language=False)["id"]
    fill_log(server, rows)

    numbered = enumerate(islice(cycle(rows), EXAMPLES))
    many = [(f"Ticket {number}: {state}", action) for number, (state, action) in numbered]
    report.table(f"Imports of {EXAMPLES:,} examples.", "Format", "MB", "Seconds")
    for kind, content in files(many).items():
        name = "intents" if kind == "csv" else kind
        began = time.perf_counter()
        server.send("POST", f"/v1/environments/{name}/examples?add_actions=true", content)
        report.row(kind, *map(report.figure, [len(content) / 1e6, time.perf_counter() - began]))
    time_calls(server, job)
    time_exports(server)
