"""Recognises the request with which a session follows a redirect."""

import contextlib
from contextvars import ContextVar
from typing import NamedTuple
from urllib.parse import urljoin, urlparse

import requests

from .._redirects import Redirect


class _Expected(NamedTuple):
    hooks: object
    """A session copies the request, and the copy has the very same hooks."""
    redirected: int
    url: str
    redirect: Redirect | None


_expected: ContextVar[_Expected | None] = ContextVar("teto_hop", default=None)


def expect(request: requests.PreparedRequest, response: requests.Response, redirect: Redirect | None) -> None:
    # The session raises its own error for a `Location` that cannot be read.
    with contextlib.suppress(ValueError):
        location = response.headers["location"].encode("latin-1").decode()
        url = _plain(urljoin(request.url or "", location))
        _expected.set(_Expected(request.hooks, id(request), url, redirect))


def followed_by(request: requests.PreparedRequest) -> Redirect | None:
    expected = _expected.get()
    if expected is None or request.hooks is not expected.hooks:
        return None
    _expected.set(None)
    is_hop = id(request) != expected.redirected and _plain(request.url or "") == expected.url
    return expected.redirect if is_hop else None


def _plain(url: str) -> str:
    """Spelt as a session spells the URL that it follows, less the fragment."""
    return requests.utils.requote_uri(urlparse(url)._replace(fragment="").geturl())
