"""Find the names of people and places, with a model that an operator opts into."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import Literal, NamedTuple, Protocol

from tokenizers import Tokenizer

from attune_field.models.distilbert import TokenClassifier
from attune_field.models.files import model_file
from attune_field.settings import StartupError

DEFAULT_MODEL = "dslim/distilbert-NER"

Kind = Literal["person", "place"]
_KINDS: dict[str, Kind] = {"PER": "person", "LOC": "place"}
_WORD = re.compile(r"\[[A-Z_]+\]|\w+|\S")
_TOKENS_OF_A_WORD = 12
_WINDOW = 200
_MARGIN = 20
"""Tokens on each side of a window that are read only as context, so that no name is judged cut in two."""


class Named(NamedTuple):
    start: int
    end: int
    kind: Kind


class NameFinder(Protocol):
    def find(self, text: str) -> Iterable[Named]:
        """Called from several threads at once."""


class NameModel:
    def __init__(self, source: str) -> None:
        self._model = TokenClassifier(model_file(source, ["config.json"]), model_file(source, ["model.safetensors"]))
        self._kinds = [_KINDS.get(label.rpartition("-")[2]) for label in self._model.labels]
        if "person" not in self._kinds:
            raise ValueError("it has no label PER for people")
        tokenizer = Tokenizer.from_file(str(model_file(source, ["tokenizer.json"])))
        tokenizer.padding, tokenizer.truncation = None, None
        self._tokenizer = tokenizer.compile()
        self._opening, self._closing = self._tokenizer.encode("").ids

    def find(self, text: str) -> Iterator[Named]:
        # The model goes by capitals, and most keys and ids have none.
        if text == text.lower():
            return
        words = list(_WORD.finditer(text))
        pieces = [self._pieces(word[0]) for word in words]
        kinds = list(self._kinds_of([token for each in pieces for token in each]))
        firsts = accumulate(map(len, pieces), initial=0)
        labelled = [(word, kinds[first]) for word, each, first in zip(words, pieces, firsts, strict=False) if each]
        for kind, group in groupby(labelled, key=lambda pair: pair[1] if pair[0][0][0] != "[" else None):
            if kind:
                run = [word for word, _ in group]
                yield Named(run[0].start(), run[-1].end(), kind)

    def _pieces(self, word: str) -> list[int]:
        return list(self._tokenizer.encode(word.strip("[]") or word).ids[1:-1])[:_TOKENS_OF_A_WORD]

    def _kinds_of(self, tokens: list[int]) -> Iterator[Kind | None]:
        for start in range(0, len(tokens), _WINDOW):
            lead = min(start, _MARGIN)
            window = tokens[start - lead : start + _WINDOW + _MARGIN]
            rows = self._model.probabilities([self._opening, *window, self._closing])[1:-1]
            yield from (self._kinds[label] for label in rows[lead : lead + _WINDOW].argmax(-1))


def source_of(setting: str) -> str | None:
    """`setting` is a word for on or off, a model's name on the hub, or its folder."""
    if setting.lower() in ("", "0", "false", "no", "off"):
        return None
    return DEFAULT_MODEL if setting.lower() in ("1", "true", "yes", "on") else setting


def load_names(setting: str) -> NameFinder | None:
    if not (source := source_of(setting)):
        return None
    try:
        return NameModel(source)
    except Exception as error:  # The readers of weights and tokenizers raise nothing narrower.
        raise StartupError(
            f"The name model {source} cannot be loaded: {error}. Set ATTUNE_PII_NAMES to true for {DEFAULT_MODEL}, "
            "or to a folder with its config.json, tokenizer.json and model.safetensors."
        ) from error
