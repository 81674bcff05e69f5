"""Teto for httpx: `httpx.Client(transport=teto.httpx.Transport(client))`.

A call takes its options from a `with teto.Options(...)` block, or as `extensions={"teto": options}`.
"""

from ._async import AsyncTransport
from ._failures import CallError
from ._sync import Transport

__all__ = ["AsyncTransport", "CallError", "Transport"]
