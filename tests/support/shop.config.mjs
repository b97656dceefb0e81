// The config of the tests that run real processes. Every effect is noted in effects.log. A task kills its process
// at the point that its context names as `dieAt`, or in the model call that its goal names as "die at <point>".
// A process with SHOP_HOLDS keeps a task in the tool that its context names as `holdIn`, until the file `released` exists.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "perdure";

// In the process of a test, the folder and the environment are the shop's only while this file loads.
const [folder, env] = [process.cwd(), process.env];
const file = (name) => join(folder, name);
const note = (task, what) => appendFileSync(file("effects.log"), `${task} ${what}\n`);

function reach(point, { dieAt, dieAlways }, task) {
  if (dieAt !== point || (!dieAlways && existsSync(file(`died-${task}`)))) return;
  writeFileSync(file(`died-${task}`), "");
  process.kill(process.pid, "SIGKILL");
}

const tool = (name, effect, more = {}) => ({
  description: name,
  input: z.object({ order: z.string() }),
  effect,
  async run(_input, { taskId, context, signal }) {
    reach(`${name}, before its effect`, context ?? {}, taskId);
    note(taskId, name);
    reach(`${name}, after its effect`, context ?? {}, taskId);
    if (context?.holdIn === name && env.SHOP_HOLDS) {
      while (!existsSync(file("released"))) await sleep(20, undefined, { signal });
    }
    if (context?.slow?.[name]) await sleep(context.slow[name], undefined, { signal });
    if (env.SHOP_STALL === name) await sleep(600_000, undefined, { signal });
    return `${name} done`;
  },
  ...more,
});

const calling = (...names) => ({
  concurrency: Number(env.SHOP_MODEL_CONCURRENCY) || undefined,
  async complete({ messages }) {
    const goal = messages[1].content.split("\n")[0];
    const step = messages.filter(({ role }) => role === "assistant").length;
    reach(`model call ${step + 1}`, { dieAt: goal.replace("die at ", "") }, encodeURIComponent(goal));
    const call = { id: "", function: { name: names[step], arguments: '{"order":"1182"}' } };
    return { choices: [{ message: names[step] ? { tool_calls: [call] } : { content: `Done: ${goal}` } }] };
  },
});

export default {
  models: { default: calling("lookup", "reserve", "pay"), gated: calling("refund"), talk: calling() },
  tools: {
    lookup: tool("lookup", "read"),
    reserve: tool("reserve", "idempotent"),
    pay: tool("pay", "irreversible", {
      approval(_input, { taskId, context }) {
        reach("pay, while it is checked", context ?? {}, taskId);
        return false;
      },
      reconcile: (_input, { taskId, context }) =>
        context?.reconcile
          ? { happened: readFileSync(file("effects.log"), "utf8").includes(`${taskId} pay`) }
          : undefined,
    }),
    refund: tool("refund", "irreversible", { approval: true, auditFields: ["order"] }),
  },
  agents: {
    agent: { instructions: "Pay for the order.", tools: ["lookup", "reserve", "pay"] },
    frugal: { instructions: "Pay for the order.", tools: ["lookup", "reserve", "pay"], budget: { steps: 1 } },
    refunds: { instructions: "Refund the order.", model: "gated", tools: ["refund"] },
    chat: { instructions: "Talk.", model: "talk" },
  },
  workflows: {
    order: {
      tools: ["lookup", "reserve", "pay"],
      async run(flow) {
        const order = await flow.step("number", () => String(Math.random()));
        const call = (tool) => flow.tool(tool, { order });
        await Promise.all([call("lookup"), call("reserve")]);
        const { baseURL, fetch } = flow.openai("talk");
        const messages = ["system", "user"].map((role) => ({ role, content: order }));
        await fetch(`${baseURL}/chat/completions`, { method: "POST", body: JSON.stringify({ messages }) });
        await flow.sleep(200);
        return call("pay");
      },
    },
  },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
  projector: { partitions: Number(env.SHOP_PARTITIONS ?? 1) },
  worker: JSON.parse(env.SHOP_WORKER ?? "{}"),
};
