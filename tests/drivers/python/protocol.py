"""Reads operations and writes answers."""

import json
import sys
import threading
from collections.abc import Iterator
from typing import Any

import teto

Line = dict[str, Any]

_printing = threading.Lock()


def lines() -> Iterator[Line]:
    return map(json.loads, sys.stdin.buffer)


def answer(line: Line, **fields: object) -> None:
    with _printing:
        print(json.dumps({"id": line["id"], **fields}), flush=True)


def answer_call(line: Line, result: object, body: bytes | None = None) -> None:
    """`result` is a response, or whatever the call raised."""
    outcome = teto.outcome(result)
    if outcome is None:
        answer(line, error=repr(result))
        return
    answer(
        line,
        stop=outcome.stop,
        attempts=outcome.attempts,
        status=outcome.status,
        body=None if body is None else body.decode(errors="replace"),
        retry_after_ms=None if outcome.retry_after is None else round(outcome.retry_after * 1000),
    )


def open_client(line: Line) -> teto.Client:
    refresh = line.get("refresh") or {}
    return teto.Client(
        line["app"],
        line["version"],
        policy=teto.Policy.from_json(json.dumps(line.get("policy") or {})),
        partner=line.get("partner"),
        origins=line.get("origins"),
        config_url=line.get("config_url"),
        public_keys=line.get("public_keys") or (),
        refresh_interval=_seconds(refresh.get("interval_ms")),
        stale_after=_seconds(refresh.get("stale_after_ms")),
        state_dir=line.get("state_dir"),
    )


def options(line: Line) -> teto.Options:
    return teto.Options(
        max_attempts=line.get("max_attempts"),
        deadline=_seconds(line.get("deadline_ms")),
        idempotent=bool(line.get("idempotent")),
        priority=line.get("priority"),
        operation=line.get("operation"),
    )


def body(line: Line) -> bytes | None:
    return None if line.get("body") is None else str(line["body"]).encode()


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
