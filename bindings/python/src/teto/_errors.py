"""Errors end up in logs, so none of these holds a query string, a header value or a body."""

from typing import Any

from ._native import teto_ffi as ffi

# The generated code makes these in a way that a type checker cannot follow.
SetupFault: Any = vars(ffi.Fault)["Setup"]
FetchFault: Any = vars(ffi.Fault)["Fetch"]


class Error(Exception):
    """The base of Teto's own errors."""


class SetupError(Error, ValueError):
    """A mistake in the app's settings, policy or options. The message names `field`."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field = field
        self._message = message

    def __str__(self) -> str:
        return self._message


class FetchError(Error):
    """The config document could not be updated. The last good one stays."""


class CallError(Error):
    """A call ended with no response. `teto.outcome(error)` says why."""
