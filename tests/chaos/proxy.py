"""A TCP proxy on loopback, whose connections can be cut, held up, or robbed of an answer."""

import socket
import threading
from contextlib import contextmanager, suppress

_LOOPBACK = "127.0.0.1"
_CHUNK = 65256


class Proxy:
    def __init__(self, target=None, narrow=False):
        """`target` is the port for the next connection. A `narrow` proxy lets a stall reach the sender soon."""
        self.target = target
        self._narrow = narrow
        self._listener = socket.create_server((_LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self._links = set()
        self._closed = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._bait = None
        self.answers_lost = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed = True
        socket.create_connection((_LOOPBACK, self.port)).close()  # Closing a listener does not wake its accept.
        self.cut()

    def cut(self):
        for link in self._links.copy():
            link.cut()

    @contextmanager
    def holding(self):
        """Read nothing from the target meanwhile."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextmanager
    def losing_answers_to(self, request):
        """Pass on what holds these bytes, and hang up when the answer comes: the sender cannot know that it worked."""
        self._bait = request
        try:
            yield
        finally:
            self._bait = None

    def _accept(self):
        with self._listener:
            while not self._closed:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, socket.socket() as server, suppress(OSError):
            if self._closed:
                return
            if self._narrow:
                # On loopback the kernel would else take megabytes off the sender, who would never notice a stall.
                server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                server.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
            server.connect((_LOOPBACK, self.target))
            link = _Link(client, server)
            self._links.add(link)
            answering = threading.Thread(target=self._pass_answers, args=[link], daemon=True)
            answering.start()
            self._pass_requests(link)
            answering.join()
            self._links.discard(link)

    def _pass_requests(self, link):
        with suppress(OSError):
            while data := link.client.recv(_CHUNK):
                if (bait := self._bait) and bait in data:
                    link.doomed = True
                link.server.sendall(data)
        link.cut()

    def _pass_answers(self, link):
        with suppress(OSError):
            while self._flowing.wait() and (data := link.server.recv(_CHUNK)):
                if link.doomed:
                    self.answers_lost += 1
                    break
                link.client.sendall(data)
        link.cut()


class _Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.doomed = False
        for end in client, server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cut(self):
        for end in self.client, self.server:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
