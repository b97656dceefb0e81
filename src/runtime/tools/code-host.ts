import type { Command } from "../../domain/task/task.ts";
import type { ToolContext } from "./contract.ts";

/** One run of users' code, and how its outcome is recorded. */
export interface CodeRun<T> {
  abort: AbortSignal;
  work(): Promise<T>;
  /** Whether the outcome is that of work which did not get to its end. */
  isCutOff(outcome: T): boolean;
  record(outcome: T): Command;
  report(command: Command): void;
}

/** Where users' code runs. A feature supplies one to give that code more, and to log what it leaves behind. */
export interface CodeHost {
  /** What it adds to the code's context. */
  context(signal: AbortSignal): Partial<ToolContext>;
  perform<T>(run: CodeRun<T>): Promise<void>;
}

export const PLAIN_HOST: CodeHost = {
  context: () => ({}),
  perform: async ({ work, record, report }) => report(record(await work())),
};
