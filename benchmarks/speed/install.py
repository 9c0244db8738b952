"""Installs the peers and converts their models, once, under `target/speed`."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(__file__).parents[2]
BENCHMARKS, FOLDER = ROOT / "benchmarks", ROOT / "target/speed"
LLAMA_CPP = "llama-cpp-python==0.3.38"
ONNX_SENTENCE_MODEL = "Xenova/all-MiniLM-L6-v2"

Command = list[str]


def pip_install(python: Path, *arguments: str, **variables: str) -> None:
    command = [str(python), "-m", "pip", "install", "--quiet", *arguments]
    subprocess.run(command, check=True, env=os.environ | variables)


@cache
def peers_python() -> Path:
    """It sees this Python's PyTorch, but is apart because semantic-router needs an old `openai`."""
    python = FOLDER / "venv/bin/python"
    if not python.exists():
        make = [sys.executable, "-m", "venv", "--system-site-packages", str(python.parents[1])]
        subprocess.run(make, check=True)
    pip_install(python, "--requirement", str(BENCHMARKS / "speed/peers/requirements.txt"))
    return python


def build_llama_cpp() -> None:
    """From source, because a portable build is several times slower. It takes a few minutes."""
    source = ["--no-binary=llama-cpp-python", "--no-cache-dir", LLAMA_CPP]
    pip_install(peers_python(), *source, CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF")


def peer(module: str, *arguments: object) -> Command:
    # A wheel would load the system's C++ library first, which is too old for this PyTorch.
    variables = [f"LD_PRELOAD={sys.base_prefix}/lib/libstdc++.so.6", f"PYTHONPATH={BENCHMARKS}"]
    program = [str(peers_python()), "-m", f"speed.peers.{module}"]
    return ["env", *variables, *program, *map(str, arguments)]


@cache
def checkpoint(model: str) -> Path:
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    return [Path(hf_hub_download(model, file)) for file in files][0].parent


def exported(name: str, module: str, *arguments: object) -> Path:
    """The file that a program in `peers` writes. Its folder appears only once it is whole."""
    folder, partial = FOLDER / "models" / name, FOLDER / "models/partial"
    if not folder.exists():
        print(f"Converting {name}.", file=sys.stderr)
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        command = peer(module, *arguments, partial / "model")
        if (ended := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RuntimeError(f"{module} failed: {ended.stderr}")
        partial.rename(folder)
    return folder / "model"


def onnx_encoders() -> dict[str, Path]:
    published, fp32 = (
        Path(hf_hub_download(ONNX_SENTENCE_MODEL, f"onnx/{name}.onnx"))
        for name in ["model_quantized", "model"]
    )
    return {"as published": published, "fused": exported("fused-encoder", "export_encoder", fp32)}
