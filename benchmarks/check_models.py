"""Compares Dyad's two networks with `transformers`, in results and in speed.

By default it makes random weights of the real shapes, and needs no network and no database.
It exits with an error if a result is out of tolerance.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, LlamaConfig

REAL = {
    "decoder": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
}
# The largest relative error of any hidden state, against `transformers` in fp32. Random tokens
# are harder on the rounded precisions than text is.
TOLERANCE = {"fp32": 1e-3, "bf16": 0.15, "int8": 0.15}

Tokens = list[list[int]]


def sizes(width: int, layers: int, heads: int, vocabulary: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "vocab_size": vocabulary,
    }


def make_model(network: str, weights: str, device: str) -> transformers.PreTrainedModel:
    family = AutoModelForCausalLM if network == "decoder" else AutoModel
    if weights == "real":
        return family.from_pretrained(REAL[network], dtype=torch.float32).to(device)
    if network == "encoder":
        full = weights == "full"
        config = BertConfig(**(sizes(384, 6, 12, 30522) if full else sizes(96, 2, 3, 1000)))
    elif weights == "full":
        config = LlamaConfig(**sizes(2048, 24, 32, 49152), tie_word_embeddings=True)
    else:
        config = LlamaConfig(**sizes(192, 3, 6, 1000), num_key_value_heads=2)
    with torch.device(device), torch.no_grad():
        model = family.from_config(config, dtype=torch.float32).eval()
        # Gains start at 1 and biases at 0, which would hide a mistake in either.
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * (parameter.dim() == 1)
    return model


@dataclass
class Batch:
    sequences: Tokens
    # Taken in turn by a decoder's sequences. An encoder has none.
    prefixes: Tokens = field(default_factory=list)


class Dyad:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def run(self, batch: Batch) -> tuple[torch.Tensor, float]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(vars(batch)), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline() or sys.exit("dyad-forward stopped"))
        return torch.tensor(reply["states"]), reply["seconds"]


@contextmanager
def dyad(program: Path, *arguments: str) -> Iterator[Dyad]:
    # The binary uses the libtorch of the PyTorch that it is compared with.
    libtorch = (Path(torch.__file__).parent / "lib/libtorch_cpu.so").resolve()
    libraries = [str(libtorch.parent), os.environ.get("LD_LIBRARY_PATH", "")]
    environment = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, libraries))}
    command, pipe = [str(program), *arguments], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:
        yield Dyad(process)


def hidden_states(model: transformers.PreTrainedModel, tokens: Tokens) -> torch.Tensor:
    with torch.inference_mode():
        return model.base_model(torch.tensor(tokens, device=model.device)).last_hidden_state


def expected_states(model: transformers.PreTrainedModel, batch: Batch) -> torch.Tensor:
    """Each sequence alone, without a cache."""
    states = []
    for index, sequence in enumerate(batch.sequences):
        prefix = batch.prefixes[index % len(batch.prefixes)] if batch.prefixes else []
        states.append(hidden_states(model, [prefix + sequence])[0, -1 if prefix else 0 :])
    return torch.cat(states).float().cpu()


def their_seconds(model: transformers.PreTrainedModel, batch: Batch) -> float:
    """The sequences without their prefix, which is less work than Dyad is given."""
    began = time.perf_counter()
    hidden_states(model, batch.sequences)[:, -1].float().cpu()
    return time.perf_counter() - began


def compare_speed(ours: Dyad, model: transformers.PreTrainedModel, batches: list[Batch]) -> str:
    our_ms = 1000 * statistics.median(ours.run(batch)[1] for batch in batches)
    their_ms = 1000 * statistics.median(their_seconds(model, batch) for batch in batches)
    return f"{our_ms:.2f} ms against {their_ms:.2f} ms, {their_ms / our_ms:.2f}x"


def check(network: str, options: argparse.Namespace, folder: str) -> bool:
    def tokens(*lengths: int) -> Tokens:
        return [random.choices(range(200, 1000), k=length) for length in lengths]

    cuda = options.device == "cuda"
    model = make_model(network, options.weights, options.device)
    model.save_pretrained(folder, max_shard_size="300MB")
    prefixes = tokens(40, 7) if network == "decoder" else []
    mixed = Batch(tokens(24, 1, 130, 17, 5), prefixes)
    expected = expected_states(model, mixed)

    passed = True
    precisions = ["fp32", "bf16"] if cuda else ["fp32", "bf16", "int8"]
    for precision in precisions:
        settings = [f"--device={options.device}", f"--precision={precision}"]
        with dyad(options.forward, network, folder, *settings) as ours:
            error = (
                ((ours.run(mixed)[0] - expected).norm(dim=1) / expected.norm(dim=1)).max().item()
            )
            within = error < TOLERANCE[precision]
            passed &= within
            print(
                f"{network} {precision}: relative error {error:.1e}", "ok" if within else "FAILED"
            )
            if precision == precisions[-1]:
                model.to(torch.bfloat16 if cuda else torch.float32)
                repeats, wide = (20, 64) if cuda else (3, 4)
                for shape, runs in {
                    "24 tokens": [[24]] * repeats,
                    "256 tokens": [[256]] * repeats,
                    f"{wide} x 24 tokens": [[24] * wide] * repeats,
                    # Real traffic rarely repeats a shape, and some kernels plan for each one.
                    "a new length each time": [[25 + extra] for extra in range(repeats)],
                }.items():
                    batches = [Batch(tokens(*lengths), prefixes[:1]) for lengths in runs]
                    speed = compare_speed(ours, model, batches)
                    print(f"{network} {precision} against {model.dtype}, {shape}: {speed}")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", choices=["full", "small", "real"], default="full")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--forward", type=Path, default=Path(__file__).with_name("dyad-forward"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    random.seed(0)
    torch.manual_seed(0)
    device = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"{options.weights} weights on {device}, PyTorch {torch.__version__}")
    passed = True
    for network in ["encoder", "decoder"]:
        with tempfile.TemporaryDirectory() as folder:
            passed &= check(network, options, folder)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
