"""Capped HTTP retries, which a remote document can turn down.

Make one `Client`, and give it to `teto.httpx.Transport`, `teto.httpx.AsyncTransport` or
`teto.requests.Adapter`. All times are in seconds.
"""

from . import events
from ._attempts import Attempt, AttemptResult, Failure, Reply, Verdict
from ._client import Client
from ._errors import CallError, Error, FetchError, SetupError
from ._options import Options, Priority
from ._outcome import CallInfo, FailureKind, Outcome, StopReason, outcome
from ._policy import Policy, Rule
from ._status import Explanation, Setting, Status, Throttle

__all__ = [
    "Attempt",
    "AttemptResult",
    "CallError",
    "CallInfo",
    "Client",
    "Error",
    "Explanation",
    "Failure",
    "FailureKind",
    "FetchError",
    "Options",
    "Outcome",
    "Policy",
    "Priority",
    "Reply",
    "Rule",
    "Setting",
    "SetupError",
    "Status",
    "StopReason",
    "Throttle",
    "Verdict",
    "events",
    "outcome",
]
