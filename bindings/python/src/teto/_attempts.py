"""What a classifier, or another HTTP stack, sees and says of one attempt."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Generic, TypeVar

from ._outcome import CallInfo, FailureKind, Named

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One attempt for the app's own stack to make."""

    number: int
    """From 0, as in `x-tentativa`."""
    headers: dict[str, str] = field(repr=False)
    """The call's headers, with Teto's own."""
    timeout: float
    """For the whole attempt."""
    connect_timeout: float


@dataclass(slots=True)
class Reply(Generic[T]):
    """A response, around whatever value the caller should get."""

    status: int
    value: T = field(repr=False)
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For `Retry-After` and `x-teto-revision`."""
    body: bytes = field(default=b"", repr=False)
    """The body, or its first 64 KiB, for `repetivel` and the classifier."""
    redirected: bool = False
    """A redirect was followed, so this answer proves nothing about the first request."""


class Failure(Exception):
    """Raise this for an attempt that got no whole response, `from` the stack's own error.

    `never_left` promises that no server took the request, which makes even a POST safe to send again.
    `partial` is what arrived before the body failed, so that its `Retry-After` is not lost.
    """

    def __init__(
        self,
        kind: FailureKind,
        *,
        never_left: bool = False,
        redirected: bool = False,
        partial: Reply[None] | None = None,
    ) -> None:
        super().__init__(kind)
        self.kind = FailureKind(kind)
        self.never_left = never_left
        self.redirected = redirected
        self.partial = partial


@dataclass(frozen=True, kw_only=True)
class AttemptResult:
    """What a classifier is shown."""

    call: CallInfo
    status: int | None
    """None if the response's headers did not arrive."""
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    """All of a whole body, the start of a streamed error, else nothing."""
    failure: FailureKind | None
    """What went wrong, if no whole response arrived."""


class Verdict(Named):
    """What a classifier makes of an attempt."""

    RETRY = "retry"
    """It failed and may work next time. The limits, and the rules for POST and PATCH, still apply."""
    STOP = "stop"
    """This result is final."""
