// What each workload's steps act on, and the proof that they did.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type pg from "pg";
import type { Peer, Workload } from "./peer.ts";

type Context = { peer: Peer; db: pg.Client; items: number; signal: AbortSignal; undo: (() => Promise<unknown>)[] };
type Fixture = { target: string; verify(): Promise<void> };

export const fixtures: Partial<Record<Workload, (context: Context) => Promise<Fixture>>> = {
  async python({ items }) {
    const target = resolve("scores");
    writeFileSync(target, Buffer.alloc(items));
    process.env.BENCH_SCORES = target;
    return {
      target,
      async verify() {
        const wrong = readFileSync(target).findIndex((score, n) => score !== ((n * n) % 7) + 1);
        assert.equal(wrong, -1, `item ${wrong} was not scored exactly once`);
      },
    };
  },

  async sql({ db, items }) {
    await db.query("create table public.results (key text primary key, n int not null)");
    return {
      target: "insert into public.results (key, n) values ($1, $2)",
      async verify() {
        const { rows } = await db.query("select count(*)::int as n from public.results where key = n::text");
        assert.equal(rows[0].n, items);
      },
    };
  },

  async http({ items, signal, undo }) {
    const sink = fork(`${import.meta.dirname}/sink.ts`);
    const exited = once(sink, "exit");
    undo.push(() => (sink.kill(), exited));
    const reply = async () => (await once(sink, "message", { signal }))[0];
    return {
      target: `http://127.0.0.1:${await reply()}/`,
      async verify() {
        sink.send("count");
        assert.deepEqual(await reply(), { all: items, distinct: items });
      },
    };
  },

  async submit({ peer, db, items }) {
    const target = resolve("rows.csv");
    writeFileSync(target, `key,n\n${Array.from({ length: items }, (_, n) => `row-${n},${n}\n`).join("")}`);
    return { target, verify: async () => assert.equal((await db.query(peer.keyedSql!)).rows[0].n, items) };
  },
};
