"""A server's memory in GB, from `/proc`."""

import re
from collections.abc import Iterator
from pathlib import Path

from server import Server

COLUMNS = ["Resident", "Anonymous", "File-backed", "Peak", "Postgres", "Redis"]


def gigabytes(pid: int, field: str, file: str = "status") -> float:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return sum(map(int, re.findall(rf"^{field}:\s+(\d+)", text, re.MULTILINE))) * 1024 / 1e9


def descendants(pid: int) -> Iterator[int]:
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield from [child, *descendants(child)]


def datastore(server: Server, program: str) -> float:
    """Proportional sizes, because Postgres's processes share their buffers."""
    pids = descendants(server.pid)
    named = [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text().startswith(program)]
    return sum(gigabytes(pid, "Pss", "smaps_rollup") for pid in named)


def cells(server: Server) -> list[str]:
    own = [gigabytes(server.pid, field) for field in ["VmRSS", "RssAnon", "RssFile", "VmHWM"]]
    stores = [datastore(server, program) for program in ["postgres", "redis"]]
    return [f"{size:.2f}" for size in own + stores]
