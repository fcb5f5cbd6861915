"""PgQueuer, on asyncpg."""

import asyncio
import csv
import itertools
import json

import aiohttp
import asyncpg
import pgqueuer

import harness
from harness import Handler, Job, order

ENTRYPOINT = "step"


async def connect() -> pgqueuer.Queries:
    return pgqueuer.Queries(pgqueuer.AsyncpgDriver(await asyncpg.connect(order.url)))


def enqueuer(queries: pgqueuer.Queries) -> harness.Enqueue:
    return lambda jobs: queries.enqueue(
        [ENTRYPOINT] * len(jobs), [json.dumps(job).encode() for job in jobs], [0] * len(jobs)
    )


async def inserter() -> Handler:
    # asyncpg's own pool resets a connection at each release, which would double the round trips.
    idle: asyncio.Queue[asyncpg.Connection[asyncpg.Record]] = asyncio.Queue()
    for connection in await asyncio.gather(*(asyncpg.connect(order.url) for _ in range(order.pool))):
        idle.put_nowait(connection)

    async def insert(job: Job) -> None:
        connection = await idle.get()
        try:
            await connection.execute(order.target, str(job["item"]), job["item"])
        finally:
            idle.put_nowait(connection)

    return insert


def poster() -> Handler:
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=order.pool), raise_for_status=True)

    async def post(job: Job) -> None:
        async with session.post(order.target, json=harness.item_of(job)) as reply:
            await reply.read()

    return post


async def work() -> None:
    act = await inserter() if order.workload == "sql" else poster() if order.workload == "http" else None
    handle = harness.handler(enqueuer(await connect()), act)
    manager = pgqueuer.QueueManager(await connect())

    @manager.entrypoint(ENTRYPOINT)
    async def step(job: pgqueuer.Job) -> None:
        await handle(json.loads(job.payload or b""))

    harness.report("ready")
    await manager.run(batch_size=order.batch, max_concurrent_tasks=order.concurrency)


async def submit() -> None:
    async def lane() -> None:
        queries = await connect()
        while batch := list(itertools.islice(rows, order.batch)):
            await queries.enqueue(
                [ENTRYPOINT] * len(batch),
                [json.dumps({"n": n}).encode() for _, n in batch],
                [0] * len(batch),
                dedupe_key=[key for key, _ in batch],
                on_conflict="skip",
            )

    with open(order.target, newline="") as file:
        rows = csv.reader(file)
        next(rows)
        await asyncio.gather(*(lane() for _ in range(order.concurrency)))
    harness.report("enqueued")


async def produce() -> None:
    queries = await connect()
    await queries.install()
    await harness.produce(enqueuer(queries))


harness.run({"produce": produce, "work": work, "submit": submit}[order.role])
