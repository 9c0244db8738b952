"""llama.cpp, which answers with the last position's logits: `llama FILE THREADS`."""

# mypy: disable-error-code="import-not-found"

import sys

import llama_cpp
import numpy as np

from speed.peers.protocol import Array, Tokens, answer_each

CONTEXT = 4096


def main(file: str, threads: str) -> None:
    # Weights are repacked for the CPU by default.
    model = llama_cpp.Llama(
        file,
        n_ctx=CONTEXT,
        n_batch=CONTEXT,
        n_threads=int(threads),
        n_threads_batch=int(threads),
        flash_attn=True,
        no_perf=True,
        verbose=False,
    )

    def forward(sequences: Tokens) -> Array:
        [tokens] = sequences
        # After a reset, `eval` drops every cached key and value.
        model.reset()
        model.eval(tokens)
        logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return np.ctypeslib.as_array(logits, (model.n_vocab(),))

    answer_each(forward)


if __name__ == "__main__":
    main(*sys.argv[1:])
