"""Quantises a checkpoint with llama.cpp's own function: `export_gguf FOLDER TYPE FILE`."""

# mypy: disable-error-code="import-not-found"

import ctypes
import sys
import tempfile
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

from speed.peers.checkpoint import Checkpoint


def write_f16(checkpoint: Checkpoint, file: Path) -> None:
    config = checkpoint.config
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(checkpoint.width)
    writer.add_block_count(checkpoint.layers)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(checkpoint.heads)
    writer.add_head_count_kv(checkpoint.key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    # It is only ever given token ids.
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, checkpoint.layers)
    for module in checkpoint.modules():
        weight = checkpoint.weight(module)
        if module.endswith(("q_proj", "k_proj")):
            # llama.cpp rotates neighbouring values, and `transformers` the halves of a head.
            halves = weight.reshape(-1, 2, checkpoint.head_size // 2, checkpoint.width)
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        name = names.get_name(f"model.{module}") + ".weight"
        writer.add_tensor(name, weight.astype(np.float16) if weight.ndim == 2 else weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main(folder: str, quantisation: str, file: str) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quantisation}")
    with tempfile.TemporaryDirectory(dir=Path(file).parent) as scratch:
        f16 = Path(scratch, "f16.gguf")
        write_f16(Checkpoint(folder), f16)
        sys.exit(llama_cpp.llama_model_quantize(bytes(f16), file.encode(), ctypes.byref(settings)))


if __name__ == "__main__":
    main(*sys.argv[1:])
