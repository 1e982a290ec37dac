"""Label tokens with a DistilBERT, straight from its published weights, so that nobody need install PyTorch."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

States = NDArray[np.float32]


class TokenClassifier:
    def __init__(self, config: Path, weights: Path) -> None:
        shape = json.loads(config.read_text())
        if shape.get("architectures") != ["DistilBertForTokenClassification"] or shape.get("activation") != "gelu":
            raise ValueError("it is not a DistilBERT that classifies tokens")
        self.labels: list[str] = [shape["id2label"][str(index)] for index in range(len(shape["id2label"]))]
        self._layers, self._heads = shape["n_layers"], shape["n_heads"]
        self._weights = {
            name.removeprefix("distilbert."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(weights).items()
        }

    def probabilities(self, tokens: list[int]) -> States:
        """A row for each token, and a column for each label."""
        words = self._weights["embeddings.word_embeddings.weight"][tokens]
        positions = self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
        states = self._norm("embeddings.LayerNorm", words + positions)
        for layer in (f"transformer.layer.{index}" for index in range(self._layers)):
            states = self._norm(f"{layer}.sa_layer_norm", states + self._attend(f"{layer}.attention", states))
            inner = _gelu(self._linear(f"{layer}.ffn.lin1", states))
            states = self._norm(f"{layer}.output_layer_norm", states + self._linear(f"{layer}.ffn.lin2", inner))
        return _softmax(self._linear("classifier", states))

    def _attend(self, name: str, states: States) -> States:
        queries, keys, values = (
            self._linear(f"{name}.{part}_lin", states).reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in "qkv"
        )
        attention = _softmax(queries @ keys.swapaxes(1, 2) / keys.shape[-1] ** 0.5)
        return self._linear(f"{name}.out_lin", (attention @ values).swapaxes(0, 1).reshape(states.shape))

    def _linear(self, name: str, states: States) -> States:
        result: States = states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _norm(self, name: str, states: States) -> States:
        standard = (states - states.mean(-1, keepdims=True)) / np.sqrt(states.var(-1, keepdims=True) + 1e-12)
        result: States = standard * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return result


def _gelu(x: States) -> States:
    """The tanh form, since numpy has no erf."""
    result: States = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return result


def _softmax(scores: States) -> States:
    raised = np.exp(scores - scores.max(-1, keepdims=True))
    result: States = raised / raised.sum(-1, keepdims=True)
    return result
