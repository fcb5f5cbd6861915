"""What a Python step of Stepwell is given, and what it can raise.

A worker brings its own copy of this package. Install it for your editor and your tests.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from typing import Any, Optional, TypedDict

from ._children import Children

__all__ = ["Answer", "Children", "Context", "Fail", "Item", "Pause", "Retry", "StepError"]


class _Occasional(TypedDict, total=False):
    checkpoint: Any
    callback_url: str
    children: Children


class Item(_Occasional):
    """An item, as its step sees it."""

    id: int
    machine: str
    key: str
    state: str
    env: dict[str, Any]
    attempt: int
    priority: int
    parent_id: Optional[int]
    group_key: Optional[str]
    batch: Optional[str]
    idempotency_key: str


Answer = Optional[dict[str, Any]]
"""What a step returns. Its keys are set in the item's env, and `outcome` routes it."""


class StepError(Exception):
    """A failure that the step foresaw. It says what should come of the item."""

    def orders(self) -> dict[str, Any]:
        """What goes under `stepwell` in the answer."""
        return {"retry": self._cause()}

    def _cause(self) -> str:
        return str(self) or f"the step raised {type(self).__name__}"


class Fail(StepError):
    """Trying again cannot help, so the item fails at once."""

    def orders(self) -> dict[str, Any]:
        return {"fail": self._cause()}


class Retry(StepError):
    """This attempt failed. `after` replaces the backoff: seconds, "5m" or a timedelta."""

    def __init__(self, message: str = "", *, after: float | str | timedelta | None = None) -> None:
        super().__init__(message)
        self.after = after

    def orders(self) -> dict[str, Any]:
        return {"retry": self._cause(), "retry_after": self.after}


class Pause(StepError):
    """No item can pass until a person acts, as with a wrong password."""

    def orders(self) -> dict[str, Any]:
        return {"pause": self._cause()}


class Context:
    """A step's second parameter. Its orders take effect if the step then returns."""

    def __init__(
        self,
        cache: dict[str, Any] | None = None,
        *,
        checkpoint: Any = None,
        report: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        """What was last saved at this step, by this attempt or an earlier one. Else None."""
        self._report = report or (lambda fields: None)
        self.cache: dict[str, Any] = {} if cache is None else cache
        """Lasts as long as the process, for a connection or a model."""
        self.orders: dict[str, Any] = {}
        """What goes under `stepwell` in the answer."""

    def save_checkpoint(self, value: Any) -> None:
        """Saves how far the step has come, for its next attempt. At most 64 KB of JSON."""
        self._report({"checkpoint": value})
        self.checkpoint = value

    def report_progress(self, text: str) -> None:
        """Tells `stepwell why` and the console how far the step has come."""
        self._report({"progress": str(text)[:1000]})

    def add_child(
        self,
        machine: str,
        key: str | int,
        env: dict[str, Any] | None = None,
        *,
        wait: bool = True,
        **columns: Any,
    ) -> None:
        """Creates an item, and waits for it. `columns` are priority, group_key and run_at.

        If all of a step's children have `wait=False`, it goes on at once.
        """
        child = {"machine": machine, "key": key, "env": env, **columns}
        self.orders.setdefault("children", []).append(child)
        if not wait and len(self.orders["children"]) == 1:
            self.orders.setdefault("wait", False)
        elif wait and self.orders.get("wait") is False:
            del self.orders["wait"]

    def wait_for_children(self) -> None:
        """Goes on once all children have ended, also those of earlier steps and laps."""
        self.orders["wait"] = True

    def wait_for(self, machine: str, key: str | int) -> None:
        """Goes on once that item, which need not exist yet, has ended."""
        self.orders.setdefault("wait_for", []).append({"machine": machine, "key": key})

    def ask(self, *choices: str) -> None:
        """Waits for a person to pick the outcome."""
        self.orders["ask"] = choices

    def run_again_after(self, time: float | str | timedelta) -> None:
        """Runs this step again then, at no cost to its retries."""
        self.orders["sleep"] = time

    def set_message(self, text: str) -> None:
        """Sets the item's status_message, such as why it was rejected."""
        self.orders["message"] = text
