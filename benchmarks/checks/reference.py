"""The networks as `transformers` runs them."""

from pathlib import Path

import tokenizers
import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, LlamaConfig

from .programs import Batch

REAL = {
    "decoder": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
}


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


def save(model: transformers.PreTrainedModel, folder: Path) -> None:
    """With a tokenizer that knows only digits, which is enough to name actions."""
    model.save_pretrained(folder, max_shard_size="300MB")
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
    for index, sequence in enumerate(batch.sequences):
        prefix = batch.prefixes[index % len(batch.prefixes)] if batch.prefixes else []
        tokens = torch.tensor([prefix + sequence], device=model.device)
        with torch.inference_mode():
            states = model.base_model(tokens).last_hidden_state[0, -1 if prefix else 0 :]
        rows.append(states.sum(0, keepdim=True) if batch.pooled else states)
    return torch.cat(rows).float().cpu()
