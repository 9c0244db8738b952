"""Chat templates, tokenizers and schemas, on published files."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import tokenizers
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from .programs import Batch, Finding, environment, forward

# It carries copies of the published templates, which the hub gives only with a model.
TRL = "trl==1.21.0"
TEMPLATES = ["smollm2", "llama3_2", "qwen2_5", "qwen3", "qwen3_instruct_2507"]
TEMPLATES += ["qwen3_5_think", "qwen3_5_nothink", "gemma4", "gemma4_v5", "gemma4_v10"]
TURNS = [("system", "Be brief."), ("user", "One?"), ("assistant", "Yes"), ("user", "Two?")]
PARTS = ["before_system", "before_user", "before_earlier_answer", "after_answer", "before_answer"]


def byte_tokenizer(template: str) -> PreTrainedTokenizerFast:
    """Has the template's control tokens. As in Qwen's, those without a bar are not special."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    controls = sorted(set(re.findall(r"<[\w/|]+>", template)))
    inner.add_tokens([tokenizers.AddedToken(own, special="|" in own) for own in controls])
    return PreTrainedTokenizerFast(tokenizer_object=inner, bos_token="<s>", chat_template=template)


def plain_tokens(program: Path, folder: Path, texts: list[str]) -> list[list[int]]:
    with forward(program, "tokenizer", folder) as ours:
        return ours.run(Batch([], texts=texts)).tokens


def templates(program: Path, folder: Path) -> Iterator[Finding]:
    install = ["install", "--quiet", "--no-deps", "--no-compile", "--root-user-action=ignore"]
    subprocess.run([sys.executable, "-m", "pip", *install, f"--target={folder}", TRL], check=True)
    for name in TEMPLATES:
        theirs = byte_tokenizer((folder / f"trl/chat_templates/{name}.jinja").read_text())
        theirs.save_pretrained(folder / name)
        printed = subprocess.check_output([program, "template", folder / name], env=environment())
        hostile = " ".join(theirs.added_tokens_encoder)
        texts = [text for _, text in TURNS]
        *contents, spelled = plain_tokens(program, folder / name, [*texts, hostile])
        pairs = zip(PARTS, [*contents, []], strict=True)
        found = [token for part, own in pairs for token in json.loads(printed)[part] + own]
        expected = theirs.apply_chat_template(
            [{"role": role, "content": text} for role, text in TURNS],
            add_generation_prompt=True,
            enable_thinking=False,
            date_string="26 Jul 2024",
        )
        is_plain = theirs.added_tokens_decoder.keys().isdisjoint(spelled)
        passed = found == expected["input_ids"] and is_plain and theirs.decode(spelled) == hostile
        yield f"template {name}", f"{len(found)} tokens", passed


def tokenizer(program: Path, folder: Path, model: str) -> Finding:
    theirs = AutoTokenizer.from_pretrained(model)
    theirs.backend_tokenizer.save(str(folder / "tokenizer.json"))
    text = "Stell den Wecker für 6:30 früh.  明日の天気は? \U0010fffd"
    hostile = " a".join(theirs.added_tokens_encoder)
    found, spelled = plain_tokens(program, folder, [text, hostile])
    controls = theirs.added_tokens_decoder.keys() - {theirs.unk_token_id}
    passed = found == theirs.encode(text, add_special_tokens=False) and controls.isdisjoint(spelled)
    return f"tokenizer of {model}", f"{len(controls)} control tokens", passed


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Stop(Strict):
    city: Annotated[str, Field(max_length=20)]
    nights: Annotated[int, Field(ge=3, le=9)]


class Trip(Strict):
    stops: Annotated[list[Stop], Field(min_length=2, max_length=3)]
    by: Literal["Fähre", "<|im_end|>"]


class Ticket(Strict):
    code: Annotated[str, Field(pattern=r"^[A-Z]{2}-[0-9]{3}$")]
    urgent: bool | None = None


def schemas(program: Path, folder: Path, model: str) -> Iterator[Finding]:
    """The prompt asks for none of this, so only the constraint can make it valid."""
    theirs, shapes = AutoTokenizer.from_pretrained(model), list[type[Strict]]([Trip, Stop, Ticket])
    theirs.save_pretrained(folder)
    prompts = [theirs.encode("Once upon a time")] * len(shapes)
    batch = Batch(prompts, generate=120, schemas=[own.model_json_schema() for own in shapes])
    with forward(program, "decoder", folder, "--device=cpu") as ours:
        together = ours.run(batch)
        alone = ours.run(Batch(prompts[:1], generate=120, schemas=batch.schemas[:1]))
        cut = ours.run(Batch(prompts[:1], generate=5, schemas=batch.schemas[:1]))
    for shape, text in zip(shapes, together.texts, strict=True):
        try:
            passed = bool(shape.model_validate_json(text or ""))
        except ValidationError:
            passed = False
        yield f"schema {shape.__name__}", str(text), passed
    yield "generation alone", "as in a batch", alone.tokens == together.tokens[:1]
    passed = cut.tokens == [together.tokens[0][:5]] and cut.texts == [None]
    yield "generation out of budget", "gives no value", passed
