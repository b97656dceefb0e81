import type { Client } from "../../../client/methods.ts";
import type { Task } from "../../../client/types.ts";
import { asObject } from "../../../domain/core/json.ts";

const WORKING_STATE = `query ($id: ID!, $at: Int) {
  task(id: $id, atRevision: $at) { state { phase plan { id title status } fields } } }`;

/** Gives a function that makes AG-UI's state of a task. The client's own keys stay in it, and reach no agent. */
export function stateReader(client: Client, own: unknown): (task: Task) => Promise<object> {
  let working: { stateBar?: Task["stateBar"]; state?: object } = {};
  return async ({ id, revision, status, waitingFor, stateBar }) => {
    // An end user gets no state bar, and so none of the working state.
    if (stateBar !== working.stateBar) {
      const { task } = await client.request<{ task: { state: object } }>(WORKING_STATE, { id, at: revision });
      working = { stateBar, state: task.state };
    }
    return { ...asObject(own), taskId: id, revision, status, waitingFor, stateBar, ...working.state };
  };
}
