"""Capped HTTP retries, which a remote document can turn down.

Make one `Client`, and give it to `teto.httpx.Transport`, `teto.httpx.AsyncTransport` or
`teto.requests.Adapter`. All times are in seconds.
"""

from . import events
from ._attempts import Attempt, AttemptResult, Failure, Reply, Verdict
from ._client import Client
from ._deadline import Deadline
from ._errors import CallError, Error, FetchError, SetupError
from ._options import Options, Priority
from ._outcome import BreakerState, CallInfo, FailureKind, Outcome, StopReason, outcome
from ._policy import Policy, Rule
from ._status import Explanation, PoolStatus, Setting, Status, Throttle

__all__ = [
    "Attempt",
    "AttemptResult",
    "BreakerState",
    "CallError",
    "CallInfo",
    "Client",
    "Deadline",
    "Error",
    "Explanation",
    "Failure",
    "FailureKind",
    "FetchError",
    "Options",
    "Outcome",
    "Policy",
    "PoolStatus",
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
