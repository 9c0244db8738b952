"""The networks as `transformers` runs them."""

from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

from .programs import Batch, Tokens

REAL = {
    "decoder": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def sizes(width: int, layers: int, heads: int, vocabulary: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "vocab_size": vocabulary,
    }


TIED = {"tie_word_embeddings": True}
QWEN_4B = {"intermediate_size": 9216, "num_key_value_heads": 4, "head_dim": 256}
QWEN_4B |= {"linear_num_key_heads": 16, "linear_num_value_heads": 32}
# Each network's type and settings. The full ones are the default models', and the GPU profile's.
SHAPES: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "full": {
        "encoder": ("bert", sizes(384, 6, 12, 30522)),
        "decoder": ("llama", sizes(2048, 24, 32, 49152) | TIED),
        "Qwen3.5-4B": ("qwen3_5_text", sizes(2560, 32, 16, 248320) | QWEN_4B | TIED),
    },
    "small": {
        "encoder": ("bert", sizes(96, 2, 3, 1000)),
        "decoder": ("llama", sizes(192, 3, 6, 1000) | {"num_key_value_heads": 2}),
    },
}


def make_model(network: str, weights: str, device: str) -> transformers.PreTrainedModel:
    family = AutoModel if network.endswith("encoder") else AutoModelForCausalLM
    if weights == "real":
        return family.from_pretrained(REAL[network], dtype=torch.float32).to(device)
    kind, settings = SHAPES[weights][network]
    with torch.device(device), torch.no_grad():
        config = AutoConfig.for_model(kind, **settings)
        model = family.from_config(config, dtype=torch.float32).eval()
        # Gains start at 1 and biases at 0, which would hide a mistake in either.
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * (parameter.dim() == 1)
            parameter.copy_(parameter.bfloat16())
    return model


def save(model: transformers.PreTrainedModel, folder: Path, shard_size: str = "300MB") -> None:
    """With a tokenizer that knows only digits, which is enough to name actions."""
    model.save_pretrained(folder, max_shard_size=shard_size)
    vocabulary = {word: token for token, word in enumerate("0123456789?[]")}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    frame = [(word, vocabulary[word]) for word in "[]"]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="[ $A ]", special_tokens=frame
    )
    tokenizer.save(str(folder / "tokenizer.json"))


def expected_states(model: transformers.PreTrainedModel, batch: Batch) -> torch.Tensor:
    """Each sequence alone, without a cache."""
    rows = []
    for prompt in batch.prompts():
        with torch.inference_mode():
            outputs = model.base_model(torch.tensor([prompt], device=model.device))
        states = outputs.last_hidden_state[0, -1 if model.can_generate() else 0 :]
        rows.append(states.sum(0, keepdim=True) if batch.pooled else states)
    return torch.cat(rows).float().cpu()


def expected_tokens(model: transformers.PreTrainedModel, batch: Batch) -> Tokens:
    """Each sequence alone. No token ends it."""
    model.generation_config = transformers.GenerationConfig(max_new_tokens=batch.generate)
    prompts = [torch.tensor([prompt], device=model.device) for prompt in batch.prompts()]
    return [model.generate(own)[0, own.shape[1] :].tolist() for own in prompts]


def shortfall(model: transformers.PreTrainedModel, prompt: list[int], written: list[int]) -> float:
    """The most that a written token's logit is below the best, in the logits' deviations."""
    tokens = torch.tensor([prompt + written], device=model.device)
    with torch.inference_mode():
        logits = model(tokens).logits[0, len(prompt) - 1 : -1]
    own = logits.gather(1, tokens[0, len(prompt) :, None])[:, 0]
    return float(((logits.amax(1) - own) / logits.std(1)).max())
