"""Programs, processes and HTTP."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

ROOT = Path(__file__).resolve().parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What a download of the models may need.
DOWNLOADS = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_", "SSL_CERT_")) or name.upper().endswith("_PROXY")
}
MODEL_CACHE = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"))


def run(*command, **options):
    """The output of a program that must succeed."""
    ended = subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT} | options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return "{}:{}".format(*probe.getsockname())


def eventually(what, check, process=None):
    """Polls until `check` returns something, taking a failure to connect as not yet."""
    deadline = time.monotonic() + 300
    while True:
        with suppress(OSError):
            if found := check():
                return found
        assert process is None or process.poll() is None, f"it stopped before {what}"
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)


class Client:
    def __init__(self, address, key=None):
        self.url = f"http://{address}"
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}

    def text(self, path, method="GET", body=None):
        content = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, content, self.headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return response.read().decode()

    def json(self, path, method="GET", body=None):
        return json.loads(self.text(path, method, body))

    def define_support(self):
        definition = json.loads((ROOT / "examples/support.json").read_text())
        path = "/v1/environments/support"
        self.json(path, "PUT", definition)
        eventually("it is encoded", lambda: self.json(path)["status"] == "ready")

    def decide(self):
        body = {"state": "I was charged twice this month.", "effort": "standard"}
        decision = self.json("/v1/environments/support/decisions", "POST", body)
        assert decision["action"] == "billing", decision
        return decision

    def train(self):
        """Training needs libraries and a blob store that a first decision does not."""
        subjects = {
            "billing": "charge",
            "technical": "crash",
            "shipping": "parcel",
            "sales": "demo",
        }
        examples = [
            {"state": f"Help me with {subject} {number}", "action": action}
            for number in range(12)
            for action, subject in subjects.items()
        ]
        self.json("/v1/environments/support/examples", "POST", {"examples": examples})
        settings = {"language": False, "promote": "always"}
        path = "/v1/jobs/" + self.json("/v1/environments/support/jobs", "POST", settings)["id"]
        eventually("the job ends", lambda: self.json(path)["finished_at"])
        assert self.json(path)["status"] == "succeeded", self.json(path)
        eventually("the adapter is served", lambda: self.decide()["adapter"])
