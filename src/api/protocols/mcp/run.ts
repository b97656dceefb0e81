import type { ServerContext } from "@modelcontextprotocol/server";
import type { Task } from "../../../client/types.ts";
import { badInput, notFound } from "../../../domain/core/errors.ts";
import type { Caller } from "../core/routing.ts";
import { statusText } from "./results.ts";
import type { Order } from "./tools.ts";

/** Clients give up on a request that shows no progress, by default after a minute. */
const HEARTBEAT_MS = 10_000;

async function requireTask({ client }: Caller, agent: string, id: string): Promise<Task> {
  const task = await client.task(id);
  if (task?.agent !== agent) throw notFound(`task of ${agent} with the id`, id);
  return task;
}

/** What a client hands back with its answers. It needs no signature, since it gives no right that the token lacks. */
export const stateOf = ({ id, revision }: Task): string => `${revision}@${id}`;

export const taskOfState = (caller: Caller, agent: string, state: string): Promise<Task> =>
  requireTask(caller, agent, state.replace(/^\d+@/, ""));

export async function begin(caller: Caller, { taskId, ...order }: Order, { mcpReq }: ServerContext): Promise<Task> {
  const { client, subject } = caller;
  const idempotencyKey = mcpReq._meta?.["perdure/idempotencyKey"];
  if (idempotencyKey !== undefined && typeof idempotencyKey !== "string")
    throw badInput("An idempotency key is a string.");
  if (!taskId) return client.start({ ...order, subject, idempotencyKey });
  const task = await requireTask(caller, order.agent, taskId);
  if (!order.goal) return task;
  // The question that was shown may be a child's.
  const [question] = task.openQuestions;
  await client.send(question?.taskId ?? task, order.goal, { idempotencyKey });
  return requireTask(caller, order.agent, taskId);
}

/** Follows the task until `isDone` or the signal, tells the client of its progress, and gives the task as it is then. */
export async function waitFor(
  { client }: Caller,
  begun: Task,
  { isDone, signal, request }: { isDone(task: Task): boolean; signal: AbortSignal; request?: ServerContext["mcpReq"] },
): Promise<Task> {
  const progressToken = request?._meta?.progressToken;
  let [task, progress] = [begun, 0];
  const report = () => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message: statusText(task) };
    request?.notify({ method: "notifications/progress", params }).catch(() => {});
  };
  const heartbeat = setInterval(report, HEARTBEAT_MS);
  try {
    report();
    for await (const update of client.follow(task, { afterRevision: task.revision, signal })) {
      if (update.type !== "task") continue;
      task = update.task;
      if (isDone(task)) break;
      report();
    }
    return task;
  } finally {
    clearInterval(heartbeat);
  }
}
