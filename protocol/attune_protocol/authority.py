"""The protocol's authority levels. Each one adds to those below it."""

from enum import IntEnum
from typing import Annotated

from pydantic import Field


class Authority(IntEnum):
    AUDIT = 0
    OBSERVER = 2
    STANDARD = 4
    SENIOR = 6
    SESSION_CREATOR = 8
    HUMAN = 10


AuthorityLevel = Annotated[int, Field(ge=0, le=10, strict=True)]
