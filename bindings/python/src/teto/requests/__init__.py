"""Teto for requests: `session.mount("https://", teto.requests.Adapter(client))`.

A call takes its options from a `with teto.Options(...)` block.
"""

from ._adapter import Adapter
from ._failures import CallError

__all__ = ["Adapter", "CallError"]
