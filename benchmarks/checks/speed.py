"""Times Dyad against `transformers`, from token ids on the host to vectors on the host."""

import statistics
import time
from collections.abc import Callable

import torch
import transformers

from .programs import Batch, Forward, random_tokens

# A compiled model records its CUDA graph in the first few runs.
WARM_UP = 3
WRITTEN = 32


def median_ms(seconds: Callable[[Batch], float], batches: list[Batch]) -> float:
    for _ in range(WARM_UP):
        seconds(batches[0])
    return 1000 * statistics.median(seconds(batch) for batch in batches)


def timer(model: transformers.PreTrainedModel, compiled: bool) -> Callable[[Batch], float]:
    """It reads the sequences without their prefix, which is less work than Dyad is given."""

    def vectors(tokens: torch.Tensor) -> torch.Tensor:
        return model.base_model(tokens, use_cache=False).last_hidden_state[:, -1].float()

    run = torch.compile(vectors, mode="reduce-overhead", dynamic=False) if compiled else vectors

    def seconds(batch: Batch) -> float:
        began = time.perf_counter()
        with torch.inference_mode():
            run(torch.tensor(batch.sequences, device=model.device)).cpu()
        return time.perf_counter() - began

    return seconds


def compare(
    network: str, ours: dict[str, Forward], model: transformers.PreTrainedModel, compiled: bool
) -> None:
    repeats, wide = (20, 64) if model.device.type == "cuda" else (3, 4)
    prefixes = random_tokens(40) if model.can_generate() else []
    # Compiling takes about a minute a shape, so it is done for the two that have a target.
    for shape, runs, has_target in [
        ("256 tokens", [[256]] * repeats, False),
        # Real traffic rarely repeats a shape, and some kernels plan for each one.
        ("a new length each time", [[25 + extra] for extra in range(repeats)], False),
        ("24 tokens", [[24]] * repeats, True),
        (f"{wide} x 24 tokens", [[24] * wide] * repeats, True),
    ]:
        batches = [Batch(random_tokens(*lengths), prefixes, pooled=True) for lengths in runs]
        theirs = {"eager": median_ms(timer(model, compiled=False), batches)}
        if compiled and has_target:
            theirs["compiled"] = median_ms(timer(model, compiled=True), batches)
        figures = ", ".join(f"{ms:.2f} ms {mode}" for mode, ms in theirs.items())
        print(f"{network}, {shape}: transformers in {model.dtype} takes {figures}")
        for name, program in ours.items():
            ms = median_ms(program.seconds, batches)
            rate, ratio = 1000 * len(runs[0]) / ms, min(theirs.values()) / ms
            print(f"  {name}: {ms:.2f} ms, {rate:.0f} a second, {ratio:.2f}x")
    if model.can_generate() and model.device.type == "cuda":
        for count in [1, 8]:
            batch = Batch(random_tokens(*[1] * count), random_tokens(256), generate=WRITTEN)
            compare_writing(f"{network}, {count} writing after 256 tokens", ours, model, batch)


def compare_writing(
    label: str, ours: dict[str, Forward], model: transformers.PreTrainedModel, batch: Batch
) -> None:
    """`transformers` is not charged for its first token, for which it reads the prompts."""

    def seconds(tokens: int) -> float:
        began, prompts = time.perf_counter(), torch.tensor(batch.prompts(), device=model.device)
        model.generation_config = transformers.GenerationConfig(max_new_tokens=tokens)
        model.generate(prompts).cpu()
        return time.perf_counter() - began

    written, _ = WRITTEN * len(batch.sequences), seconds(WRITTEN + 1)
    theirs = seconds(WRITTEN + 1) - seconds(1)
    print(f"{label}: transformers writes {written / theirs:.0f} tokens a second")
    for name, program in ours.items():
        own = statistics.median(program.seconds(batch) for _ in range(3))
        print(f"  {name}: {written / own:.0f} a second, {theirs / own:.2f}x")
