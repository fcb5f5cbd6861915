"""Procrastinate, on psycopg."""

import logging
from typing import cast

import procrastinate
from procrastinate.types import JSONDict

import harness
from harness import Job, order

# It warns of an app in the main module, which matters only to workers that import their tasks.
logging.getLogger("procrastinate").setLevel(logging.ERROR)


async def main() -> None:
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=order.url, max_size=order.pool))

    @app.task(name="step")
    async def step(**job: int) -> None:
        await handle(job)

    async def enqueue(jobs: list[Job]) -> None:
        await step.batch_defer_async(*cast(list[JSONDict], jobs))

    async with app.open_async():
        if order.role == "produce":
            await app.schema_manager.apply_schema_async()
            await harness.produce(enqueue)
        else:
            handle = harness.handler(enqueue)
            harness.report("ready")
            await app.run_worker_async(concurrency=order.concurrency)


harness.run(main)
