"""Writes a checkpoint in ONNX Runtime's fused int8 operators: `export_decoder FOLDER SCALES FILE`.

SCALES is `rows` (one for each row of weights, and one for all activations) or `blocks`.
"""

# mypy: disable-error-code="import-not-found"

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from speed.peers.checkpoint import Checkpoint
from speed.peers.protocol import Array

FUSED = "com.microsoft"


def rounded(weight: Array) -> tuple[Array, Array]:
    """Symmetric int8 along the last axis, and its scales."""
    scales = np.abs(weight).max(-1, keepdims=True).clip(1e-12) / 127
    return np.rint(weight / scales).astype(np.int8), scales.ravel()


class Graph:
    def __init__(self, checkpoint: Checkpoint, scales: str) -> None:
        self.checkpoint, self.scales = checkpoint, scales
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def node(self, operator: str, *inputs: str, outputs: int = 1, **attributes: object) -> str:
        """Returns the name of the first output."""
        names = [f"node{len(self.nodes)}.{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0]

    def norm(self, x: str, module: str) -> str:
        gain = self.constant(self.checkpoint.weight(module))
        epsilon = self.checkpoint.config["rms_norm_eps"]
        return self.node("SimplifiedLayerNormalization", x, gain, epsilon=epsilon)

    def linear(self, x: str, *modules: str) -> str:
        weight = np.concatenate([self.checkpoint.weight(module) for module in modules])
        if self.scales == "rows":
            values, scales = rounded(weight)
            inputs = self.constant(values.T), self.constant(scales)
            return self.node("DynamicQuantizeMatMul", x, *inputs, domain=FUSED)
        rows, columns = weight.shape
        block = int(np.gcd(columns, 128))
        values, scales = rounded(weight.reshape(rows, -1, block))
        inputs = self.constant(values.view(np.uint8) ^ 128), self.constant(scales)
        # Level 4 rounds the activations to int8 too.
        sizes = {"K": columns, "N": rows, "bits": 8, "block_size": block, "accuracy_level": 4}
        return self.node("MatMulNBits", x, *inputs, domain=FUSED, **sizes)

    def decoder(self) -> str:
        model, node, constant = self.checkpoint, self.node, self.constant
        rates = model.config["rope_theta"] ** -np.arange(0, 1, 2 / model.head_size)
        angles = np.outer(np.arange(model.config["max_position_embeddings"]), rates)
        rotary = [constant(wave(angles).astype(np.float32)) for wave in [np.cos, np.sin]]
        length = node("Cast", node("Size", "input_ids"), to=TensorProto.INT32)
        last = node("Sub", length, constant(np.ones(1, np.int32)))
        heads = {"num_heads": model.heads, "kv_num_heads": model.key_heads, "do_rotary": 1}

        x = node("Gather", constant(model.weight("embed_tokens")), "input_ids")
        for index in range(model.layers):
            layer = f"layers.{index}"
            normed = self.norm(x, f"{layer}.input_layernorm")
            qkv = self.linear(normed, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
            # The empty inputs are separate keys and values, and past ones.
            inputs = qkv, "", "", "", "", last, length, *rotary
            mixed = node("GroupQueryAttention", *inputs, outputs=3, domain=FUSED, **heads)
            x = node("Add", x, self.linear(mixed, f"{layer}.self_attn.o_proj"))
            if index == model.layers - 1:
                x = node("Gather", x, last, axis=1)
            normed = self.norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (self.linear(normed, f"{layer}.mlp.{part}_proj") for part in ["gate", "up"])
            gated = node("Mul", node("QuickGelu", gate, alpha=1.0, domain=FUSED), up)
            x = node("Add", x, self.linear(gated, f"{layer}.mlp.down_proj"))
        return self.norm(x, "norm")


def main(folder: str, scales: str, file: str) -> None:
    graph = Graph(Checkpoint(folder), scales)
    output = helper.make_tensor_value_info(graph.decoder(), TensorProto.FLOAT, None)
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    whole = helper.make_graph(graph.nodes, "decoder", [ids], [output])
    versions = [helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)]
    model = helper.make_model(whole, opset_imports=versions, ir_version=10)
    # Added last, because the steps above copy a graph and fail on one of over 2 GB.
    model.graph.initializer.extend(graph.constants)
    onnx.save(model, file, save_as_external_data=True, location=f"{Path(file).name}.data")


if __name__ == "__main__":
    main(*sys.argv[1:])
