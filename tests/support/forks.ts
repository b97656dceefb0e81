export async function fork(api, taskId, more = {}) {
  const text = "mutation ($input: ForkTaskInput!) { forkTask(input: $input) { id } }";
  return (await api.query(text, { input: { taskId, ...more } })).forkTask.id;
}

/** Waits until the task has ended or waits for something, and gives it. */
export const settled = (api, id) =>
  api.waitFor(id, async () => {
    const task = await api.task(id);
    if (["QUEUED", "RUNNING"].includes(task.status)) throw new Error(`The task has not settled:\n${task.stateBar}`);
    return task;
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

export const revisionOf = async (api, id, type) => (await api.events(id)).find((event) => event.type === type).revision;
