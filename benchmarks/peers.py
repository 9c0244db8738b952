"""The same checkpoints on `transformers`."""

import torch
from transformers import AutoModel, AutoTokenizer

from server import SENTENCE_MODEL


class SentenceEncoder:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(SENTENCE_MODEL)
        self.model = AutoModel.from_pretrained(SENTENCE_MODEL, dtype=torch.float32)

    def embed(self, texts: list[str]) -> torch.Tensor:
        batch = self.tokenizer(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        with torch.inference_mode():
            states = self.model(**batch).last_hidden_state
        return torch.nn.functional.normalize((states * batch.attention_mask[..., None]).sum(1))

    def nearest(self, states: list[str], labels: list[str]) -> list[int]:
        """Plain cosine similarity."""
        targets = self.embed(labels)
        batches = (self.embed(states[start : start + 16]) for start in range(0, len(states), 16))
        return [index for batch in batches for index in (batch @ targets.T).argmax(1).tolist()]
