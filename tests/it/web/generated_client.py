"""Uses the API only through the client that was generated from its document."""

import os
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

# The package exists only once the test has generated it.
models = import_module("stepwell_client.models")
client = import_module("stepwell_client").AuthenticatedClient(
    os.environ["URL"], token=os.environ["KEY"], raise_on_unexpected_status=True
)


def call(operation: str, **arguments: object) -> Any:
    module = import_module(f"stepwell_client.api.default.{operation}")
    reply = module.sync_detailed(client=client, **arguments)
    assert reply.status_code == 200, reply.content
    return reply.parsed


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 200
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def failed_keys() -> list[str]:
    keys: list[str] = []
    cursor: dict[str, int] = {}
    while True:
        page = call("items", status=models.ItemsStatus.FAILED, limit=2, **cursor)
        keys += [item.key for item in page.items]
        if page.next_ is None:
            return keys
        cursor = {"before": page.next_}


env = models.SubmitEnvType0.from_dict({"title": "Maps"})
receipt = call("submit", body=models.Submit(machine="m", inputs=list("abcde"), env=env))
assert [item.key for item in receipt.items] == list("abcde")
wait_until(lambda: failed_keys() == list("edcba"))

open("mended", "w").close()
assert call("change", body=models.Order(action=models.Verb.RETRY, machine="m")).changed == 5
wait_until(lambda: len(call("approvals").approvals) == 5)

first = call("item", id=receipt.items[0].id)
assert (first.title, first.choices) == ("Maps", ["publish", "reject"])
answer = models.Decision(machine="m", key=first.key, outcome="reject", updated_at=first.updated_at)
call("decide", body=answer)
answers = models.Decisions(machine="m", outcome="publish", all_=True)
assert call("decide_many", body=answers).changed == 4
