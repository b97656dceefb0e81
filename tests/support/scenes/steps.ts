import { launch } from "../app.ts";
import { asks } from "../scripted-model.ts";

/** Gives a client, and a task for each of these numbers of steps. */
export async function tasksOf(...lengths) {
  let left = 0;
  const complete = ({ tools }) => ({
    choices: [{ message: tools && left-- > 0 ? asks(["look", { n: left }]) : { content: "Done." } }],
  });
  const api = await launch({
    model: { complete, contextTokens: 4000 },
    tools: { look: { effect: "read", input: { type: "object" }, run: ({ n }) => n } },
    agent: { budget: { steps: 10_000 } },
  });
  const ids = [];
  for (const length of lengths) {
    left = length - 1;
    ids.push((await api.until(await api.start({ subject: "ann", goal: "Count the geese." }), "COMPLETED")).id);
  }
  return { api, ids };
}
