"""Read a working copy that someone is editing."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from oxkit import OxError

P = ParamSpec("P")
T = TypeVar("T")

_RETRIES = 4


def despite_edits(read: Callable[P, T]) -> Callable[P, T]:
    """git dies if a file shrinks or goes while it reads it, as files do when an editor saves."""

    @wraps(read)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_RETRIES):
            try:
                return read(*args, **kwargs)
            except OxError as error:
                if error.kind != "git":
                    raise
        return read(*args, **kwargs)

    return retrying
