"""Checks the types of what an app passes, and converts it for the engine, which checks the ranges."""

import inspect
import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from ._errors import SetupError

T = TypeVar("T")
U = TypeVar("U")

_LARGEST = 2**53


def mistake(field: str, problem: str) -> SetupError:
    return SetupError(field, f"`{field}` {problem}")


def number(field: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < math.inf:
        raise mistake(field, "must be a finite number")
    return max(-_LARGEST, min(value, _LARGEST))


def whole(field: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise mistake(field, "must be a whole number")
    return int(number(field, value))


def millis(field: str, seconds: float) -> int:
    return round(number(field, seconds) * 1000)


def flag(field: str, value: bool) -> bool:
    if not isinstance(value, bool):
        raise mistake(field, "must be True or False")
    return value


def text(field: str, value: str) -> str:
    if not isinstance(value, str):
        raise mistake(field, "must be a string")
    return value


def texts(field: str, values: str | Iterable[str]) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return [text(field, value) for value in values]


def instance(field: str, value: T, kind: type[object]) -> T:
    if not isinstance(value, kind):
        raise mistake(field, f"must be a {kind.__module__.partition('.')[0]}.{kind.__name__}")
    return value


def hook(field: str, function: T) -> T:
    if function is not None and (not callable(function) or inspect.iscoroutinefunction(function)):
        raise mistake(field, "must be a function, and not an async one")
    return function


def optional(convert: Callable[[str, T], U], field: str, value: T | None) -> U | None:
    return None if value is None else convert(field, value)


def seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
