"""One worker of semantic-router behind uvicorn: `router PORT ROUTES FOLDER THREADS ONNX_FILE`.

It is a bare ASGI application, with no framework, authentication or log. If ONNX_FILE is empty,
it uses semantic-router's own encoder for the checkpoint in FOLDER.
"""

# mypy: disable-error-code="import-not-found, misc"

import socket
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import orjson
import uvicorn
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder, HuggingFaceEncoder
from tokenizers import Tokenizer

from speed.peers.ort import Network

# Where sentence-transformers cuts this model's input.
MOST_TOKENS = 256
Event = dict[str, Any]
Embed = Callable[[list[str]], list[Any]]


def onnx_embedding(folder: str, threads: str, file: str) -> Embed:
    network, tokenizer = Network(file, threads), Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    # The index takes cosines, so these need no normalising.
    return lambda texts: [network([tokenizer.encode(text).ids])[0].mean(0) for text in texts]


def stock_embedding(folder: str, threads: str) -> Embed:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    torch.set_num_threads(int(threads))
    embed: Embed = HuggingFaceEncoder(
        name=folder, tokenizer_kwargs={"model_max_length": MOST_TOKENS}
    )
    return embed


class Encoder(DenseEncoder):
    """Runs on the event loop, which saves the hand-over to a thread."""

    embed: Embed

    def __call__(self, docs: list[str]) -> list[Any]:
        return self.embed(docs)

    async def acall(self, docs: list[str]) -> list[Any]:
        return self.embed(docs)


def main(port: str, routes: str, folder: str, threads: str, file: str) -> None:
    embed = onnx_embedding(folder, threads, file) if file else stock_embedding(folder, threads)
    listed = [Route(**route) for route in orjson.loads(Path(routes).read_bytes())]
    router = IndexedRouter(Encoder(name=folder, embed=embed), listed)

    async def app(
        _: Event, receive: Callable[[], Awaitable[Event]], send: Callable[[Event], Awaitable[None]]
    ) -> None:
        request, event = b"", Event(more_body=True)
        while event.get("more_body"):
            event = await receive()
            request += event["body"]
        choice = await router.acall(orjson.loads(request)["state"])
        body = orjson.dumps({"action": choice.name, "confidence": float(choice.confidence)})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    # The kernel shares connections out among the workers more evenly than one socket would.
    listener = socket.create_server(("127.0.0.1", int(port)), reuse_port=True, backlog=2048)
    quiet: dict[str, Any] = {
        "access_log": False,
        "log_level": "warning",
        "lifespan": "off",
        "proxy_headers": False,
    }
    server = uvicorn.Server(uvicorn.Config(app, loop="uvloop", http="httptools", **quiet))
    print("ready", flush=True)
    server.run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
