"""Compares Dyad's two networks with `transformers`, and checks its other uses of the device.

By default it makes random weights of the real shapes, and needs no network and no database.
It exits with an error if a result is wrong. Speed is only reported.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch
import transformers

from checks import speed
from checks.programs import Batch, Stopped, environment, forward, random_tokens
from checks.reference import expected_states, make_model, save

# The largest relative error of any hidden state, against `transformers` in fp32. Random tokens
# are harder on the rounded precisions than text is.
TOLERANCE = {"fp32": 1e-3, "bf16": 0.15, "int8": 0.15}
NETWORKS = ["encoder", "decoder"]


class Check:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.cuda = options, folder, options.device == "cuda"
        self.models = {name: make_model(name, options.weights, options.device) for name in NETWORKS}
        for network, model in self.models.items():
            save(model, folder / network)
        self.failed: list[str] = []

    def command(self, network: str, variant: str) -> list[str]:
        program, device = str(self.options.forward), f"--device={self.options.device}"
        settings = f"--precision={variant}".split()
        return [program, network, str(self.folder / network), device, *settings]

    def results(self, network: str) -> None:
        prefixes = random_tokens(40, 7) if network == "decoder" else []
        batches = [
            Batch(random_tokens(24, 1, 130, 17, 5), prefixes),
            Batch(random_tokens(9, 3), prefixes, pooled=network == "encoder"),
            Batch(random_tokens(1), prefixes),
        ]
        expected = torch.cat([expected_states(self.models[network], own) for own in batches])
        variants = ["fp32", "bf16"] if self.cuda else ["fp32", "bf16", "int8"]
        # On the CPU the kernels are emulated, which is too slow for large models.
        if self.cuda or self.options.weights == "small":
            variants += ["fp32 --cuda-kernels", "bf16 --cuda-kernels"]
        for variant in variants:
            counting = ["--count-synchronisations"] if self.cuda else []
            try:
                with forward(*self.command(network, variant), *counting) as ours:
                    replies = [ours.run(batch) for batch in batches]
            except (Stopped, BrokenPipeError):
                self.report(f"{network} {variant}", "dyad-forward stopped", False)
                continue
            found = torch.tensor([row for reply in replies for row in reply.states])
            error = ((found - expected).norm(dim=1) / expected.norm(dim=1)).max().item()
            within = error < TOLERANCE[variant.split()[0]]
            self.report(f"{network} {variant}", f"relative error {error:.1e}", within)
            if self.cuda:
                # The one is the download.
                waits = [reply.synchronisations for reply in replies]
                self.report(f"{network} {variant}, synchronisations", str(waits), set(waits) == {1})

    def scoring_training_and_memory(self) -> None:
        program = self.options.forward.with_name("dyad-device-check")
        command = [program, "run", self.folder / "encoder", f"--device={self.options.device}"]
        if subprocess.run(command, env=environment()).returncode:
            self.failed.append(program.name)

    def speed(self, network: str) -> None:
        variants = ["bf16", "bf16 --cuda-kernels"] if self.cuda else ["int8"]
        working = [own for own in variants if f"{network} {own}" not in self.failed]
        model = self.models[network].to(torch.bfloat16 if self.cuda else torch.float32)
        compiled = self.cuda if self.options.compile is None else self.options.compile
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
        for network in NETWORKS:
            check.results(network)
        if options.weights != "real":
            check.scoring_training_and_memory()
        print(f"Failed: {'; '.join(check.failed)}" if check.failed else "Every result is right.")
        for network in reversed(NETWORKS):
            check.speed(network)
    sys.exit(1 if check.failed else 0)


if __name__ == "__main__":
    main()
