import { round } from "./peer.ts";

export type Figures = Record<string, string | number | null>;

/** The figures of each peer in one round. A failed measurement has none of the headline figures. */
export type Round = Record<string, Figures>;

const HEADLINES = ["steps_per_s", "rows_per_s", "p50_ms"];
const NO_PEERS = ["stepwell", "bare-sql"];

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return round((sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2);
}

/** Each peer's median, and the median of Stepwell's ratios to the fastest peer within each round. */
export function summarize(rounds: Round[]): object | undefined {
  const figure = HEADLINES.find((name) => rounds.flatMap(Object.values).some((figures) => name in figures));
  if (!figure) return;
  const series = (name: string) => rounds.map((figures) => Number(figures[name]?.[figure]));
  const names = Object.keys(rounds[0]);
  const complete = names.filter((name) => series(name).every(Number.isFinite));
  const better = figure === "p50_ms" ? "lower" : "higher";
  const ranked = complete
    .map((name) => [name, median(series(name))] as const)
    .sort(([, a], [, b]) => (better === "lower" ? a - b : b - a));
  const fastest = ranked.find(([name]) => !NO_PEERS.includes(name))?.[0];
  const summary = { figure, better, runs: rounds.length, medians: Object.fromEntries(ranked) };
  // A peer that failed might have been the fastest.
  if (complete.length < names.length) return { ...summary, failed: names.filter((name) => !complete.includes(name)) };
  if (!fastest || !complete.includes("stepwell")) return summary;
  const theirs = series(fastest);
  const ratios = series("stepwell").map((ours, run) => ours / theirs[run]);
  return { ...summary, fastest_peer: fastest, ratio: median(ratios), ratios: ratios.map(round) };
}
