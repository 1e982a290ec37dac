"""What is taken out of a write before anything else sees it: credentials always, and PII where that is due."""

import asyncio
from typing import Any

from attune_field.node import Node
from attune_field.security.scrubbing import Scrubbed, mask_credentials, scrub_pii
from attune_protocol.errors import InvalidPayload
from attune_protocol.wire import WriteWarning

_PLACES_NAMED = 5
_SHORT = 16_000


async def masked(node: Node, value: Any) -> Scrubbed:
    found = mask_credentials(value) if len(repr(value)) <= _SHORT else await asyncio.to_thread(mask_credentials, value)
    if found.found and node.settings.refuse_credentials:
        raise InvalidPayload(f"this Field refuses credentials: {_report(found)}", "Take them out, and send it again.")
    return found


async def scrubbed(node: Node, value: Any) -> Scrubbed:
    return await asyncio.to_thread(scrub_pii, value, node.names)


def of_masking(found: Scrubbed) -> list[WriteWarning]:
    return [WriteWarning(code="CREDENTIALS_MASKED", message=f"Masked {_report(found)}.")] if found.found else []


def of_scrubbing(found: Scrubbed) -> list[WriteWarning]:
    return [WriteWarning(code="PII_SCRUBBED", message=f"Removed {_report(found)}.")] if found.found else []


def _report(found: Scrubbed) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in found.found.items())
    return f"{kinds} in {', '.join(place[:80] for place in found.where[:_PLACES_NAMED])}"
