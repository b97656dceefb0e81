import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startApp } from "./app.ts";
import type { Json } from "./domain/core/json.ts";
import type { Config } from "./infra/config/define.ts";
import { resolveConfig } from "./infra/config-file/resolve.ts";
import { ADMIN_TOKEN_FILE, DataFolder } from "./infra/core/data-folder.ts";
import type { ChatRequest } from "./infra/providers/endpoint.ts";
import { completeFromScript, type Script, type ScriptedTurn } from "./infra/providers/script.ts";
import { createLogger } from "./infra/telemetry/logger.ts";
import { SYSTEM_CLOCK } from "./runtime/core/clock.ts";
import { pause } from "./runtime/core/notifier.ts";

export type { ScriptedTurn };

/** A model for the config that makes these turns in order, and then repeats the last. It keeps the requests that it got. */
export function scriptedModel(...turns: Script) {
  const requests: ChatRequest[] = [];
  const answer = completeFromScript(turns);
  const complete = (request: ChatRequest) => {
    requests.push(request);
    return answer(request);
  };
  return Object.defineProperty({ complete }, "requests", { value: requests }) as {
    complete: typeof complete;
    readonly requests: ChatRequest[];
  };
}

export interface TestedTask {
  id: string;
  status: string;
  waitingFor: string[];
  reply: string | null;
  result: Json;
  error: string | null;
  toolCalls: { id: string; tool: string; status: string; arguments: Json; result: Json }[];
}

export interface TestRuntime {
  url: string;
  token: string;
  /** Runs a GraphQL operation as an admin. */
  query<Data = Json>(text: string, variables?: object): Promise<Data>;
  /** Starts a task, and gives it once it has ended or waits for something other than its children. */
  run(
    agent: string,
    goal: string,
    more?: { subject?: string; context?: Json; conversation?: boolean },
  ): Promise<TestedTask>;
  /** Waits in the same way for a task that has already been started. */
  settled(id: string): Promise<TestedTask>;
  stop(): Promise<void>;
}

const FIELDS =
  "id status waitingFor reply result error toolCalls(first: 1000) { nodes { id tool status arguments result } }";

/** The whole runtime on an embedded Postgres in a temporary folder, which `stop` removes. It uses no store of yours. */
export async function startTestRuntime(config: Config): Promise<TestRuntime> {
  const { DATABASE_URL, DATABASE_DIRECT_URL, EVENTSTORE_URL, PERDURE_MASTER_KEY, ...environment } = process.env;
  const resolved = resolveConfig({ ...config, auth: undefined }, "The config", environment);
  const folder = new DataFolder(await mkdtemp(join(tmpdir(), "perdure-")));
  const app = await startApp({
    config: resolved,
    folder,
    host: "127.0.0.1",
    port: 0,
    environment,
    logger: createLogger("error", resolved.deployment.audit.redaction.secrets),
  });
  const token = await folder.secret(ADMIN_TOKEN_FILE, "base64url");

  async function query<Data>(text: string, variables = {}): Promise<Data> {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
    const response = await fetch(`${app.url}/graphql`, {
      method: "POST",
      headers,
      body: JSON.stringify({ query: text, variables }),
    });
    const { data, errors } = (await response.json()) as { data: Data; errors?: [{ message: string }] };
    if (errors) throw new Error(errors[0].message);
    return data;
  }

  async function settled(id: string): Promise<TestedTask> {
    while (true) {
      const { task } = await query<{
        task: Omit<TestedTask, "toolCalls"> & { toolCalls: { nodes: TestedTask["toolCalls"] } };
      }>(`query ($id: ID!) { task(id: $id) { ${FIELDS} } }`, { id });
      if (!["QUEUED", "RUNNING"].includes(task.status) && task.waitingFor.join() !== "CHILDREN")
        return { ...task, toolCalls: task.toolCalls.nodes };
      await pause(SYSTEM_CLOCK, 20);
    }
  }

  return {
    url: app.url,
    token,
    query,
    settled,
    async run(agent, goal, more) {
      const started = await query<{ startTask: { id: string } }>(
        "mutation ($input: StartTaskInput!) { startTask(input: $input) { id } }",
        { input: { agent, goal, ...more } },
      );
      return settled(started.startTask.id);
    },
    stop: () => app.stop().then(() => rm(folder.path, { recursive: true, force: true })),
  };
}
