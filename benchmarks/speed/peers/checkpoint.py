"""A Llama checkpoint with tied embeddings, read one tensor at a time."""

import json
from pathlib import Path

import numpy as np
from safetensors import safe_open


class Checkpoint:
    def __init__(self, folder: str) -> None:
        self.config = json.loads(Path(folder, "config.json").read_text())
        self.file = safe_open(Path(folder, "model.safetensors"), "pt")
        self.width, self.layers = self.config["hidden_size"], self.config["num_hidden_layers"]
        self.heads = self.config["num_attention_heads"]
        self.key_heads = self.config["num_key_value_heads"]
        self.head_size = self.width // self.heads

    def modules(self) -> list[str]:
        names = self.file.keys()
        return [name.removeprefix("model.").removesuffix(".weight") for name in names]

    def weight(self, module: str) -> np.typing.NDArray[np.float32]:
        return np.asarray(self.file.get_tensor(f"model.{module}.weight").float())
