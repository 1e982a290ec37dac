"""What a field and its agents share, for as long as the `async with` block lasts."""

import asyncio
from dataclasses import dataclass, field

from attune._leases import Leases
from attune._link import Link
from attune._stream import Stream
from attune._transports import Opener


@dataclass(frozen=True)
class Connection:
    link: Link
    opener: Opener
    reading: set[Stream] = field(default_factory=set)
    leases: Leases = field(default_factory=Leases)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    async def close(self) -> None:
        await self.leases.close()
        while self.reading:
            await self.reading.pop().close()
