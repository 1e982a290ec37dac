"""Making tokens and ids."""

import hashlib
import secrets


def new_token() -> str:
    return f"atk_{secrets.token_urlsafe(32)}"


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(8)}"


def digest(token: str) -> str:
    """What is stored in a token's place. Tokens are random, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
