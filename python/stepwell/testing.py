"""Runs your machines in your own tests, on a Postgres that lasts as long as the test.

    with Site() as site:
        site.stub("letters", "announce", {"id": 7})
        letter = site.run("letters", "box-17", {"path": "letter.txt"})
        assert letter.state == "done"
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from . import Answer
from ._sandbox import Refused, Sandbox
from ._stand_ins import StandIns

__all__ = ["Refused", "Row", "Site"]

_ROWS = """
    SELECT id, machine, key, state, status, status_message, env, (
        SELECT jsonb_agg(to_state ORDER BY id) FROM stepwell.history
        WHERE item_id = i.id AND (
            from_state IS DISTINCT FROM to_state OR event IN ('succeeded', 'resumed', 'reset'))
    ) AS states
    FROM stepwell.items i"""


@dataclass(frozen=True)
class Row:
    """An item as it stood when it was read."""

    id: int
    machine: str
    key: str
    state: str
    status: str
    status_message: str | None
    env: dict[str, Any]
    states: list[str]
    """Those that it has been in, in order."""


class Site:
    """The machines of a project, with an empty database of their own.

    Each method that changes something then works until everything rests. Retries and rates do not
    wait, and a sleep or deadline ends only by `advance`.
    """

    def __init__(self, project: str | os.PathLike[str] = ".") -> None:
        """`project` is the settings file, or its folder."""
        self._sandbox = Sandbox(Path(project))
        self._stand_ins = StandIns(self._sandbox.description)

    def __enter__(self) -> Site:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the database, and deletes it."""
        self._sandbox.close()

    def stub(self, machine: str, step: str, answer: Answer | Callable[..., Any] = None) -> None:
        """Replaces a step or a branch, by an answer or by a function such as a step has.

        For an `http` step, the answer is the server's reply.
        """
        self._stand_ins.stub(machine, step, answer)

    def allow(self, machine: str, step: str) -> None:
        """Lets an `http` step make its call. Otherwise it must be stubbed."""
        self._stand_ins.allow(machine, step)

    def run(self, machine: str, key: str, env: dict[str, Any] | None = None) -> Row:
        """Submits an item."""
        self.sql(f"SELECT stepwell.submit({_quoted(machine)}, {_quoted(key)}, {_json(env)})")
        self.work()
        return self.item(machine, key)

    def fire(
        self,
        machine: str,
        first: date | str | None = None,
        last: date | str | None = None,
        *,
        name: str | None = None,
    ) -> list[Row]:
        """Fires its schedule for now, or for days that have passed. Returns all its items."""
        days = {"from": first and str(first), "to": last and str(last)}
        self._sandbox.ask({"fire": {"machine": machine, "name": name, **days}})
        self.work()
        return self.items(machine)

    def take_in(self, machine: str, folder: str | os.PathLike[str]) -> list[Row]:
        """Takes what lies in `folder` as its first `[[watch]]` would. Returns all its items."""
        self._sandbox.ask({"take_in": {"machine": machine, "folder": os.path.abspath(folder)}})
        self.work()
        return self.items(machine)

    def decide(
        self, item: Row, outcome: str, env: dict[str, Any] | None = None, note: str | None = None
    ) -> Row:
        """Answers an approval."""
        rest = f"{_quoted(outcome)}, env => {_json(env)}, note => {_quoted(note)}"
        return self._change(item, f"SELECT stepwell.decide({_named(item)}, {rest})")

    def call_back(self, item: Row, body: Any = None) -> Row:
        """Answers a callback."""
        return self._change(item, f"SELECT stepwell.call_back({_named(item)}, {_json(body)})")

    def cancel(self, item: Row) -> Row:
        """Cancels it, and runs its machine's `on_cancel`."""
        self._set(item, "status = 'cancelled'")
        # An undo leaves the steps that were cancelled a moment to stop.
        self.advance(2)
        return self.item(item.machine, item.key)

    def retry(self, item: Row) -> Row:
        """Runs the step of a failed or cancelled item again."""
        return self._set(item, "status = 'ready'")

    def reset(self, item: Row, state: str) -> Row:
        """Starts it again from `state`. That shows whether the steps are safe to repeat."""
        return self._set(item, f"state = {_quoted(state)}")

    def advance(self, time: float | str | timedelta) -> None:
        """Lets so many seconds pass, or a time such as "14d", for each sleep and deadline."""
        seconds = time.total_seconds() if isinstance(time, timedelta) else time
        self._work(seconds if isinstance(seconds, str) else f"{round(seconds * 1000)}ms")

    def work(self) -> None:
        """Works until everything rests, as after a change of your own in `sql`."""
        self._work(None)

    def item(self, machine: str, key: str) -> Row:
        """One item, as it stands now."""
        rows = self.sql(f"{_ROWS} WHERE machine = {_quoted(machine)} AND key = {_quoted(key)}")
        if not rows:
            raise LookupError(f"{machine} has no item {key!r}")
        return Row(**rows[0])

    def items(self, machine: str) -> list[Row]:
        """A machine's items, oldest first."""
        rows = self.sql(f"{_ROWS} WHERE machine = {_quoted(machine)} ORDER BY id")
        return [Row(**row) for row in rows]

    def sql(self, statements: str) -> list[dict[str, Any]]:
        """Runs SQL in the site's database, and returns the rows."""
        rows: list[dict[str, Any]] = self._sandbox.ask({"sql": statements})
        return rows

    def _set(self, item: Row, change: str) -> Row:
        return self._change(item, f"UPDATE stepwell.items SET {change} WHERE id = {item.id}")

    def _change(self, item: Row, statement: str) -> Row:
        self.sql(statement)
        self.work()
        return self.item(item.machine, item.key)

    def _work(self, time: str | None) -> None:
        self._sandbox.ask({"take_on": self._stand_ins.taken_on()})
        self._sandbox.ask({"work": time}, self._stand_ins.answer)
        self._stand_ins.raise_kept()


def _quoted(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


def _json(value: Any) -> str:
    return _quoted(None if value is None else json.dumps(value, default=os.fspath))


def _named(item: Row) -> str:
    return f"{_quoted(item.machine)}, {_quoted(item.key)}"
