"""semantic-router's servers: with each encoder, as one worker and as one for each core."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from peers import words
from server import SENTENCE_MODEL, free_port
from speed import install
from speed.bench import CORES, THREAD_COUNTS
from speed.load import Target

# A contender, and one of the settings that it is tried with.
Router = tuple[str, str]


@contextmanager
def running(actions: list[str]) -> Iterator[dict[Router, Target]]:
    folder = install.checkpoint(SENTENCE_MODEL)
    encoders: list[tuple[str, str, object]] = [("its own encoder", "fp32", "")]
    encoders += [("ONNX Runtime int8", *file) for file in install.onnx_encoders().items()]
    with tempfile.NamedTemporaryFile("w") as routes, ExitStack() as stack:
        json.dump([{"name": name, "utterances": [words(name)]} for name in actions], routes)
        routes.flush()
        targets, processes = {}, []
        for encoder, kind, file in encoders:
            for workers in THREAD_COUNTS:
                port = free_port()
                name = f"semantic-router with {encoder}", f"{kind}, workers: {workers}"
                targets[name] = Target(f"http://127.0.0.1:{port}/")
                command = install.peer("router", port, routes.name, folder, CORES // workers, file)
                for _ in range(workers):
                    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
                    stack.callback(process.kill)
                    processes.append(process)
        if not all(process.stdout and process.stdout.readline() for process in processes):
            raise RuntimeError("semantic-router did not start")
        yield targets
