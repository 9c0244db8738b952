"""`transformers` on libtorch: `libtorch NETWORK FOLDER THREADS`."""

import sys

import numpy as np
import torch
import transformers

from speed.peers.protocol import Array, Tokens, answer_each, padded


def main(network: str, folder: str, threads: str) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(int(threads))
    dtype = torch.bfloat16 if network == "decoder" else torch.float32
    model = transformers.AutoModel.from_pretrained(folder, dtype=dtype)

    def forward(sequences: Tokens) -> Array:
        if network == "decoder":
            states = model(torch.tensor(sequences), use_cache=False).last_hidden_state[:, -1]
        else:
            inputs = {name: torch.from_numpy(array) for name, array in padded(sequences).items()}
            states = model(**inputs).last_hidden_state
        return np.asarray(states.float())

    with torch.inference_mode():
        answer_each(forward)


if __name__ == "__main__":
    main(*sys.argv[1:])
