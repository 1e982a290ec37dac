"""Load the embedder that the settings choose."""

from attune_field.models.embedder import Embedder
from attune_field.models.endpoint import EndpointEmbedder
from attune_field.models.onnx_embedder import OnnxEmbedder
from attune_field.models.recipe import Prefixes
from attune_field.settings import Settings


def chosen_embedder(settings: Settings) -> Embedder:
    prefixes = Prefixes(settings.embedder_query_prefix, settings.embedder_document_prefix)
    if settings.embedder_url:
        return EndpointEmbedder(
            settings.embedder_url,
            settings.embedder,
            key=settings.embedder_key,
            prefixes=prefixes,
            timeout=settings.embedder_timeout_seconds,
            rest=settings.retry_seconds,
        )
    return OnnxEmbedder(
        settings.embedder,
        prefixes=prefixes,
        pooling=settings.embedder_pooling,
        max_tokens=settings.embedder_max_tokens,
        threads=settings.embedder_threads,
    )
