// The peers in other languages. Their programs are in river/ and python/.
import type { Peer } from "./peer.ts";
import { foreign } from "./program.ts";

const python = (script: string) =>
  foreign(["env", `PYTHONPATH=${process.env.BENCH_PACKAGES}`, "python3", `${import.meta.dirname}/python/${script}`]);

export const river: Peer = {
  ...foreign([process.env.BENCH_RIVER!]),
  plans: {
    chain: { items: 10_000, concurrency: 5000 },
    single: { items: 60_000, concurrency: 2000 },
    sql: { items: 25_000, concurrency: 500, pool: 32 },
    http: { items: 40_000, concurrency: 2000, pool: 200 },
    submit: { items: 200_000, batch: 5000, concurrency: 3 },
    latency: { concurrency: 100 },
  },
  unfinishedSql: "select from river_job where state in ('available', 'running', 'retryable', 'scheduled') limit 1",
  historySql: "select count(*)::int as n from river_job where state = 'completed'",
  keyedSql: "select count(unique_key)::int as n from river_job",
};

export const pgQueuer: Peer = {
  ...python("run_pgqueuer.py"),
  plans: {
    chain: { items: 6_000, batch: 500, concurrency: 2000 },
    single: { items: 60_000, processes: 2, batch: 500, concurrency: 2000 },
    python: { items: 60_000, processes: 2, batch: 500, concurrency: 2000 },
    sql: { items: 18_000, processes: 2, batch: 500, concurrency: 2000 },
    http: { items: 16_000, processes: 2, batch: 500, concurrency: 2000 },
    submit: { items: 200_000, batch: 1000, concurrency: 4 },
    latency: { batch: 10, concurrency: 100 },
  },
  unfinishedSql: "select from pgqueuer limit 1",
  historySql: "select count(*)::int as n from pgqueuer_log where status = 'successful'",
  keyedSql: "select count(dedupe_key)::int as n from pgqueuer",
};

export const procrastinate: Peer = {
  ...python("run_procrastinate.py"),
  plans: {
    chain: { items: 300, concurrency: 16 },
    single: { items: 2_400, processes: 2, concurrency: 64 },
    python: { items: 2_400, processes: 2, concurrency: 64 },
    latency: { concurrency: 16 },
  },
  unfinishedSql: "select from procrastinate_jobs where status <> 'succeeded' limit 1",
  historySql: "select count(*)::int as n from procrastinate_events where type = 'succeeded'",
};
