import type { CallToolRequest, Server, ServerContext } from "@modelcontextprotocol/server";
import type { TaskStore } from "@modelcontextprotocol/server/ext/tasks";
import { hasEnded } from "../../../client/follow.ts";
import type { RequestError } from "../../../client/transport.ts";
import type { Task } from "../../../client/types.ts";
import type { JsonObject } from "../../../domain/core/json.ts";
import type { Caller } from "../core/routing.ts";
import { troubleOf } from "../core/turn.ts";
import { inputRequestsOf, resultOf, said, statusText, takeResponses } from "./results.ts";
import { begin, stateOf, taskOfState, waitFor } from "./run.ts";
import { taskStore } from "./task-store.ts";
import { type OfferedTool, toolsFor } from "./tools.ts";

export interface McpSdk {
  "@modelcontextprotocol/server": typeof import("@modelcontextprotocol/server");
  "@modelcontextprotocol/server/ext/tasks": typeof import("@modelcontextprotocol/server/ext/tasks");
  "@modelcontextprotocol/node": typeof import("@modelcontextprotocol/node");
}

interface ServerOptions {
  caller: Caller;
  version: string;
  /** Whether the client can put a form before its user. */
  canAsk: boolean;
  /** Aborts when the client has gone. That ends the wait, and never the task. */
  closed: AbortSignal;
  refusalOf(error: unknown): RequestError;
}

/** A client that knows MCP tasks is given one if the result takes longer than this. */
const TASK_AFTER_MS = 1000;

/** The server for one request. It keeps nothing, so any process can take the next. */
export function mcpServer(sdk: McpSdk, { caller, version, canAsk, closed, refusalOf }: ServerOptions): Server {
  const { McpServer, ProtocolError, INVALID_PARAMS, INTERNAL_ERROR, inputRequired } =
    sdk["@modelcontextprotocol/server"];
  const { TasksExtension, declaresTasksExtension } = sdk["@modelcontextprotocol/server/ext/tasks"];
  const { client } = caller;

  const refuse = (thrown: unknown): never => {
    const { code, message } = refusalOf(thrown);
    throw new ProtocolError(
      code === "UNAVAILABLE" || code === "INTERNAL_SERVER_ERROR" ? INTERNAL_ERROR : INVALID_PARAMS,
      message,
    );
  };
  const { create, get, update, cancel } = taskStore(client, canAsk);
  const store: TaskStore = {
    create,
    get: (id) => get(id).catch(refuse),
    update: (id, responses) => update(id, responses).catch(refuse),
    cancel: (id) => cancel(id).catch(refuse),
  };
  const tasks = new TasksExtension(store);

  async function run(tool: Extract<OfferedTool, { order: unknown }>, args: JsonObject, context: ServerContext) {
    const { mcpReq: request } = context;
    const order = tool.order(args);
    const state = request.requestState<string>();
    let task = state
      ? await taskOfState(caller, order.agent, state).catch(refuse)
      : await begin(caller, order, context);
    if (state && (await takeResponses(client, task, request.inputResponses ?? {}).catch(refuse)))
      return { ...said(`The user has not answered. ${statusText(task)}`), isError: true };

    // What this client cannot answer is left to someone else, and the call waits for them.
    const formsOf = (now: Task) => (canAsk ? inputRequestsOf(now) : {});
    const hasForms = (now: Task) => Object.keys(formsOf(now)).length > 0;
    const awaitsMessage = (now: Task) =>
      tool.takesAnswers && (now.waitingFor.includes("INPUT") || now.openQuestions.length > 0);
    const hasResult = (now: Task) =>
      hasEnded(now) ||
      troubleOf(now) !== undefined ||
      (now.status === "WAITING" && awaitsMessage(now) && !hasForms(now));
    const isDone = (now: Task) => hasResult(now) || (now.status === "WAITING" && hasForms(now));
    const asTask = declaresTasksExtension(context);
    task = await waitFor(
      caller,
      task,
      asTask ? { isDone, signal: AbortSignal.timeout(TASK_AFTER_MS) } : { isDone, signal: closed, request },
    );
    if (hasResult(task)) return resultOf(task);
    if (asTask) return tasks.create(context, { context: { task } });
    return hasForms(task)
      ? inputRequired({ inputRequests: formsOf(task), requestState: stateOf(task) })
      : said(statusText(task));
  }

  const { server } = new McpServer({ name: "perdure", version }, { extensions: [tasks] });
  server.registerCapabilities({ tools: {} });
  server.setRequestHandler("tools/list", async () => ({
    tools: (await toolsFor(client).catch(refuse)).map(({ listed }) => listed),
  }));
  server.setRequestHandler("tools/call", async ({ params }: CallToolRequest, context) => {
    const tool = (await toolsFor(client).catch(refuse)).find(({ listed }) => listed.name === params.name);
    if (!tool)
      throw new ProtocolError(INVALID_PARAMS, `This token has no tool ${JSON.stringify(params.name.slice(0, 80))}.`);
    const args = (params.arguments ?? {}) as JsonObject;
    try {
      return await ("read" in tool ? tool.read(args) : run(tool, args, context));
    } catch (error) {
      if (error instanceof ProtocolError) throw error;
      // A model can correct its call only if it is shown the refusal as a result.
      return { ...said(refusalOf(error).message), isError: true };
    }
  });
  return server;
}
