import { vi } from "vitest";

export async function fork(api, taskId, more = {}) {
  const text = "mutation ($input: ForkTaskInput!) { forkTask(input: $input) { id } }";
  return (await api.query(text, { input: { taskId, ...more } })).forkTask.id;
}

/** Waits until the task has ended or waits for something, and gives it. */
export const settled = (api, id) =>
  vi.waitUntil(() => api.task(id).then((task) => !["QUEUED", "RUNNING"].includes(task.status) && task), {
    timeout: 30_000,
    interval: 20,
  });

export async function compared(api, a, b) {
  const fields =
    "identical firstDifferentStep promptDifferences { path } steps(first: 1000) { nodes { kind differences { path a b } } }";
  return (await api.query(`{ compareTasks(a: "${a}", b: "${b}") { ${fields} } }`)).compareTasks;
}

export async function imported(api, ...transcripts) {
  const text = 'mutation ($transcripts: [JSON!]!) { importTasks(agent: "past", transcripts: $transcripts) { id } }';
  return (await api.query(text, { transcripts })).importTasks.map(({ id }) => id);
}
