"""A resident program that calls one function: python -m stepwell steps:score [--check]"""

from __future__ import annotations

import json
import os
import sys
from functools import partial
from typing import Any, NoReturn

from . import Context, _answers, _children
from ._function import Function, Unfit

REPORTS = 3
BLOCK_BYTES = 512
"""The worker pads each line to whole blocks. So no read takes part of a later item, and the worker
can have those back if this one turns out slow."""


class Channel:
    """The worker's pipes, out of reach of the function and of the programs that it starts."""

    def __init__(self) -> None:
        self._items = os.dup(0)
        self._answers = os.dup(1)
        self._log = os.dup(2)
        self._mark = (os.environ.pop("STEPWELL_MARK", "") + "\n").encode()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def read(self) -> bytes:
        """Empty once the worker has no more."""
        block = os.read(self._items, BLOCK_BYTES)
        if block.endswith(b"\n"):
            return block
        line = bytearray(block)
        while block and not block.endswith(b"\n"):
            block = os.read(self._items, BLOCK_BYTES - len(line) % BLOCK_BYTES)
            line += block
        return bytes(line) if block else b""

    def report(self, item_id: int | None, fields: dict[str, Any]) -> None:
        _write(REPORTS, _answers.of_report(item_id, fields))

    def answer(self, item_id: int, text: str) -> None:
        os.write(self._log, self._mark)
        _write(self._answers, f"{item_id} {text}\n")


def _write(descriptor: int, text: str) -> None:
    line = text.encode()
    while line:
        line = line[os.write(descriptor, line) :]


async def serve(function: Function, channel: Channel) -> None:
    decode = json.JSONDecoder().raw_decode
    cache: dict[str, Any] = {}
    while line := channel.read():
        given, _ = decode(line.decode())
        size = len(given) if type(given) is list else None
        item_id = (given if size is None else given[0])["id"]
        if size or "children_file" in given:
            _children.attach(given)
        try:
            orders: dict[str, Any] = {}
            if function.takes_context:
                context = Context(
                    cache,
                    checkpoint=None if size else given.get("checkpoint"),
                    report=partial(channel.report, None if size else item_id),
                )
                orders = context.orders
                result = function.call(given, context)
            else:
                result = function.call(given)
            if function.is_async:
                result = await result
            elif result is not None and hasattr(result, "__await__"):
                result = function.wait_for(result)
            if size is None:
                answer = _answers.of_result(result, orders)
            else:
                answer = _answers.of_batch(result, orders, size)
        except BaseException as error:
            answer = _answers.of_error(error)
        channel.answer(item_id, answer)


def leave(code: int, last_words: str = "") -> NoReturn:
    """At once. Python would wait for the threads that the import has started."""
    print(last_words, end="", file=sys.stderr, flush=True)
    os._exit(code)


def main(name: str, only_checks: bool) -> None:
    channel = Channel()
    try:
        function = Function(name)
    except Unfit as error:
        leave(1, f"{error}\n")
    except BaseException as error:
        leave(1, _answers.traceback_of(error))
    if only_checks:
        leave(0)
    if function.is_async:
        import asyncio

        asyncio.run(serve(function, channel))
    else:
        # It never waits, so it needs no event loop, and the function may start its own.
        for _ in serve(function, channel).__await__():
            pass


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], only_checks="--check" in sys.argv[2:])
