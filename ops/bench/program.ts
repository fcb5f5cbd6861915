// How the harness talks to a peer's process, whatever its language.
//
// The process finds its Order in BENCH_ORDER, and writes each Report as a line to descriptor 3.
// It reports `loaded`, and waits for a line on standard input. Then, by its role:
//
//   produce  installs the schema and reports `ready`. Each further line is a list of jobs,
//            which it commits before it reports `enqueued`, with the time when it began.
//   work     starts a worker and reports `ready`. It reports `ran` every 10 ms with the jobs
//            handled since, or in `latency` and `recovery` as soon as a handler is entered.
//   submit   inserts the file's rows and reports `enqueued`.
//
// It exits when its standard input closes.
import { spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { Peer, Producer, Trial } from "./peer.ts";

export type Order = Trial & { role: "produce" | "work" | "submit" };

export type Report = {
  event: "loaded" | "ready" | "enqueued" | "ran";
  at: number;
  /** Item and step, in turn, of each job that ran. */
  jobs?: number[];
};

/** One or more processes with the same order, whose reports are merged. */
export type Program = {
  tell(message: unknown): void;
  next(event: Report["event"]): Promise<Report>;
  /** Waits for as many of these reports as there are processes. */
  all(event: Report["event"]): Promise<void>;
  kill(): Promise<unknown>;
};

export function launch([file, ...args]: string[], order: Order, signal: AbortSignal): Program {
  const reports = new EventEmitter();
  // One stream per kind of report, because a handler can run before the worker reports ready.
  const listen = (event: Report["event"]) => on(reports, event, { close: ["end"], signal });
  const streams = { loaded: listen("loaded"), ready: listen("ready"), enqueued: listen("enqueued"), ran: listen("ran") };
  const children = Array.from({ length: order.role === "work" ? order.processes : 1 }, () => {
    const child = spawn(file, args, {
      env: { ...process.env, BENCH_ORDER: JSON.stringify(order) },
      stdio: ["pipe", 2, 2, "pipe"],
    });
    child.stdin!.on("error", () => {}); // `next` tells of a process that has gone.
    createInterface(child.stdio[3] as Readable).on("line", (line) => {
      const report: Report = JSON.parse(line);
      reports.emit(report.event, report);
    });
    const ended = once(child, "close").catch(console.error);
    return { child, ended: ended.then(() => reports.emit("end")) };
  });
  async function next(event: Report["event"]): Promise<Report> {
    const { value, done } = await streams[event].next();
    if (done) throw new Error(`the process that was to ${order.role} exited early`);
    return value[0];
  }
  return {
    tell: (message) => children.forEach(({ child }) => child.stdin!.write(`${JSON.stringify(message)}\n`)),
    next,
    async all(event) {
      for (const _ of children) await next(event);
    },
    kill: () => Promise.all(children.map(({ child, ended }) => (child.kill("SIGKILL"), ended))),
  };
}

/** The parts of a peer that a program in another language supplies. */
export function foreign(command: string[]): Pick<Peer, "command" | "producer"> {
  return {
    command,
    async producer(trial, signal) {
      const program = launch(command, { ...trial, role: "produce" }, signal);
      program.tell("go");
      await program.next("ready").catch(async (error) => {
        await program.kill();
        throw error;
      });
      const producer: Producer = {
        async enqueue(jobs) {
          program.tell(jobs);
          producer.beganAt = (await program.next("enqueued")).at;
        },
        close: program.kill,
      };
      return producer;
    },
  };
}
