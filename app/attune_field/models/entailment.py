"""The model that reads two sentences and says whether they contradict: nli-deberta-v3-xsmall, run by onnxruntime."""

import hashlib
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
from cachetools import LRUCache, cached
from filelock import FileLock
from platformdirs import user_cache_path
from tokenizers import Tokenizer, Truncation

from attune_field.models.files import model_file

MODEL = "cross-encoder/nli-deberta-v3-xsmall"

_HERE = Path(__file__).parent
_GRAPH, _ADAPTER = _HERE / "entailment_graph.onnx", _HERE / "entailment_adapter.safetensors"
_BUILDER = _HERE / "entailment_build.py"
_MOST_TOKENS = 128
"""For both texts together. The graph holds no positions beyond it."""
_SAMPLED_BYTES = 1 << 20


class OnnxEntailment:
    def __init__(self, source: str = MODEL, *, cache: Path | None = None) -> None:
        """`source` is the model's name, or a folder with its tokenizer.json and model.safetensors.

        Raises OSError when the model cannot be had. The first time, it is built into `cache`.
        """
        vocabulary, weights = model_file(source, ["tokenizer.json"]), model_file(source, ["model.safetensors"])
        built = _built(weights, cache or user_cache_path("attune-field") / "entailment")

        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The other cores are for requests.
        self._session = onnxruntime.InferenceSession(built, options, providers=["CPUExecutionProvider"])

    @cached(LRUCache(256), lock=threading.Lock())  # The repeats of a unit come one after the other.
    def contradiction(self, premise: str, hypothesis: str) -> float:
        """The log-odds that both cannot hold. One pair a run: in a batch, quantisation lets pairs sway each other."""
        first, second = self._tokenizer.encode(premise).ids, self._tokenizer.encode(hypothesis).ids
        tokens = np.array([_joined(first, second[1:])], np.int64)  # [CLS] first [SEP] second [SEP]
        contradiction, entailment, neutral = self._session.run(None, {"tokens": tokens})[0][0]
        return float(contradiction - np.logaddexp(entailment, neutral))


def _joined(first: list[int], second: list[int]) -> list[int]:
    """The longer gives way, and each keeps its closing marker."""
    room = max(_MOST_TOKENS // 2, _MOST_TOKENS - min(len(first), len(second)))
    return [token for part in (first, second) for token in (*part[:-1][: room - 1], part[-1])]


def _built(weights: Path, cache: Path) -> Path:
    target = cache / f"{_fingerprint(weights)}.onnx"
    if not target.is_file():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not target.is_file():
                _build(weights, target)
    return target


def _build(weights: Path, target: Path) -> None:
    workshop = target.with_name("building")  # Always the same, so that a build that was killed leaves nothing for long.
    workshop.mkdir(exist_ok=True)
    try:
        result = workshop / "model.onnx"
        command = [sys.executable, "-P", *map(str, (_BUILDER, _GRAPH, weights, _ADAPTER, result))]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if run.returncode:
            reason = run.stderr.strip().rpartition("\n")[2] or f"exit status {run.returncode}"
            raise OSError(f"the entailment model could not be built: {reason}")
        result.replace(target)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def _fingerprint(weights: Path) -> str:
    """Of all that goes into a build. The weights' last megabyte tells them apart, and is quick to read."""
    digest = hashlib.sha256(onnxruntime.__version__.encode())
    for path in (_GRAPH, _ADAPTER, _BUILDER):
        digest.update(path.read_bytes())
    with weights.open("rb") as file:
        file.seek(max(0, weights.stat().st_size - _SAMPLED_BYTES))
        digest.update(file.read())
    return digest.hexdigest()[:16]
