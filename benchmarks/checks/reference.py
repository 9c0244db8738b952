"""The networks as `transformers` runs them."""

from pathlib import Path

import tokenizers
import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, LlamaConfig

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
