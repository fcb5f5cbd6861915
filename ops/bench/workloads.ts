// How each workload is timed.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { now, round, type Job, type Peer, type Producer, type Trial, type Workload } from "./peer.ts";
import type { Order, Program } from "./program.ts";
import type { Figures } from "./summary.ts";

const RECOVERY_LIMIT_MS = 60_000;
const WARM_UP_ITEMS = 20;

type Run = {
  peer: Peer;
  trial: Trial;
  producer: Producer;
  db: pg.Client;
  signal: AbortSignal;
  launch(role: Order["role"]): Program;
};

const firstStep = (item: number, steps = 1): Job => ({ item, step: 0, steps });

/** Starts the clock once the processes have loaded their code, before they connect. */
async function start(run: Run, role: Order["role"]): Promise<{ program: Program; startedAt: number }> {
  const program = run.launch(role);
  await program.all("loaded");
  const startedAt = now();
  program.tell("go");
  return { program, startedAt };
}

async function startWorker(run: Run): Promise<Program> {
  const { program } = await start(run, "work");
  await program.all("ready");
  return program;
}

async function timeDrain({ peer, trial, signal }: Run): Promise<number> {
  const startedAt = now();
  await peer.drain!(trial, signal);
  return now() - startedAt;
}

/** Waits until all work is durably complete, checks the stored history, and returns when that was. */
async function settle({ peer, db, signal }: Run, steps: number): Promise<number> {
  while ((await db.query(peer.unfinishedSql)).rowCount) await sleep(5, null, { signal });
  const settledAt = now();
  if (peer.historySql) assert.equal((await db.query(peer.historySql)).rows[0].n, steps);
  return settledAt;
}

/** Waits until every step of every item has run, exactly once and in order. */
async function tally(worker: Program, items: number, steps: number): Promise<void> {
  const nextStep = new Uint8Array(items);
  for (let seen = 0; seen < steps; ) {
    const { jobs = [] } = await worker.next("ran");
    for (let i = 0; i < jobs.length; i += 2, seen++) {
      if (nextStep[jobs[i]]++ !== jobs[i + 1]) throw new Error(`item ${jobs[i]}: a step repeated or out of order`);
    }
  }
}

/** Does all the preloaded work and returns how many milliseconds it took. */
async function timeWork(run: Run, steps: number): Promise<number> {
  if (run.peer.drain) {
    const elapsed = await timeDrain(run);
    assert.equal((await run.db.query(run.peer.unfinishedSql)).rowCount, 0, "work was left undone");
    await settle(run, steps);
    return elapsed;
  }
  const { program, startedAt } = await start(run, "work");
  await tally(program, run.trial.items, steps);
  return (await settle(run, steps)) - startedAt;
}

async function throughput(run: Run, stepsEach = 1): Promise<Figures> {
  const { items } = run.trial;
  for (let from = 0; from < items; from += 1000) {
    run.signal.throwIfAborted();
    const length = Math.min(1000, items - from);
    await run.producer.enqueue(Array.from({ length }, (_, i) => firstStep(from + i, stepsEach)));
  }
  await run.db.query("analyze");
  const steps = items * stepsEach;
  const seconds = (await timeWork(run, steps)) / 1000;
  return { items, steps, seconds: round(seconds), steps_per_s: Math.round(steps / seconds) };
}

async function timeSubmit(run: Run): Promise<number> {
  if (run.peer.drain) return timeDrain(run);
  const { program, startedAt } = await start(run, "submit");
  await program.next("enqueued");
  return now() - startedAt;
}

async function submit(run: Run): Promise<Figures> {
  const { items } = run.trial;
  const seconds = (await timeSubmit(run)) / 1000;
  return { items, seconds: round(seconds), rows_per_s: Math.round(items / seconds) };
}

async function latency(run: Run): Promise<Figures> {
  const { items } = run.trial;
  const worker = await startWorker(run);
  await sleep(500);
  const samples: number[] = [];
  for (let item = 0; item < WARM_UP_ITEMS + items; item++) {
    await sleep(15 + ((item * 7) % 20)); // Uneven, so as not to fall in step with a poller.
    const before = now();
    await run.producer.enqueue([firstStep(item)]);
    const ms = (await worker.next("ran")).at - (run.producer.beganAt ?? before);
    if (item >= WARM_UP_ITEMS) samples.push(ms);
  }
  await settle(run, WARM_UP_ITEMS + items);
  samples.sort((a, b) => a - b);
  const percentile = (p: number) => round(samples[Math.ceil((items * p) / 100) - 1]);
  return { items, p50_ms: percentile(50), p99_ms: percentile(99) };
}

async function recovery(run: Run): Promise<Figures> {
  await run.producer.enqueue([firstStep(0)]);
  const victim = await startWorker(run);
  await victim.next("ran");
  const survivor = await startWorker(run);
  const killedAt = now();
  await victim.kill();
  const ran = await Promise.race([survivor.next("ran"), sleep(RECOVERY_LIMIT_MS, null, { ref: false })]);
  return {
    restart_s: ran && round((ran.at - killedAt) / 1000),
    cutoff_s: RECOVERY_LIMIT_MS / 1000,
    documented: run.peer.recovery ?? null,
  };
}

export const workloads: Record<Workload, (run: Run) => Promise<Figures>> = {
  chain: (run) => throughput(run, 5),
  single: throughput,
  python: throughput,
  sql: throughput,
  http: throughput,
  submit,
  latency,
  recovery,
};
