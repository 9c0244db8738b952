"""A `dyad up` of the benchmark's own, and a client for it."""

import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Server:
    def __init__(self, port: int, folder: Path) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.port, self.folder = port, folder
        self.keys = json.loads((folder / "credentials.json").read_text())

    def another_connection(self) -> "Server":
        return Server(self.port, self.folder)

    def send(self, method: str, path: str, body: object = None, key: str = "api_key") -> bytes:
        headers = {"Authorization": f"Bearer {self.keys[key]}"}
        content = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, content, headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"{method} {path}: {answer.decode()}")
        return answer

    def define(self, name: str, definition: dict[str, Any]) -> None:
        """Returns once the definition is served."""
        path = f"/v1/environments/{name}"
        environment = json.loads(self.send("PUT", path, definition))
        while environment["status"] != "ready":
            time.sleep(0.5)
            environment = json.loads(self.send("GET", path))

    def decide(self, name: str, states: list[str], effort: str) -> list[dict[str, Any]]:
        decisions = []
        for start in range(0, len(states), 200):
            body = {"states": states[start : start + 200], "effort": effort, "top_k": 1}
            answer = self.send("POST", f"/v1/environments/{name}/decisions/batch", body)
            decisions += json.loads(answer)["decisions"]
        return decisions

    def metric(self, name: str) -> float:
        lines = self.send("GET", "/metrics", key="operator_key").decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(name + " "))


@contextmanager
def running(dyad: Path, *options: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(dyad), "up", "--data-dir", folder, f"--listen=127.0.0.1:{port}", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                if not any("is ready" in line for line in process.stdout or []):
                    raise RuntimeError("the server did not start")
                yield Server(port, Path(folder))
            finally:
                process.terminate()
