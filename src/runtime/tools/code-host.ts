import type { Command } from "../../domain/task/task.ts";
import type { ToolContext } from "./contract.ts";

/** One run of users' code, and how its outcome is recorded. */
export interface CodeRun<T> {
  abort: AbortSignal;
  work(): Promise<T>;
  /** Whether the outcome shows that the work was interrupted. */
  isCutOff(outcome: T): boolean;
  record(outcome: T): Command;
  report(command: Command): void;
}

/** Where users' code runs. A feature supplies a host to extend that code's context, and to log what it changed. */
export interface CodeHost {
  /** What the host adds to the code's context. */
  context(signal: AbortSignal): Partial<ToolContext>;
  perform<T>(run: CodeRun<T>): Promise<void>;
}

export const PLAIN_HOST: CodeHost = {
  context: () => ({}),
  perform: async ({ work, record, report }) => report(record(await work())),
};
