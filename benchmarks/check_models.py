"""Compares Dyad's networks with `transformers`, and checks its other uses of the device.

By default it makes random weights of the real shapes, and needs no network and no database.
It exits with an error if a result is wrong. Speed is only reported.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import torch
import transformers

from checks import families, speed
from checks.programs import Batch, Finding, Reply, Stopped, environment, forward, random_tokens
from checks.reference import REAL, expected_states, expected_tokens, make_model, save, shortfall

# The largest relative error of any hidden state, against `transformers` in fp32. Random tokens
# are harder on the rounded precisions than text is.
TOLERANCE = {"fp32": 1e-3, "bf16": 0.15, "int8": 0.15}
# How far below the best logit a token's may be in bf16 or int8, in the logits' deviations.
SHORTFALL = 0.5
# Enough to fill a span of keys, and to pass a sliding window.
GENERATED = 36
NETWORKS = ["encoder", "decoder"]
PARTS = ["networks", "families", "device", "speed"]
PLAIN, FUSED = "--cuda-kernels=false", "--cuda-kernels=true"


def slack(name: str) -> int:
    """With random weights, Qwen3.5 magnifies any rounding about three times as much as others."""
    return 2 if name.startswith("Qwen3.5") else 1


def agreement(label: str, replies: list[Reply], expected: torch.Tensor) -> Iterator[Finding]:
    found = torch.tensor([row for reply in replies for row in reply.states])
    error = ((found - expected).norm(dim=1) / expected.norm(dim=1)).max().item()
    precision = next(own for own in TOLERANCE if own in label)
    limit = TOLERANCE[precision] * (1 if precision == "fp32" else slack(label))
    yield label, f"relative error {error:.1e}", error < limit
    waits = {reply.synchronisations for reply in replies if reply.states}
    if waits != {None}:
        # The one is the download.
        yield f"{label}, waits for the card", str(waits), waits == {1}


def generation(
    label: str, model: transformers.PreTrainedModel, batch: Batch, reply: Reply
) -> Iterator[Finding]:
    if reply.states:
        return
    found, name = reply.tokens, f"{label}, generation"
    if "fp32" in label:
        figures = f"{sum(map(len, found))} tokens, {len(set().union(*found))} different"
        yield name, figures, found == expected_tokens(model, batch)
    else:
        # Rounding may swap two tokens that nearly tie, and then all that follows differs.
        worst = max(shortfall(model, *pair) for pair in zip(batch.prompts(), found, strict=True))
        passed = worst < SHORTFALL * slack(label) and {len(own) for own in found} == {GENERATED}
        yield name, f"{worst:.2f} deviations below the best", passed


class Check:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.cuda = options, folder, options.device == "cuda"
        self.names = NETWORKS + ["Qwen3.5-4B"] * (options.weights == "full")
        self.models: dict[str, transformers.PreTrainedModel] = {}
        self.failed: list[str] = []

    def model(self, name: str) -> transformers.PreTrainedModel:
        if name not in self.models:
            self.models[name] = make_model(name, self.options.weights, self.options.device)
            save(self.models[name], self.folder / name)
        return self.models[name]

    def command(self, name: str, variant: str) -> list[str]:
        program, device = str(self.options.forward), f"--device={self.options.device}"
        network = "encoder" if name.endswith("encoder") else "decoder"
        return [
            program,
            network,
            str(self.folder / name),
            device,
            *f"--precision={variant}".split(),
        ]

    def results(self, name: str, model: transformers.PreTrainedModel) -> None:
        is_decoder = model.can_generate()
        prefixes = random_tokens(40, 7) if is_decoder else []
        batches = [
            Batch(random_tokens(24, 1, 130, 17, 5), prefixes),
            Batch(random_tokens(9, 3), prefixes, pooled=not is_decoder),
            Batch(random_tokens(1), prefixes),
            Batch(random_tokens(70, 2)),
        ]
        if self.cuda:
            # Flash attention takes the first, and the second needs several launches.
            batches += [Batch(random_tokens(500, 3), prefixes), Batch(random_tokens(*[2] * 70))]
            variants = [f"{own} {kind}" for own in ["fp32", "bf16"] for kind in [PLAIN, FUSED]]
        else:
            variants = ["fp32", "bf16", "int8"]
            # Here the kernels are emulated, which is too slow for large models or for many.
            if self.options.weights == "small" and name in NETWORKS:
                variants += [f"fp32 {FUSED}", f"bf16 {FUSED}"]
        expected = torch.cat([expected_states(model, own) for own in batches])
        if is_decoder:
            batches += [Batch(random_tokens(9, 1, 30), random_tokens(25, 4), generate=GENERATED)]
        with ThreadPoolExecutor(len(variants) if self.cuda else 1) as threads:
            answers = threads.map(lambda variant: self.replies(name, variant, batches), variants)
            for variant, replies in zip(variants, answers, strict=True):
                label = f"{name} {variant}"
                if not replies:
                    self.report(label, "dyad-forward stopped", False)
                    continue
                for finding in chain(
                    agreement(label, replies, expected),
                    generation(label, model, batches[-1], replies[-1]),
                ):
                    self.report(*finding)

    def replies(self, name: str, variant: str, batches: list[Batch]) -> list[Reply]:
        counting = ["--count-synchronisations"] if self.cuda else []
        writes = self.cuda or variant in ["fp32", "int8"]
        try:
            with forward(*self.command(name, variant), *counting) as ours:
                return [ours.run(batch) for batch in batches if writes or not batch.generate]
        except (Stopped, BrokenPipeError):
            return []

    def published_files(self) -> None:
        # A machine that only checks its GPU need not have what this imports.
        from checks import text

        name, program, scratch = "multilingual encoder", self.options.forward, self.folder / "text"
        model = make_model(name, "real", self.options.device)
        save(model, self.folder / name)
        self.results(name, model)
        for finding in chain(
            text.templates(program, scratch),
            (text.tokenizer(program, scratch, own) for own in REAL.values()),
            text.schemas(program, self.folder / "decoder", REAL["decoder"]),
        ):
            self.report(*finding)

    def scoring_training_and_memory(self) -> None:
        program = self.options.forward.with_name("dyad-device-check")
        self.model("encoder")
        command = [program, "run", self.folder / "encoder", f"--device={self.options.device}"]
        if subprocess.run(command, env=environment()).returncode:
            self.failed.append(program.name)

    def speed(self, network: str) -> None:
        variants = [f"bf16 {PLAIN}", f"bf16 {FUSED}"] if self.cuda else ["int8"]
        working = [own for own in variants if f"{network} {own}" not in self.failed]
        model = self.model(network).to(torch.bfloat16 if self.cuda else torch.float32)
        compiled = self.cuda if self.options.compile is None else self.options.compile
        compiled &= network in NETWORKS
        with ExitStack() as open_programs:
            ours = {
                own: open_programs.enter_context(forward(*self.command(network, own)))
                for own in working
            }
            speed.compare(network, ours, model, compiled)

    def report(self, name: str, figures: str, passed: bool) -> None:
        print(f"{name}: {figures}", "ok" if passed else "FAILED")
        if not passed:
            self.failed.append(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", choices=["full", "small", "real"], default="full")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--forward", type=Path, default=Path(__file__).with_name("dyad-forward"))
    compiling = "also time `torch.compile`, as is the default on CUDA"
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, help=compiling)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    # So that a run that is cut off has still reported what it found.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    random.seed(0)
    torch.manual_seed(0)
    device = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"{options.weights} weights on {device}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        check = Check(options, Path(folder))
        for network in check.names if "networks" in options.only else []:
            check.results(network, check.model(network))
        if "families" in options.only and options.weights == "real":
            check.published_files()
        elif "families" in options.only:
            for name, model in families.checkpoints(Path(folder), options.device):
                check.results(name, model)
        if "device" in options.only and options.weights != "real":
            check.scoring_training_and_memory()
        print(f"Failed: {'; '.join(check.failed)}" if check.failed else "Every result is right.")
        for network in check.names if "speed" in options.only else []:
            check.speed(network)
    sys.exit(1 if check.failed else 0)


if __name__ == "__main__":
    main()
