import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile, rounded, timed } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { toolResult } from "../support/workload.js";

/** The time from a signal until a workflow of 10,000 steps has recorded its next one, in a process that has just started. */
export async function longWorkflow(env) {
  const server = await startPerdure({}, { env });
  try {
    const id = await server.start(10_000, { agent: "long" });
    const times = [];
    for (let round = 0; round < 5; round++) {
      await server.untilEnded(id);
      const { revision } = await server.query("query ($id: ID!) { task(id: $id) { revision } }", { id });
      await server.caughtUp();
      await server.restart();
      const query = `subscription { taskEvents(taskId: "${id}", afterRevision: ${revision}) { type } }`;
      const socket = server.connect();
      const resumed = async () => {
        await server.query('mutation ($id: ID!) { signalTask(taskId: $id, name: "go", payload: "more") { id } }', {
          id,
        });
        for await (const { data } of socket.iterate({ query })) if (data.taskEvents.type === "StepRecorded") break;
      };
      times.push(await timed(resumed));
    }
    return { "median ms": rounded(percentile(times, 0.5), 0), "slowest ms": rounded(percentile(times, 1), 0) };
  } finally {
    await server.stop();
  }
}

const TURNS = 200;

/** What the gateway adds to the time until a reply's first token, over the turns of one tool loop and for new runs. */
export async function gateway(env) {
  const model = createServer((request, response) =>
    request.resume().on("end", async () => {
      const send = (delta, finish_reason) =>
        response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
      send({ content: "Looking." });
      await sleep(20);
      send(
        { tool_calls: [{ index: 0, id: crypto.randomUUID(), function: { name: "work", arguments: "{}" } }] },
        "tool_calls",
      );
      response.end("data: [DONE]\n\n");
    }),
  );
  await once(model.listen(0, "127.0.0.1"), "listening");
  const baseUrl = `http://127.0.0.1:${model.address().port}/v1`;
  const server = await startPerdure({ models: { default: { model: "scripted", baseUrl } } }, { env });

  async function ask(url, messages) {
    const body = JSON.stringify({
      model: "default",
      stream: true,
      messages,
      tools: [{ type: "function", function: { name: "work" } }],
    });
    const headers = { "content-type": "application/json", authorization: `Bearer ${server.token}` };
    const began = performance.now();
    let [firstMs, text] = [undefined, ""];
    for await (const bytes of (await fetch(`${url}/chat/completions`, { method: "POST", headers, body })).body) {
      firstMs ??= performance.now() - began;
      text += Buffer.from(bytes);
    }
    return { firstMs, id: /"id":"([^"]+)"[^}]*"function"/.exec(text.slice(text.indexOf("tool_calls")))[1] };
  }

  async function added(continues) {
    const figures = [];
    for (let turn = 0, messages = []; turn < TURNS; turn++) {
      if (!continues || turn === 0) messages = [{ role: "user", content: toolResult() }];
      const direct = await ask(baseUrl, messages);
      const { firstMs, id } = await ask(`${server.url}/v1`, messages);
      figures.push(firstMs - direct.firstMs);
      const call = { id, type: "function", function: { name: "work", arguments: "{}" } };
      messages.push(
        { role: "assistant", content: "Looking.", tool_calls: [call] },
        { role: "tool", tool_call_id: id, content: toolResult() },
      );
    }
    return figures;
  }

  try {
    await added(true);
    const [loop, fresh] = [await added(true), await added(false)];
    const summary = (ms) => `p50 ${rounded(percentile(ms, 0.5), 1)} ms, p95 ${rounded(percentile(ms, 0.95), 1)} ms`;
    return {
      "a new run": summary(fresh),
      "a loop of 200 turns": summary(loop),
      "its last 20 turns": summary(loop.slice(-20)),
    };
  } finally {
    await server.stop();
    model.close();
  }
}
