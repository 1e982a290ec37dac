"""The built-in embedder: a sentence model run by onnxruntime."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from attune_field.models.embedder import Vectors, normalise
from attune_field.models.files import model_file
from attune_field.models.recipe import (
    NO_PREFIXES,
    RECIPE_FILES,
    USUAL_MAX_TOKENS,
    USUAL_POOLING,
    Prefixes,
    max_tokens_of,
    pooling_of,
)
from attune_field.settings import Pooling

WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
_SENTENCE_OUTPUT = "sentence_embedding"
_TOKENS_PER_RUN = 512
_SHORT_RUN = 48
_SMALL_MODEL = 50_000_000


class OnnxEmbedder:
    def __init__(
        self,
        source: str,
        *,
        prefixes: Prefixes = NO_PREFIXES,
        pooling: Pooling | None = None,
        max_tokens: int | None = None,
        threads: int | None = None,
    ) -> None:
        vocabulary, weights = model_file(source, ["tokenizer.json"]), model_file(source, WEIGHTS, RECIPE_FILES)
        max_tokens = max_tokens_of(source, max_tokens)
        tokenizer = _read_tokenizer(vocabulary)
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=max_tokens)
        self._tokenizer, self._prefixes = tokenizer.compile(), prefixes

        self._session = _open(weights, threads)
        # One short text gains nothing from more threads, which would only take cores from the rest of the request.
        small = weights.stat().st_size < _SMALL_MODEL and not any(weights.parent.glob(f"{weights.name}?data"))
        self._lone_session = _open(weights, 1) if small and threads is None else self._session
        self._inputs = {each.name for each in self._session.get_inputs()}
        if unknown := self._inputs - _INPUTS:
            raise ValueError(f"{source} is not a text embedder: it needs {min(unknown)}")
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _SENTENCE_OUTPUT if _SENTENCE_OUTPUT in outputs else outputs[0]
        self._pooling = pooling or (USUAL_POOLING if self._output == _SENTENCE_OUTPUT else pooling_of(source))

        # Named by content: a folder can be refilled with another model, or hold a copy of the same one.
        files = [vocabulary, weights, *sorted(weights.parent.glob(f"{weights.name}?data"))]
        self.name = f"onnx:{_fingerprint(files, (self._pooling, max_tokens, prefixes.document))}"
        self.width = int(self._run([self._tokenizer.encode("width").ids]).shape[1])

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        # A tokenizer without marker tokens makes nothing of an empty text, and a model cannot run on nothing.
        tokens = [self._tokenizer.encode(self._prefixes.on(text, query=query)).ids or [0] for text in texts]
        vectors = np.empty((len(texts), self.width), np.float32)
        for run in _runs([len(ids) for ids in tokens]):
            vectors[run] = self._run([tokens[index] for index in run])
        return vectors

    def _run(self, tokens: Sequence[Sequence[int]]) -> Vectors:
        ids = np.zeros((len(tokens), max(map(len, tokens))), np.int64)
        mask = np.zeros_like(ids)
        for row, each in enumerate(tokens):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        if "position_ids" in self._inputs:
            feed["position_ids"] = mask.cumsum(axis=1) - 1
        session = self._lone_session if ids.size <= _SHORT_RUN else self._session
        states = session.run([self._output], {name: feed[name] for name in self._inputs})[0]
        return normalise(_pooled(states.astype(np.float32, copy=False), mask, self._pooling))


def _read_tokenizer(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing narrower, and does not say which file.
        raise ValueError(f"{path} is not a tokenizer: {error}") from error


def _open(weights: Path, threads: int | None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Else it burns a core while idle.
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def _pooled(states: Vectors, mask: NDArray[np.int64], pooling: Pooling) -> Vectors:
    if states.ndim == 2:  # The model has pooled them itself.
        return states
    if pooling == "mean":
        sums: Vectors = np.einsum("btw,bt->bw", states, mask.astype(np.float32))
        return sums
    chosen: Vectors = states[np.arange(len(states)), 0 if pooling == "cls" else mask.sum(axis=1) - 1]
    return chosen


def _runs(lengths: list[int]) -> Iterator[list[int]]:
    """Group texts of like length, so that little of a run is padding."""
    run: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if run and (len(run) + 1) * lengths[index] > _TOKENS_PER_RUN:
            yield run
            run = []
        run.append(index)
    if run:
        yield run


def _fingerprint(paths: Sequence[Path], recipe: tuple[Pooling, int, str]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    if recipe != (USUAL_POOLING, USUAL_MAX_TOKENS, ""):
        digest.update(repr(recipe).encode())
    return digest.hexdigest()[:16]
