"""The same checkpoints on `transformers`."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

from server import SENTENCE_MODEL


class SentenceEncoder:
    def __init__(self, model: str = SENTENCE_MODEL) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModel.from_pretrained(model, dtype=torch.float32)
        pooling = json.loads(Path(hf_hub_download(model, "1_Pooling/config.json")).read_text())
        self.first_token: bool = pooling["pooling_mode_cls_token"]

    def embed(self, texts: list[str]) -> torch.Tensor:
        batch = self.tokenizer(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        with torch.inference_mode():
            states = self.model(**batch).last_hidden_state
        sums = (states * batch.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(states[:, 0] if self.first_token else sums)

    def cosines(self, states: list[str], labels: list[str]) -> torch.Tensor:
        rows, columns = (
            torch.cat([self.embed(texts[start : start + 16]) for start in range(0, len(texts), 16)])
            for texts in [states, labels]
        )
        return rows @ columns.T


def words(text: str) -> str:
    """Peers get names split into words too, which helps them."""
    return re.sub(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])", " ", text)


def action_text(action: dict[str, Any]) -> str:
    description = action.get("description")
    return words(action["name"]) + (f": {description}" if description else "")
