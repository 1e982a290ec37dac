"""Drive an async object from blocking code, through an event loop in a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Executor, wait
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from functools import partial, wraps
from typing import Concatenate, Generic, ParamSpec, TypeVar, TypeVarTuple

from anyio import CancelScope
from anyio.from_thread import BlockingPortal, start_blocking_portal

from attune._errors import closed

P = ParamSpec("P")
R = TypeVar("R")
Args = TypeVarTuple("Args")
Original = TypeVar("Original")
Original_co = TypeVar("Original_co", covariant=True)
Wrapper = TypeVar("Wrapper")

# A wait on a lock can sleep through Ctrl-C, so it is taken in pieces.
_SIGNAL_SECONDS = 0.25


class Twin(Generic[Original_co]):
    """The blocking face of an async object."""

    def __init__(self, portal: BlockingPortal, original: Original_co) -> None:
        self._portal = portal
        self._original = original

    def _wait(self, call: Callable[[], Awaitable[R]]) -> R:
        # The scope comes first, so that the call can be cancelled wherever Ctrl-C lands.
        # Left running, it would swallow a stream's next notification.
        try:
            scope = self._portal.call(CancelScope)
        except RuntimeError as error:
            raise closed() from error
        try:
            future = self._portal.start_task_soon(_within, scope, call)
            while not future.done():
                wait([future], _SIGNAL_SECONDS)
        except BaseException:
            self._portal.call(scope.cancel)
            raise
        return future.result()


async def _within(scope: CancelScope, call: Callable[[], Awaitable[R]]) -> R:
    with scope:
        return await call()
    raise CancelledError


class Mirrored(Generic[R]):
    """An attribute that is read from the async object."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, twin: Twin[object] | None, owner: type) -> R:
        if twin is None:
            raise AttributeError(self._name)
        value: R = getattr(twin._original, self._name)
        return value


def blocking(method: Callable[Concatenate[Original, P], Awaitable[R]]) -> Callable[Concatenate[Twin[Original], P], R]:
    """The twin of a method."""
    return blocking_as(lambda _, result: result, method)


def blocking_as(
    wrap: Callable[[BlockingPortal, R], Wrapper], method: Callable[Concatenate[Original, P], Awaitable[R]]
) -> Callable[Concatenate[Twin[Original], P], Wrapper]:
    """The twin of a method whose result has a twin of its own."""

    @wraps(method)
    def call(self: Twin[Original], /, *args: P.args, **kwargs: P.kwargs) -> Wrapper:
        return wrap(self._portal, self._wait(partial(method, self._original, *args, **kwargs)))

    return call


def iterating(
    method: Callable[Concatenate[Original, P], AsyncIterator[R]],
) -> Callable[Concatenate[Twin[Original], P], Iterator[R]]:
    """The twin of a method that yields."""

    @wraps(method)
    def call(self: Twin[Original], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        items = method(self._original, *args, **kwargs)
        while True:
            try:
                yield self._wait(items.__anext__)
            except StopAsyncIteration:
                return

    return call


class _Loop(asyncio.SelectorEventLoop):
    """Python stops every thread pool when the main thread ends, though other threads and `atexit` handlers go on.

    From then on, what was meant for a pool is done here: looking a host up, and the work of a Field in the process.
    """

    def run_in_executor(self, executor: Executor | None, func: Callable[[*Args], R], *args: *Args) -> asyncio.Future[R]:
        async def in_place() -> R:
            return func(*args)

        try:
            return super().run_in_executor(executor, func, *args)
        except RuntimeError:
            return self.create_task(in_place())


def opening(
    wrap: Callable[[BlockingPortal, R], Wrapper], opener: Callable[P, AbstractAsyncContextManager[R]]
) -> Callable[P, AbstractContextManager[Wrapper]]:
    """The twin of a function for `async with`. The event loop lives as long as the block."""

    @contextmanager
    @wraps(opener)
    def call(*args: P.args, **kwargs: P.kwargs) -> Iterator[Wrapper]:
        with start_blocking_portal(backend_options={"loop_factory": _Loop}) as portal:
            context = portal.wrap_async_context_manager(opener(*args, **kwargs))
            original = context.__enter__()
            try:
                yield wrap(portal, original)
            finally:
                # The block's exception stays in this thread: a KeyboardInterrupt would tear the event loop down.
                context.__exit__(None, None, None)

    return call
