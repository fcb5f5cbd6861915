"""What the Python peers share: their side of the protocol in ../program.ts."""

import asyncio
import gc
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine
from types import SimpleNamespace
from typing import Any

import uvloop

Job = dict[str, int]
Handler = Callable[[Job], Awaitable[None]]
Enqueue = Callable[[list[Job]], Awaitable[object]]

order = SimpleNamespace(**json.loads(os.environ["BENCH_ORDER"]))


def now() -> float:
    return time.monotonic() * 1000


def report(event: str, at: float | None = None, jobs: list[int] | None = None) -> None:
    os.write(3, json.dumps({"event": event, "at": at or now(), "jobs": jobs}).encode() + b"\n")


def item_of(job: Job) -> dict[str, Any]:
    return {"key": str(job["item"]), "env": {"n": job["item"]}}


async def produce(enqueue: Enqueue) -> None:
    report("ready")
    while line := sys.stdin.readline():
        jobs = json.loads(line)
        began = now()
        await enqueue(jobs)
        report("enqueued", began)


def coalescer(enqueue: Enqueue) -> Callable[[Job], Awaitable[None]]:
    """Merges the enqueues of one turn of the event loop into one insert, which every caller awaits."""
    waiting: list[Job] = []
    committed: Awaitable[None]

    async def flush() -> None:
        jobs = waiting.copy()
        waiting.clear()
        await enqueue(jobs)

    def add(job: Job) -> Awaitable[None]:
        nonlocal committed
        if not waiting:
            committed = asyncio.create_task(flush())
        waiting.append(job)
        return committed

    return add


def handler(enqueue: Enqueue, act: Handler | None = None) -> Handler:
    """The body of every job. `act` is the insert of `sql`, or the request of `http`."""
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, os._exit, 0)
    add = coalescer(enqueue)
    ran: list[int] = []

    def flush() -> None:
        report("ran", jobs=ran)
        ran.clear()

    async def announce(_: Job) -> None:
        report("ran")

    async def handle(job: Job) -> None:
        if score:
            score(item_of(job))
        elif act:
            await act(job)
        if not ran:
            loop.call_later(0.01, flush)
        ran.extend((job["item"], job["step"]))
        # The successor commits before its job completes: a crash can repeat a step, not lose one.
        if job["step"] + 1 < job["steps"]:
            await add({**job, "step": job["step"] + 1})

    score: Callable[[dict[str, Any]], None] | None = None
    if order.workload == "python":
        import steps

        score = steps.score
    return announce if order.workload == "latency" else handle


def run(main: Callable[[], Coroutine[None, None, None]]) -> None:
    # Thousands of live tasks make the collector's default pace costly.
    gc.freeze()
    gc.set_threshold(100_000)
    report("loaded")
    if sys.stdin.readline():
        uvloop.run(main())
