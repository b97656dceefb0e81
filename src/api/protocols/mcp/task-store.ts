import type { DetailedTask, TaskStore } from "@modelcontextprotocol/server/ext/tasks";
import type { Client } from "../../../client/methods.ts";
import { failedWith } from "../../../client/transport.ts";
import type { Task } from "../../../client/types.ts";
import { inputRequestsOf, resultOf, statusText, takeResponses } from "./results.ts";

const POLL_INTERVAL_MS = 1000;

function handleOf(task: Task) {
  const { id: taskId, createdAt, updatedAt: lastUpdatedAt } = task;
  return {
    taskId,
    createdAt,
    lastUpdatedAt,
    statusMessage: statusText(task),
    ttlMs: null,
    pollIntervalMs: POLL_INTERVAL_MS,
  };
}

function detailsOf(task: Task, canAsk: boolean): DetailedTask {
  const handle = handleOf(task);
  if (task.status === "CANCELLED") return { ...handle, status: "cancelled" };
  // MCP's "failed" is for errors of the protocol. A tool that failed has a result.
  if (task.status === "COMPLETED" || task.status === "FAILED")
    return { ...handle, status: "completed", result: resultOf(task) };
  const inputRequests = canAsk ? inputRequestsOf(task) : {};
  if (Object.keys(inputRequests).length > 0)
    return { ...handle, status: "input_required", inputRequests } as DetailedTask;
  return { ...handle, status: "working" };
}

/** An MCP task is the Perdure task of the same id, so it outlives connections and processes. `create` is given one. */
export function taskStore(client: Client, canAsk: boolean): TaskStore {
  return {
    create: async ({ context }) => ({ ...handleOf(context?.task as Task), status: "working" }),
    async get(id) {
      const task = await client.task(id);
      return task ? detailsOf(task, canAsk) : undefined;
    },
    async update(id, responses) {
      const task = await client.task(id);
      if (task) await takeResponses(client, task, responses);
      return task !== null;
    },
    // A task that has ended is left as it is.
    cancel: (id) =>
      client.cancel(id).then(
        () => true,
        (error) => failedWith(error, "CONFLICT") || (failedWith(error, "NOT_FOUND") ? false : Promise.reject(error)),
      ),
  };
}
