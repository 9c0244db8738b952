"""States from the test rows of sets that speed is not tuned on."""

import itertools
import random
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from tokenizers import Encoding, Tokenizer

import data
from speed.install import checkpoint

MESSAGE_SETS = ["clinc150", "goemotions", "hwu64", "sgd", "snips", "trec6", "xsid_en"]
LONGEST = 4000


def tokenizer(model: str) -> Tokenizer:
    loaded = Tokenizer.from_file(str(checkpoint(model) / "tokenizer.json"))
    loaded.no_padding()
    loaded.no_truncation()
    return loaded


class Inputs:
    def __init__(self, folder: Path, language_model: str) -> None:
        self.folder, self.language_model = folder, language_model
        self.random = random.Random(0)
        self.draws = itertools.count()
        self.pool = self.test_states(MESSAGE_SETS)

    def test_states(self, sets: list[str]) -> list[str]:
        states = sorted({row[0] for name in sets for row in data.rows(self.folder / name, "test")})
        return self.random.sample(states, len(states))

    def messages(self, count: int, pool: list[str] | None = None) -> list[str]:
        """Each ends with the number of its draw from the pool, so that none ever comes twice."""
        pool, messages = pool or self.pool, list[str]()
        while missing := count - len(messages):
            draw, drawn = next(self.draws), self.random.sample(pool, min(missing, len(pool)))
            messages += [f"{message} {draw}" for message in drawn]
        return messages

    @cached_property
    def corpus(self) -> tuple[str, list[int], list[tuple[int, int]]]:
        """All messages as one text, with its tokens and where each lies."""
        text = " ".join(self.pool)
        encoding: Encoding = tokenizer(self.language_model).encode(text, add_special_tokens=False)
        return text, encoding.ids, encoding.offsets

    @cached_property
    def starts(self) -> Iterator[int]:
        places = range(len(self.corpus[1]) - LONGEST)
        return itertools.cycle(self.random.sample(places, len(places)))

    def tokens(self, length: int) -> list[int]:
        """A stretch of the corpus that begins where no other has."""
        start = next(self.starts)
        return self.corpus[1][start : start + length]

    def text(self, length: int) -> str:
        """The same as text. Its `length` is in the language model's tokens."""
        (text, _, offsets), start = self.corpus, next(self.starts)
        return text[offsets[start][0] : offsets[start + length][0]]
