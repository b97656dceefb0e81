import { join } from "node:path";
import { expect, test } from "vitest";
import { FRAMEWORKS } from "../../support/agent-frameworks.mjs";
import { gate } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, completion, repliesIn, sendJson } from "../../support/scripted-model.ts";
import { replayOf } from "../../support/workflows.ts";

const AGENTS = join(import.meta.dirname, "../../support/agent-frameworks.mjs");

test("agents of the AI SDK, LangGraph.js and OpenAI's Agents SDK outlast a kill, and repeat no finished work", {
  timeout: 120_000,
}, async () => {
  const [requests, effects, held] = [[], [], new Set()];
  const allHeld = gate();
  const world = await backend(({ url, body }, response) => {
    const sent = JSON.parse(body);
    if (url.startsWith("/tools"))
      return effects.push(`${sent.order} ${url.slice(7)}`) && sendJson(response, { done: true });
    const order = /order (\w+)/.exec(JSON.stringify(sent.messages[1].content))[1];
    const turn = repliesIn(sent);
    requests.push(`${order} ${turn}`);
    // The process dies while each agent waits for its last reply.
    if (turn === 2 && !held.has(order)) {
      if (held.add(order).size === FRAMEWORKS.length) allHeld.open();
      return;
    }
    const call = (name) => ({
      ...asks(),
      tool_calls: asks([name, { order }]).tool_calls.map((each) => ({ ...each, id: `call_${turn}` })),
    });
    sendJson(response, completion([call("lookup"), call("refund"), `Refunded ${order}.`][turn]));
  });
  const tool = (name, more) => ({
    description: name,
    input: { type: "object", properties: { order: { type: "string" } } },
    http: { url: `${world.url}/tools/${name}` },
    ...more,
  });
  const config = {
    models: { default: { model: "scripted", baseUrl: `${world.url}/v1`, price: { input: 10, output: 100 } } },
    tools: { lookup: tool("lookup", { effect: "read" }), refund: tool("refund", { approval: true }) },
    auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
  };
  const folder = writeConfig(
    scratchFolder(),
    `import { workflows } from ${JSON.stringify(AGENTS)}; export default { ...${JSON.stringify(config)}, workflows };`,
  );
  const stores = await scratchStores();

  const first = await serve(folder, stores);
  const ids = await Promise.all(FRAMEWORKS.map((agent) => first.api.start({ agent, goal: `Refund order ${agent}.` })));
  for (const id of ids) await first.api.approve((await first.api.untilCall(id, "AWAITING_APPROVAL")).id);
  await allHeld.opened;
  first.child.kill("SIGKILL");
  await first.exited;

  const { api } = await serve(folder, stores);
  for (const [index, name] of FRAMEWORKS.entries()) {
    const done = await api.until(ids[index], "COMPLETED");
    const own = (lines) => lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.split(" ")[1]);
    expect([done.result, own(requests), own(effects)]).toEqual([
      `Refunded ${name}.`,
      ["0", "1", "2", "2"],
      ["lookup", "refund"],
    ]);
    expect(done.usage).toMatchObject({ steps: 3, outputTokens: 30, estimated: true });
    expect(await api.eventTypes(ids[index])).not.toContain("ModelFailed");
    expect(await replayOf(api, ids[index])).toMatchObject({ changed: 0 });
  }
});
