"""How a model wants to be used: what its own files say, unless the operator says otherwise."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attune_field.models.files import present_file
from attune_field.settings import Pooling

_POOLING, _SENTENCES, _TOKENIZER = "1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json"
RECIPE_FILES = (_POOLING, _SENTENCES, _TOKENIZER)

_POOLINGS: dict[str, Pooling] = {
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # The same direction, and vectors are normalised.
    "cls": "cls",
    "cls_token": "cls",
    "lasttoken": "last",
}
USUAL_POOLING: Pooling = "mean"
USUAL_MAX_TOKENS = 256


@dataclass(frozen=True)
class Prefixes:
    """Some models were trained with a word before each text, such as e5 with "query: " and "passage: "."""

    query: str = ""
    document: str = ""

    def on(self, text: str, *, query: bool) -> str:
        return (self.query if query else self.document) + text


NO_PREFIXES = Prefixes()


def pooling_of(source: str) -> Pooling:
    config = _read(present_file(source, _POOLING))
    flagged = [key.removeprefix("pooling_mode_") for key, value in config.items() if "mode_" in key and value is True]
    mode = str(config.get("pooling_mode") or " and ".join(flagged) or USUAL_POOLING)
    if mode not in _POOLINGS:
        raise ValueError(f"{source} pools by {mode}, and only mean, cls and last are supported")
    return _POOLINGS[mode]


def max_tokens_of(source: str, chosen: int | None) -> int:
    """The tokenizer's limit is what the model can take at all, which may be more than it is good at."""
    trained_on = _read(present_file(source, _SENTENCES)).get("max_seq_length")
    able = _read(present_file(source, _TOKENIZER)).get("model_max_length")
    return int(min(chosen or trained_on or USUAL_MAX_TOKENS, able or math.inf))


def _read(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    with suppress(ValueError):
        if isinstance(config := json.loads(path.read_bytes()), dict):
            return config
    raise ValueError(f"{path} is not a JSON object")
