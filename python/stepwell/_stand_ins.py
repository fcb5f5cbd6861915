"""The steps that run in a test's own process: its stubs, and the project's Python functions."""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from . import Context, Fail, _answers, _children
from ._function import Function, takes_context

Place = tuple[str, str]
"""A machine and a step."""


class StandIns:
    def __init__(self, description: dict[str, Any]) -> None:
        self._base_dir: str = description["base_dir"]
        self._steps = {(step["machine"], step["name"]): step for step in description["steps"]}
        self._stubs: dict[Place, Callable[..., Any]] = {}
        self._allowed: set[Place] = set()
        self._caches: dict[Place, dict[str, Any]] = {}
        self._checkpoints: dict[str, Any] = {}
        self._kept: BaseException | None = None
        if self._base_dir not in sys.path:
            sys.path.insert(0, self._base_dir)

    def stub(self, machine: str, step: str, answer: Any) -> None:
        function = answer if callable(answer) else lambda item: answer
        self._stubs[self._place(machine, step)] = function

    def allow(self, machine: str, step: str) -> None:
        self._allowed.add(self._place(machine, step))

    def taken_on(self) -> list[Place]:
        return [
            place
            for place, step in self._steps.items()
            if place in self._stubs
            or step["function"]
            or (step["is_http"] and place not in self._allowed)
        ]

    def answer(self, item: dict[str, Any]) -> str:
        """A failed assertion fails the item, and is kept for the test. Any other error is the step's."""
        here = os.getcwd()
        os.chdir(self._base_dir)
        try:
            return self._call(item)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            is_the_steps = isinstance(error, (Exception, SystemExit))
            if is_the_steps and not isinstance(error, AssertionError):
                return _answers.of_error(error)
            self._kept = self._kept or error
            return _answers.of_error(Fail(_answers.described(error)))
        finally:
            os.chdir(here)

    def raise_kept(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            raise kept

    def _place(self, machine: str, step: str) -> Place:
        for place in [(machine, step), (f"{machine}.{step}", step)]:
            if place in self._steps:
                return place
        known = [name for owner, name in self._steps if owner.partition(".")[0] == machine]
        raise LookupError(f"`{machine}` has no step `{step}`; it has: {', '.join(known)}")

    def _function(self, place: Place) -> Callable[..., Any]:
        name = self._steps[place]["function"]
        if place in self._stubs:
            return self._stubs[place]
        if name is None:
            raise AssertionError(f"{place} would call a server; stub it, or use site.allow")
        try:
            return Function(name).call
        except Exception as error:
            raise AssertionError(f"cannot load `{name}`") from error

    def _call(self, item: dict[str, Any]) -> str:
        place = (item["machine"], item["state"])
        function = self._function(place)
        is_batch = self._steps[place]["is_batch"] and place not in self._stubs
        _children.attach(item)
        context = self._context(place, item["idempotency_key"])
        given = [item] if is_batch else item
        result = function(given, context) if takes_context(function, place[1]) else function(given)
        if inspect.isawaitable(result):
            result = asyncio.run(_awaited(result))
        if not is_batch:
            return _answers.of_result(result, context.orders)
        answers = json.loads(_answers.of_batch(result, context.orders, 1))
        return json.dumps(answers[0] if isinstance(answers, list) else answers)

    def _context(self, place: Place, visit: str) -> Context:
        def report(fields: dict[str, Any]) -> None:
            # As it would come back from the database.
            saved = json.loads(_answers.of_report(0, fields))
            if "checkpoint" in saved:
                self._checkpoints[visit] = saved["checkpoint"]

        cache = self._caches.setdefault(place, {})
        return Context(cache, checkpoint=self._checkpoints.get(visit), report=report)


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result
