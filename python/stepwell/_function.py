"""Finds the function that a step names."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable
from typing import Any


class Unfit(Exception):
    """The module loads, but the step cannot call what it names."""


class Function:
    def __init__(self, name: str) -> None:
        """`name` is as in "steps:score"."""
        module_name, _, path = name.partition(":")
        # Unlike importlib, this leaves Python's own frames out of a traceback.
        __import__(module_name)
        module = found = sys.modules[module_name]
        for attribute in path.split("."):
            if not hasattr(found, attribute):
                place = getattr(module, "__file__", None) or module_name
                raise Unfit(f"{place} has no `{path}`{_suggestion(attribute, found)}")
            found = getattr(found, attribute)
        if not callable(found):
            raise Unfit(f"`{name}` is a {type(found).__name__}, and not a function")
        self.call: Callable[..., Any] = found
        self.takes_context = takes_context(self.call, name)
        layers = (self.call, type(self.call).__call__)
        self.is_async = any(inspect.iscoroutinefunction(layer) for layer in layers)
        self._loop: Any = None

    def wait_for(self, result: Awaitable[Any]) -> Any:
        """For an async function inside a plain one, as under a decorator."""
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(result)


def _suggestion(name: str, owner: object) -> str:
    import difflib

    return "".join(f"; did you mean `{n}`?" for n in difflib.get_close_matches(name, dir(owner), 1))


def takes_context(function: Callable[..., Any], name: str) -> bool:
    """A second parameter with a default, as in `model=load()`, keeps it, unless by its name."""
    second = list(inspect.signature(function).parameters)[1:2]
    counts = (2, 1) if second in (["context"], ["ctx"]) else (1, 2)
    # A decorator may supply some arguments itself, so only its own parameters must fit.
    signature = inspect.signature(function, follow_wrapped=False)
    for count in counts:
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return count == 2
    raise Unfit(f"`{name}` takes {signature}; a step takes (item) or (item, context)")
