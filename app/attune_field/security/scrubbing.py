"""Take credentials and personal data out of any JSON value."""

from collections import Counter
from typing import Any

from attune_field.models.names import NameFinder
from attune_field.security.credentials import credential_finder
from attune_field.security.pii import pii_finder
from attune_field.security.rewriting import Scrubbed, rewrite, texts_of

__all__ = ["Scrubbed", "mask_credentials", "scrub_pii"]


def mask_credentials(value: Any) -> Scrubbed:
    """Cheap enough for the event loop: a value is rebuilt only if one of its strings gives cause."""
    find = credential_finder(texts_of(value))
    return rewrite(value, find) if find else Scrubbed(value, Counter(), [])


def scrub_pii(value: Any, names: NameFinder | None = None) -> Scrubbed:
    """With `names` this runs a model, so it belongs in a thread."""
    return rewrite(value, pii_finder(names))
