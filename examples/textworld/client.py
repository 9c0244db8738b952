"""A small client for Dyad, which several threads can share."""

import http.client
import json
import os
import threading
import time
from typing import Any
from urllib.parse import urlsplit

PATIENCE_SECONDS = 300
# The server closes idle connections, and a step must not be sent twice to find that out.
IDLE_SECONDS = 2


class Dyad:
    def __init__(self, url: str, key: str) -> None:
        self.url = urlsplit(url)
        if self.url.scheme not in ("http", "https"):
            raise ValueError(f"{url!r} does not start with http:// or https://")
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.thread = threading.local()

    @classmethod
    def from_environment(cls) -> "Dyad":
        if "DYAD_API_KEY" not in os.environ:
            raise SystemExit("Set DYAD_API_KEY, and DYAD_URL unless it is http://localhost:8080.")
        return cls(os.environ.get("DYAD_URL", "http://localhost:8080"), os.environ["DYAD_API_KEY"])

    def connection(self) -> http.client.HTTPConnection:
        if not hasattr(self.thread, "connection"):
            secure = self.url.scheme == "https"
            kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            self.thread.connection = kind(self.url.netloc, timeout=PATIENCE_SECONDS)
            self.thread.used = time.monotonic()
        connection: http.client.HTTPConnection = self.thread.connection
        if time.monotonic() - self.thread.used > IDLE_SECONDS:
            connection.close()  # The next request opens it again.
        return connection

    def send(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        """Waits and asks again while the server is busy."""
        content = None if body is None else json.dumps(body).encode()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            connection = self.connection()
            target = f"{self.url.path.rstrip('/')}/v1/{path}"
            connection.request(method, target, content, self.headers)
            response = connection.getresponse()
            answer = response.read()
            self.thread.used = time.monotonic()
            if 200 <= response.status < 300:
                return dict(json.loads(answer or b"{}"))
            if response.status not in (429, 503) or time.monotonic() > deadline:
                raise RuntimeError(f"{method} {target}: {response.status} {answer.decode()}")
            time.sleep(float(response.getheader("Retry-After", "1")))

    def post(self, path: str, body: object) -> dict[str, Any]:
        return self.send("POST", path, body)

    def define(self, name: str, definition: dict[str, Any]) -> None:
        """Returns once the definition is served."""
        environment = self.send("PUT", f"environments/{name}", definition)
        while environment["status"] != "ready":
            time.sleep(0.2)
            environment = self.send("GET", f"environments/{name}")

    def run_job(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Returns the job when it has succeeded."""
        job = self.post(f"environments/{name}/jobs", settings)
        while job.get("finished_at") is None:
            time.sleep(0.2)
            job = self.send("GET", f"jobs/{job['id']}")
        if job["status"] != "succeeded":
            raise RuntimeError(f"{job['id']} ended as {job['status']}: {job.get('error')}")
        return job
