"""Turns what a function returned or raised into the line that answers for it."""

from __future__ import annotations

import json
import os
from datetime import date, time, timedelta
from typing import Any

from . import Fail, StepError

NOTHING = "{}"
REPORT_BYTES_MAX = 64 << 10
EXIT_PERMANENT = 65
"""As for any program, it says that a retry cannot help."""


def _plain(value: Any) -> Any:
    """A value that JSON has no type for, in the form that people expect."""
    from decimal import Decimal
    from uuid import UUID

    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, (Decimal, UUID)):
        return str(value)
    # NumPy's numbers and arrays.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a value of the type {type(value).__name__}")


_encode = json.JSONEncoder(allow_nan=False, default=_plain, separators=(",", ":")).encode


def of_result(result: object, orders: dict[str, Any]) -> str:
    """`orders` are those that the context was given."""
    if result is None:
        if not orders:
            return NOTHING
        result = {}
    if isinstance(result, Exception):
        return of_error(result)
    if not isinstance(result, dict):
        return _wrong_type(result, "a dict or None")
    try:
        if orders:
            result = {**result, "stepwell": {**orders, **result.get("stepwell", {})}}
        return _encode(result)
    except (TypeError, ValueError, RecursionError) as error:
        return of_error(Fail(f"what the function returned cannot be written as JSON: {error}"))


def of_report(item_id: int | None, fields: dict[str, Any]) -> str:
    """A line for descriptor 3. A batch has no id."""
    if item_id is None:
        raise Fail("a batch step has no checkpoint or progress")
    try:
        line = _encode({"id": item_id, **fields}) + "\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise Fail(f"the checkpoint cannot be written as JSON: {error}") from None
    if len(line) > REPORT_BYTES_MAX:
        raise Fail("a checkpoint has at most 64 KB; keep bulk in a file, and its name there")
    return line


def of_batch(results: object, orders: dict[str, Any], size: int) -> str:
    if orders:
        advice = 'put them under "stepwell" in the answer of the item that they are for'
        return of_error(Fail(f"the context of a batch takes no orders; {advice}"))
    if results is None:
        results = [None] * size
    if not isinstance(results, (list, tuple)):
        return _wrong_type(results, "a list with an answer for each item, or None")
    return "[" + ",".join(of_result(result, {}) for result in results) + "]"


def of_error(error: BaseException) -> str:
    if isinstance(error, SystemExit) and error.code == EXIT_PERMANENT:
        error = Fail(f"the function exited with {EXIT_PERMANENT}")
    orders = error.orders() if isinstance(error, StepError) else {"retry": described(error)}
    if error.__cause__ or not isinstance(error, StepError):
        orders["backtrace"] = traceback_of(error)
    # A file's name may hold bytes that are no text.
    for name, value in orders.items():
        if isinstance(value, str):
            orders[name] = value.encode(errors="backslashreplace").decode()
    return of_result({"stepwell": orders}, {})


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def traceback_of(error: BaseException) -> str:
    """Without this package's own frames, which would tell the user nothing."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _wrong_type(result: object, wanted: str) -> str:
    return of_error(Fail(f"the function returned a {type(result).__name__}; return {wanted}"))
