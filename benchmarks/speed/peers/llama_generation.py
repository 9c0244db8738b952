"""llama.cpp, which writes after one cached prefix: `llama_generation FILE THREADS`."""

# mypy: disable-error-code="import-not-found"

import json
import sys
import time
from typing import Any

import llama_cpp
import numpy as np

CONTEXT, SEQUENCES = 2048, 8


class Writer:
    def __init__(self, file: str, threads: int) -> None:
        model = llama_cpp.llama_model_load_from_file(
            file.encode(), llama_cpp.llama_model_default_params()
        )
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = CONTEXT
        settings.n_threads = settings.n_threads_batch = threads
        # The last sequence holds the prefix, and the others share its keys and values.
        settings.n_seq_max, settings.kv_unified = SEQUENCES + 1, True
        self.context = llama_cpp.llama_init_from_model(model, settings)
        self.memory = llama_cpp.llama_get_memory(self.context)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        self.batch = llama_cpp.llama_batch_init(CONTEXT, 0, 1)
        self.prefix: list[int] = []

    def decode(self, rows: list[tuple[int, int, int]]) -> None:
        """Each row is a token, its position and its sequence."""
        batch = self.batch
        batch.n_tokens = len(rows)
        for row, (token, position, sequence) in enumerate(rows):
            batch.token[row], batch.pos[row], batch.n_seq_id[row] = token, position, 1
            batch.seq_id[row][0], batch.logits[row] = sequence, sequence != SEQUENCES
        if llama_cpp.llama_decode(self.context, batch):
            raise RuntimeError("llama.cpp could not decode a batch")

    def answer(self, request: dict[str, Any]) -> dict[str, object]:
        [prefix], tokens = request["prefixes"], [token for [token] in request["sequences"]]
        for sequence in range(SEQUENCES):
            llama_cpp.llama_memory_seq_rm(self.memory, sequence, -1, -1)
        if prefix != self.prefix:
            llama_cpp.llama_memory_clear(self.memory, True)
            self.decode([(token, position, SEQUENCES) for position, token in enumerate(prefix)])
            self.prefix = prefix
        for sequence in range(len(tokens)):
            llama_cpp.llama_memory_seq_cp(self.memory, SEQUENCES, sequence, -1, -1)
        began, steps = time.perf_counter(), []
        for position in range(len(prefix), len(prefix) + request["generate"]):
            self.decode([(token, position, sequence) for sequence, token in enumerate(tokens)])
            logits = llama_cpp.llama_get_logits(self.context)
            shape = (len(tokens), self.vocabulary)
            tokens = np.ctypeslib.as_array(logits, shape).argmax(1).tolist()
            steps.append(tokens)
        seconds = time.perf_counter() - began
        return {"tokens": list(zip(*steps, strict=True)), "seconds": seconds}


if __name__ == "__main__":
    quiet = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(quiet, None)
    writer = Writer(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        print(json.dumps(writer.answer(json.loads(line))), flush=True)
