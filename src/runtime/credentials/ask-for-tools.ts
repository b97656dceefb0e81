import type { AccountTools, Listed } from "../../domain/agent/account-tools.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { truncate } from "../../domain/core/text.ts";
import { type Scrub, scrubJson } from "../../domain/redaction/redaction.ts";
import { strictScrubber } from "../../domain/redaction/secrets.ts";
import type { Task } from "../../domain/task/task.ts";
import { isNamedBy } from "../../domain/task/tool-rules.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Limits } from "../core/limits.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import { MESSAGE_MAX_BYTES } from "../tools/executor.ts";
import { MissingCredentialError, type TaskCredentials } from "./access.ts";

export interface AskDeps {
  log: Log;
  limits: Limits;
  credentials: TaskCredentials;
  deployment: () => Deployment;
}

/** What a task's uses of credentials for a listing are logged under. */
export const listerOf = (server: string): string => `MCP server ${server}`;

/** Asks a server for the tools of a task's account. Neither the answer nor an error has a credential's value. */
export async function askForTools(
  { log, limits, credentials, deployment }: AskDeps,
  task: Task,
  { server, names }: AccountTools,
  { timeoutMs, abort }: { timeoutMs: number; abort: AbortSignal },
): Promise<Listed> {
  const asked = deployment().servers.get(server);
  if (!asked) throw new Error("It is no longer in the config.");
  const secrets: string[] = [];
  let scrub: Scrub = (text) => text;
  const hide = (secret: string) => {
    secrets.push(secret);
    scrub = strictScrubber(secrets);
  };
  const found = await withDeadline(log.clock, timeoutMs, abort, (signal) =>
    asked.list(credentials.access(task, listerOf(server), signal, hide)),
  ).catch((error) => {
    if (error instanceof MissingCredentialError) throw error;
    throw new Error(truncate(scrub(messageOf(error)), MESSAGE_MAX_BYTES));
  });
  const named = found.tools.filter(({ name }) => isNamedBy(names, name));
  const revealing = named.filter(({ name, origin }) => [name, origin?.name ?? ""].some((text) => scrub(text) !== text));
  const listed: Listed = {
    ...found,
    tools: named.filter((tool) => !revealing.includes(tool)),
    leftOut: [...found.leftOut, ...revealing.map(() => "A tool (its name has the value of a credential)")],
  };
  const bytes = Buffer.byteLength(JSON.stringify(listed));
  if (bytes > limits.toolResultBytes)
    throw new Error(`Their list has ${bytes} bytes, and limits.toolResultBytes is ${limits.toolResultBytes}.`);
  const scrubbed = <T extends object>(value: T) => scrubJson(value as never, scrub) as T;
  return {
    ...listed,
    leftOut: listed.leftOut.map((line) => scrub(line)),
    tools: listed.tools.map(({ description, parameters, origin, ...rest }) => ({
      ...rest,
      description: scrub(description),
      parameters: scrubbed(parameters),
      ...(origin && { origin: { ...origin, ...(origin.input && { input: scrubbed(origin.input) }) } }),
    })),
  };
}
