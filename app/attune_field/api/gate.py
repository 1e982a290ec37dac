"""Let a request or a stream in if the node has room for it, and otherwise refuse it at once."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from attune_field.api.answers import refuse
from attune_field.api.visit import is_probe, is_stream, visit_of
from attune_field.node import Node
from attune_protocol.errors import Unavailable


class Gate:
    def __init__(self, app: ASGIApp, node: Node) -> None:
        self._app, self._node = app, node

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (visit := visit_of(scope)).inner or is_probe(scope):
            await self._app(scope, receive, send)
            return
        capacity = self._node.capacity
        room = capacity.streams if is_stream(scope) else capacity.requests
        try:
            if room is capacity.streams and self._node.stopping.is_set():
                raise Unavailable("the Field is stopping")
            room.take()
        except Unavailable as refusal:
            await (await refuse(HTTPConnection(scope), refusal))(scope, receive, send)
            return
        try:
            await self._app(scope, receive, send)
        finally:
            room.release()
            capacity.bodies.release(visit.body_bytes)
