// The peers in other languages. Their programs are in river/ and python/.
import type { Peer } from "./peer.ts";
import { foreign } from "./program.ts";

const python = (script: string) =>
  foreign(["env", `PYTHONPATH=${process.env.BENCH_PACKAGES}`, "python3", `${import.meta.dirname}/python/${script}`]);

export const river: Peer = {
  ...foreign([process.env.BENCH_RIVER!]),
  plans: {
    chain: { items: 8_000, concurrency: 2000 },
    single: { items: 60_000, concurrency: 2000 },
    sql: { items: 25_000, concurrency: 2000, pool: 32 },
    http: { items: 35_000, concurrency: 2000, pool: 64 },
    submit: { items: 200_000, batch: 5000, concurrency: 2 },
    latency: { concurrency: 100 },
  },
  unfinishedSql: "select from river_job where state in ('available', 'running', 'retryable', 'scheduled') limit 1",
  historySql: "select count(*)::int as n from river_job where state = 'completed'",
  keyedSql: "select count(unique_key)::int as n from river_job",
};

export const pgQueuer: Peer = {
  ...python("run_pgqueuer.py"),
  plans: {
    chain: { items: 4_000, batch: 500, concurrency: 2000 },
    single: { items: 40_000, processes: 2, batch: 500, concurrency: 2000 },
    python: { items: 40_000, processes: 2, batch: 500, concurrency: 2000 },
    sql: { items: 15_000, processes: 2, batch: 500, concurrency: 2000 },
    http: { items: 12_000, processes: 2, batch: 500, concurrency: 2000 },
    submit: { items: 200_000, batch: 5000, concurrency: 2 },
    latency: { batch: 10, concurrency: 100 },
  },
  unfinishedSql: "select from pgqueuer limit 1",
  historySql: "select count(*)::int as n from pgqueuer_log where status = 'successful'",
  keyedSql: "select count(dedupe_key)::int as n from pgqueuer",
};

export const procrastinate: Peer = {
  ...python("run_procrastinate.py"),
  plans: {
    chain: { items: 400, concurrency: 16 },
    single: { items: 3_000, processes: 2, concurrency: 16 },
    python: { items: 3_000, processes: 2, concurrency: 16 },
    latency: { concurrency: 16 },
  },
  unfinishedSql: "select from procrastinate_jobs where status <> 'succeeded' limit 1",
  historySql: "select count(*)::int as n from procrastinate_events where type = 'succeeded'",
};
