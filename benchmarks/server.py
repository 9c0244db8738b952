"""A `dyad up` of the benchmark's own, and a client for it."""

import copy
import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data import Row

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Refused(RuntimeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Server:
    def __init__(self, port: int, folder: Path, pid: int, metrics_port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.port, self.folder, self.pid = port, folder, pid
        self.metrics_port = metrics_port
        self.keys = json.loads((folder / "credentials.json").read_text())

    def as_tenant(self, api_key: str) -> "Server":
        """Another tenant's client, on the same connection."""
        tenant = copy.copy(self)
        tenant.keys = self.keys | {"api_key": api_key}
        return tenant

    def send(self, method: str, path: str, body: object = None, key: str = "api_key") -> bytes:
        headers = {"Authorization": f"Bearer {self.keys[key]}"}
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self.connection.request(method, path, content, headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise Refused(response.status, f"{method} {path}: {answer.decode()}")
        return answer

    def create_tenant(self, name: str) -> str:
        """Returns its key."""
        created = self.send("POST", "/v1/tenants", {"name": name}, "operator_key")
        return str(json.loads(created)["api_key"])

    def define(self, name: str, definition: dict[str, Any]) -> None:
        """Returns once the definition is served."""
        path = f"/v1/environments/{name}"
        environment = json.loads(self.send("PUT", path, definition))
        while environment["status"] != "ready":
            time.sleep(0.5)
            environment = json.loads(self.send("GET", path))

    def get(self, path: str) -> dict[str, Any]:
        return dict(json.loads(self.send("GET", f"/v1/{path}")))

    def post(self, path: str, body: object) -> dict[str, Any]:
        return dict(json.loads(self.send("POST", f"/v1/{path}", body)))

    def add_examples(self, name: str, rows: list["Row"]) -> None:
        examples = [{"state": state, "action": action} for state, action in rows]
        self.post(f"environments/{name}/examples", {"examples": examples})

    def await_job(self, job: str) -> dict[str, Any]:
        while (found := self.get(f"jobs/{job}"))["finished_at"] is None:
            time.sleep(0.2)
        if found["status"] != "succeeded":
            raise RuntimeError(f"{job} ended as {found['status']}: {found['error']}")
        return found

    def train(self, name: str, **settings: object) -> dict[str, Any]:
        """Returns the job when it has ended, without waiting for its follow-up."""
        return self.await_job(self.post(f"environments/{name}/jobs", settings)["id"])

    def train_fully(self, name: str, **settings: object) -> dict[str, Any]:
        job = self.train(name, **settings)
        return self.await_job(job["follow_up"]) if job["follow_up"] else job

    def decide(
        self, name: str, states: list[str], effort: str, source: str = "eval"
    ) -> list[dict[str, Any]]:
        decisions = []
        for start in range(0, len(states), 200):
            body = {"states": states[start : start + 200], "effort": effort, "top_k": 1}
            answer = self.post(f"environments/{name}/decisions/batch", body | {"source": source})
            decisions += answer["decisions"]
        return decisions

    def metric(self, name: str) -> float:
        with closing(http.client.HTTPConnection("127.0.0.1", self.metrics_port)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        # A counter with labels is absent until it has counted something.
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name + " "))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(dyad: Path, *options: str, folder: Path | None = None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as temporary:
        port, folder = free_port(), folder or Path(temporary)
        command = [str(dyad), "up", f"--data-dir={folder}", f"--listen=127.0.0.1:{port}", *options]
        metrics_port = free_port()
        # The client keeps one connection, however long a measurement takes.
        command += [f"--metrics-listen=127.0.0.1:{metrics_port}", "--client-timeout-seconds=65535"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                if not any("is ready" in line for line in process.stdout or []):
                    raise RuntimeError("the server did not start")
                yield Server(port, folder, process.pid, metrics_port)
            finally:
                process.terminate()
