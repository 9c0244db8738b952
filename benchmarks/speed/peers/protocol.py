"""The lines that `dyad-forward` reads and writes, so that one driver serves every contender."""

# mypy: disable-error-code="import-not-found"

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

Array = np.typing.NDArray[Any]
Tokens = list[list[int]]


def answer_each(forward: Callable[[Tokens], Array]) -> None:
    for line in sys.stdin:
        sequences = orjson.loads(line)["sequences"]
        began = time.perf_counter()
        states = forward(sequences)
        seconds = time.perf_counter() - began
        rows = np.ascontiguousarray(states).reshape(-1, states.shape[-1])
        reply = orjson.dumps(
            {"states": rows, "seconds": seconds}, option=orjson.OPT_SERIALIZE_NUMPY
        )
        print(reply.decode(), flush=True)


def padded(sequences: Tokens) -> dict[str, Array]:
    """A BERT encoder's inputs."""
    ids = np.zeros((len(sequences), max(map(len, sequences))), np.int64)
    mask = np.zeros_like(ids)
    for row, tokens in enumerate(sequences):
        ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
