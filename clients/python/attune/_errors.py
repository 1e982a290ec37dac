"""Turn what went wrong on the wire into an exception. The tree of them is drawn in `attune_protocol.errors`."""

import httpx
from pydantic import ValidationError

from attune_protocol.errors import AttuneError, ErrorBody, TryLater, Unavailable

_GATEWAY_STATUSES = (502, 504)


class Unreachable(TryLater):
    """No answer came from the Field. A write may have been stored all the same."""

    code = "UNREACHABLE"
    http_status = 503
    suggested_action = "Check the URL, or start a Field with 'attune serve'."


def unreachable(url: object, cause: Exception) -> Unreachable:
    return Unreachable(f"cannot reach the Field at {url}: {str(cause) or type(cause).__name__}")


def closed() -> RuntimeError:
    return RuntimeError("this connection is closed: use it inside its `connect` or `embedded` block")


def refusal(response: httpx.Response) -> AttuneError:
    """The exception for an answer that is not a success."""
    try:
        error = AttuneError.from_body(ErrorBody.model_validate_json(response.content))
    except ValidationError:
        error = bare_status(response.url, response.status_code)
    retry_after = response.headers.get("Retry-After", "")
    if isinstance(error, TryLater) and retry_after.isdecimal():
        error.retry_after = int(retry_after)
    return error


def bare_status(url: object, status: int) -> AttuneError:
    """The exception for an answer that is not in the protocol's words, such as a proxy's."""
    message = f"{url} answered HTTP {status}"
    if status in _GATEWAY_STATUSES:
        return Unreachable(message)
    if status in (429, 503):
        return Unavailable(message)
    return AttuneError(f"{message}, and not as a Field does", "Check the URL.")
