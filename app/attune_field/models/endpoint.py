"""An embedder behind an OpenAI-compatible endpoint."""

import hashlib
import time
import weakref
from collections.abc import Sequence

import httpx
import numpy as np
from pydantic import BaseModel, FiniteFloat

from attune_field.models.embedder import Vectors, normalise
from attune_field.models.recipe import NO_PREFIXES, Prefixes

_TEXTS_PER_REQUEST = 32
"""The most that Text Embeddings Inference takes by default. Hosted services take more."""
_NOT_THE_TEXTS_FAULT = {401, 403, 429, 502, 503, 504}


class EndpointError(Exception):
    """Never quotes the key, a text, or the endpoint's answer, which may echo either."""


class _Row(BaseModel):
    index: int | None = None
    embedding: list[FiniteFloat]


class _Answer(BaseModel):
    data: list[_Row]


class EndpointEmbedder:
    def __init__(
        self,
        url: str,
        model: str,
        *,
        key: str | None = None,
        prefixes: Prefixes = NO_PREFIXES,
        timeout: float = 10,
        rest: float = 5,
    ) -> None:
        """After a failure that any request would meet, calls fail at once for `rest` seconds."""
        if key and not (key.isascii() and key.isprintable()):
            raise EndpointError("ATTUNE_EMBEDDER_KEY has a character that cannot be sent in a header")
        base = httpx.URL(url)
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        self._model, self._prefixes = model, prefixes
        self._rest, self._resting_until = rest, 0.0
        self._http = httpx.Client(headers={"Authorization": f"Bearer {key}"} if key else None, timeout=timeout)
        weakref.finalize(self, self._http.close)

        self.width = int(self._request(["How wide are your vectors?"]).shape[1])
        # The address counts, since many servers ignore the model's name and use the one that they were started with.
        identity = repr((str(self._url.copy_with(query=None)), model, self.width, prefixes.document))
        self.name = f"endpoint:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        inputs = [self._prefixes.on(text, query=query) or " " for text in texts]  # OpenAI refuses an empty text.
        vectors = np.empty((len(inputs), self.width), np.float32)
        for start in range(0, len(inputs), _TEXTS_PER_REQUEST):
            batch = self._request(inputs[start : start + _TEXTS_PER_REQUEST])
            if batch.shape[1] != self.width:
                raise EndpointError(f"the endpoint's vectors went from {self.width} wide to {batch.shape[1]}")
            vectors[start : start + len(batch)] = batch
        return vectors

    def _request(self, inputs: list[str]) -> Vectors:
        if time.monotonic() < self._resting_until:
            raise EndpointError("the endpoint failed a moment ago")
        try:
            response = self._http.post(self._url, json={"model": self._model, "input": inputs})
        except httpx.HTTPError as error:
            self._resting_until = time.monotonic() + self._rest
            raise EndpointError(f"the endpoint did not answer ({type(error).__name__})") from None
        if response.status_code in _NOT_THE_TEXTS_FAULT:
            self._resting_until = time.monotonic() + self._rest
        if not response.is_success:
            raise EndpointError(f"the endpoint answered with status {response.status_code}")
        return _vectors_in(response.content, len(inputs))


def _vectors_in(body: bytes, count: int) -> Vectors:
    try:
        rows = _Answer.model_validate_json(body).data
    except ValueError:
        raise EndpointError("the endpoint's answer is not a list of embeddings") from None
    given = {place if row.index is None else row.index: row.embedding for place, row in enumerate(rows)}
    if len(rows) != count or given.keys() != set(range(count)) or len(set(map(len, given.values()))) != 1:
        raise EndpointError("the endpoint did not give one vector for each text")
    with np.errstate(over="ignore", invalid="ignore"):
        vectors = normalise(np.array([given[place] for place in range(count)], np.float32))
    # Stored, such a vector would never be made again, and NaN would spoil every score that it met.
    if not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=0.01):
        raise EndpointError("the endpoint gave a vector that has no direction")
    return vectors
