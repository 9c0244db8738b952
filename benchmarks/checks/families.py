"""A small random checkpoint of each family of models, laid out as the published ones."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForImageTextToText

from .reference import save, sizes

Settings = dict[str, Any]

# With the usual range, attention is nearly even, which would hide a mistake in the positions.
COMMON = sizes(128, 3, 4, 1000) | {"num_key_value_heads": 2, "initializer_range": 0.06}
LLAMA_3 = {
    "tie_word_embeddings": True,
    "max_position_embeddings": 131072,
    # Short enough for these prompts to show the fast, the blended and the slow pairs.
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 128,
    },
}
QWEN = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}
QWEN_3_5 = {
    "head_dim": 64,
    "num_hidden_layers": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 48,
}
GEMMA = {
    "head_dim": 32,
    "global_head_dim": 64,
    "sliding_window": 20,
    "num_hidden_layers": 6,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"] * 2,
    "final_logit_softcapping": 30.0,
}
SMALL_GEMMA = GEMMA | {
    "hidden_size_per_layer_input": 32,
    "vocab_size_per_layer_input": 1000,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
}
LARGE_GEMMA = GEMMA | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
EYES = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 128}

# Each one's type, its language model's settings, and, if it is multimodal, the others.
FAMILIES: dict[str, tuple[str, Settings, Settings | None]] = {
    "Llama 3.2": ("llama", LLAMA_3, None),
    "Qwen2.5": ("qwen2", QWEN, None),
    "Qwen3": ("qwen3", QWEN | {"head_dim": 64}, None),
    "Qwen3.5, text": ("qwen3_5_text", QWEN_3_5 | {"num_hidden_layers": 5}, None),
    "Qwen3.5": ("qwen3_5", QWEN_3_5, {"vision_config": EYES, "tie_word_embeddings": True}),
    "Gemma 4 E2B": ("gemma4", SMALL_GEMMA, {}),
    "Gemma 4 12B": ("gemma4_unified", LARGE_GEMMA, {}),
    "Gemma 4 31B, text": ("gemma4_text", LARGE_GEMMA | {"hidden_size_per_layer_input": 0}, None),
}


def checkpoints(folder: Path, device: str) -> Iterator[tuple[str, transformers.PreTrainedModel]]:
    """Saves each model in a folder of its name."""
    for name, (kind, text, others) in FAMILIES.items():
        if others is None:
            family, settings = AutoModelForCausalLM, COMMON | text
        else:
            family, settings = AutoModelForImageTextToText, others | {"text_config": COMMON | text}
        model = family.from_config(AutoConfig.for_model(kind, **settings), dtype=torch.float32)
        unsettle(model.eval())
        save(model, folder / name, shard_size="1MB")
        if name != "Gemma 4 12B":
            use_older_keys(folder / name / "config.json", text)
        yield name, model.to(device)
    name, config = (
        "XLM-RoBERTa encoder",
        AutoConfig.for_model("xlm-roberta", **sizes(96, 2, 3, 1000)),
    )
    model = AutoModel.from_config(config, dtype=torch.float32)
    unsettle(model.eval())
    save(model, folder / name)
    yield name, model.to(device)


def unsettle(model: transformers.PreTrainedModel) -> None:
    """Moves what starts at a value that would hide a mistake."""
    for name, values in model.state_dict().items():
        if values.dim() == 1:
            values += 0.1 * torch.randn_like(values)
        if name.endswith("A_log"):
            # From heads that forget in a token to heads that remember hundreds.
            values.copy_(torch.linspace(0, -6, len(values)))
        if "gemma" in model.config.model_type and name.endswith("k_norm.weight"):
            # Gemma's scores are not scaled, and at full size each query would see one key.
            values *= 0.2
        if name.endswith("embed_tokens.weight") and model.config.tie_word_embeddings:
            # Or a tied head would only repeat the last token.
            values *= 0.1


def use_older_keys(file: Path, settings: Settings) -> None:
    """The published files were saved by earlier versions of `transformers`."""
    whole = json.loads(file.read_text())
    config = whole.get("text_config", whole)
    if config.pop("per_layer_config", None):
        config |= {key: settings[key] for key in settings if "global" in key}
    if config["model_type"] in ["llama", "qwen2", "qwen3"]:
        rope = config.pop("rope_parameters")
        config["rope_theta"] = rope.pop("rope_theta")
        config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
        config.pop("layer_types", None)
    file.write_text(json.dumps(whole))
