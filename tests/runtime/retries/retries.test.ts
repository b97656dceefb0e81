import { expect, test } from "vitest";
import { z } from "zod";
import { ToolError } from "../../../src/index.ts";
import { retryCommand } from "../../../src/runtime/retries/retries.ts";
import { refusal } from "../../support/api-client.ts";
import { gate } from "../../support/async.ts";
import { retry } from "../../support/bulk.ts";
import { launch, waitingCalls } from "../../support/runtime.ts";
import { asks, completion, scripted } from "../../support/scripted-model.ts";
import { forkOf, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

/** Tools that note each run. Those named in `down` fail. */
function shop(more = {}) {
  const world = { ran: [], down: new Set(["model"]) };
  const tool = (name) => ({
    input: z.looseObject({}),
    run() {
      if (world.down.has(name)) throw new ToolError(`${name} is down.`);
      return world.ran.push(name) && `${name} done`;
    },
    ...more[name],
  });
  return { world, tools: { pay: tool("pay"), ship: tool("ship") } };
}

/** A model that gives only blank replies in the place of its answer, until it is mended. */
const blankWhileDown = (world, ...calls) => scripted(...calls, () => (world.down.has("model") ? "" : "Done."));

async function failedTask(api, input = {}) {
  const id = await api.start(input);
  await api.until(id, "FAILED");
  return id;
}

test("a failed task goes on after its last call, once however often it is asked", async () => {
  const { world, tools } = shop();
  const api = await launch({ model: blankWhileDown(world, asks("pay")), tools });
  const id = await failedTask(api);
  expect(await api.fields(id, "actions retriedAs")).toEqual({ actions: ["FORK", "RETRY"], retriedAs: null });
  world.down.clear();

  const other = await launch({ model: blankWhileDown(world, asks("pay")), tools }, api.stores);
  const forks = await Promise.all([retry(api, id), retry(other, id), retry(api.as("operator"), id)]);
  expect((await api.until(forks[0], "COMPLETED")).reply).toBe("Done.");
  expect(new Set([...forks, await retry(api, id)]).size).toBe(1);
  expect(world.ran).toEqual(["pay"]);
  expect(await api.fields(id, "status actions retriedAs")).toEqual({
    status: "FAILED",
    actions: ["FORK"],
    retriedAs: forks[0],
  });
  expect((await api.eventTypes(id)).filter((type) => type.startsWith("Retry"))).toEqual([
    "RetryRequested",
    "RetryForked",
  ]);
  await expect(api.query(`mutation { rollbackTask(taskId: "${id}", toRevision: 0) { id } }`)).rejects.toMatchObject(
    refusal("CONFLICT", "has been retried"),
  );
});

test("a worker creates the fork if a crash came between it and the request", async () => {
  const { world, tools } = shop();
  const api = await launch({ model: blankWhileDown(world), tools });
  const id = await failedTask(api);
  world.down.clear();
  const { core } = api.app;
  const issue = async (task) => ({ command: await retryCommand(core, task), actor: { id: "admin" } });
  const { retry: requested } = await api.clock.run(core.dispatcher.execute(id, issue));
  await api.settled();
  expect((await api.until(requested.fork, "COMPLETED")).reply).toBe("Done.");
});

test("a retry keeps the user's last message, takes the deployed version, and can itself be retried", async () => {
  const requests = [];
  const complete = async (request) => {
    requests.push(request);
    const isCutOff = JSON.stringify(request).includes("a long one") && !request.messages[0].content.includes("brief");
    const reply = completion("Once upon a time");
    return isCutOff ? { ...reply, choices: [{ ...reply.choices[0], finish_reason: "length" }] } : reply;
  };
  const held = gate();
  const wait = { input: z.looseObject({}), effect: "read", run: () => held.opened };
  const model = {
    complete: (request) => (request.messages.length === 2 ? completion(asks("wait")) : complete(request)),
  };
  const api = await launch({ model, tools: { wait } });
  const id = await api.start();
  await api.untilCall(id, "RUNNING");
  held.open("Go on.");
  await api.pause(id);
  await api.untilCall(id, "SUCCEEDED");
  await api.send(id, "Tell a long one.");
  await api.resume(id);
  await api.until(id, "FAILED");

  const second = await retry(api, id);
  await api.until(second, "FAILED");
  await api.reload({ model, tools: { wait }, agent: { instructions: "Be brief." } });
  await api.until(await retry(api, second), "COMPLETED");
  expect(requests.map((request) => JSON.stringify(request).includes("a long one"))).toEqual([true, true, true]);
});

test("a retry has all its attempts at an answer again, and all the steps of its stage", async () => {
  const { world, tools } = shop();
  let rejections = 3;
  const verify = { checks: { fine: () => rejections-- <= 0 || "No." }, attempts: 2 };
  const agents = {
    checked: { instructions: "Go.", verify },
    staged: {
      instructions: "Go.",
      tools: ["pay"],
      stages: [{ name: "work", instructions: "Work.", steps: 1, restarts: 0 }],
    },
  };
  const answer = (request) => (request.tools && request.messages.length === 2 ? asks("pay") : "Done.");
  const api = await launch({ model: scripted(answer), tools, agents });
  for (const agent of ["checked", "staged"])
    expect((await api.until(await retry(api, await failedTask(api, { agent })), "COMPLETED")).reply).toBe("Done.");
  expect(world.ran).toEqual(["pay"]);
});

test("a task that undid its calls is retried from before them, and one that was not undone waits for a person", async () => {
  const { world, tools } = shop({ pay: { compensate: () => world.ran.push("refund") } });
  const model = blankWhileDown(world, asks("pay"), asks("ship"));
  const api = await launch({ model, tools, agent: { compensateOnFailure: true } });
  const id = await failedTask(api);
  await api.waitFor(id, async () => expect(await api.eventTypes(id)).toContain("CompensationFinished"));
  world.down.clear();

  const fork = await retry(api, id);
  expect((await api.untilCall(fork, "AWAITING_APPROVAL")).tool).toBe("ship");
  expect(world.ran).toEqual(["pay", "ship", "refund", "pay"]);
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/do not repeat them:\W+n\s+ship/);
});

test("whoever started the task still cannot approve its retry's calls", async () => {
  const { world, tools } = shop({ pay: { approval: { excludeStarter: true } } });
  const model = scripted(() => (world.down.has("model") ? "" : asks("pay")));
  const api = await launch({ model, tools });
  const id = await failedTask(api);
  world.down.clear();
  const call = await api.untilCall(await retry(api.as("operator"), id), "AWAITING_APPROVAL");
  await expect(api.approve(call.id)).rejects.toMatchObject(refusal("FORBIDDEN"));
});

test("a workflow runs again only what failed, and not a call that finished beside it", async () => {
  const shipped = gate();
  const { world, tools } = shop({ ship: { run: () => world.ran.push("ship") && shipped.opened } });
  const step = (name) => () => {
    if (world.down.has(name)) throw new Error(`${name} is down.`);
    return world.ran.push(name) && name;
  };
  const run = async (flow) => [
    await flow.step("price", step("price")),
    ...(await Promise.all([flow.tool("pay"), flow.tool("ship")])),
    await flow.step("mail", step("mail"), { retries: 0 }),
  ];
  const api = await launch(withWorkflow(run, { tools }));
  world.down = new Set(["pay", "mail"]);
  const id = await startFlow(api);
  await api.untilCall(id, "FAILED");
  shipped.open("shipped");
  await api.until(id, "FAILED");

  world.down.delete("pay");
  const second = await retry(api, id);
  expect((await api.until(second, "FAILED")).error).toContain("mail is down");
  world.down.clear();
  expect(await resultOf(api, await retry(api, second))).toEqual(["price", "pay done", "shipped", "mail"]);
  expect(world.ran).toEqual(["price", "ship", "pay", "mail"]);
});

test("a workflow whose code was wrong goes on under the mended code, and a failed child is started anew", async () => {
  const { world, tools } = shop();
  const parts = (isMended) =>
    withWorkflow(
      async (flow) => {
        await flow.tool("pay");
        if (!isMended) throw new Error("A bug.");
        return flow.agent("agent", "Help.");
      },
      { model: blankWhileDown(world), tools, workflow: { delegates: ["agent"] } },
    );
  const api = await launch(parts(false));
  const id = await startFlow(api);
  await api.until(id, "FAILED");
  await api.reload(parts(true));
  const second = await retry(api, id);
  await api.until(second, "FAILED");
  const [child] = await api.children(second);
  await expect(retry(api, child.id)).rejects.toMatchObject(refusal("CONFLICT", `its parent ${second}`));

  world.down.clear();
  expect(await resultOf(api, await retry(api, second))).toBe("Done.");
  expect(world.ran).toEqual(["pay"]);
});

test("a task that has not failed, did not really run or was rolled back is not retried", async () => {
  const { world } = shop();
  const api = await launch({ model: blankWhileDown(world) });
  const { rehearseTask } = await api.query('mutation { rehearseTask(input: { agent: "agent", goal: "Go." }) { id } }');
  await api.until(rehearseTask.id, "FAILED");
  const rolledBack = await failedTask(api);
  world.down.clear();
  await api.query(`mutation { rollbackTask(taskId: "${rolledBack}", toRevision: 0) { id } }`);
  const done = await api.start();
  await api.until(done, "COMPLETED");
  for (const [id, why] of [
    [done, "is COMPLETED"],
    [rehearseTask.id, "did not really run"],
    [rolledBack, "has been rolled back"],
  ])
    await expect(retry(api, id)).rejects.toMatchObject(refusal("CONFLICT", why));
});

const undone = (api, id) =>
  api.waitFor(id, async () => expect(await api.eventTypes(id)).toContain("CompensationFinished"));

test("a retry is upgraded as an open task is: its state is migrated, and it takes the new limits", async () => {
  const model = scripted(asks(["update_state", { usd: 2 }]), asks("update_plan"), "Done.");
  const agent = (steps, state) => ({ state, stages: [{ name: "work", instructions: "Work.", steps, restarts: 0 }] });
  const api = await launch({ model, agent: agent(1, { fields: { usd: { schema: z.number() } } }) });
  const id = await failedTask(api);
  const state = {
    version: 2,
    fields: { cents: { schema: z.number() } },
    migrations: { 2: ({ usd }) => ({ cents: usd * 100 }) },
  };
  await api.reload({ model, agent: { ...agent(5, state), budget: { steps: 20 } } });
  const fork = await retry(api, id);
  await api.until(fork, "COMPLETED");
  expect(await api.fields(fork, "budget { steps } state { fields }")).toEqual({
    budget: { steps: 20 },
    state: { fields: { cents: 200 } },
  });
});

test("a retry whose stage the deployed version lacks goes on in its own version", async () => {
  const { world, tools } = shop();
  const parts = (name) => ({
    model: blankWhileDown(world, asks("pay")),
    tools,
    agent: { stages: [{ name, instructions: "Work.", restarts: 0 }] },
  });
  const api = await launch(parts("old"));
  const id = await failedTask(api);
  world.down.clear();
  await api.reload(parts("new"));
  const fork = await retry(api, id);
  await api.until(fork, "COMPLETED");
  expect(await api.eventTypes(fork)).not.toContain("TaskUpgraded");
});

test("a retry does not count on a child that has undone some of its calls", async () => {
  const { world, tools } = shop({ pay: { compensate: () => world.ran.push("refund") } });
  const run = async (flow) => {
    await flow.agent("agent", "Sell it.");
    if (world.down.has("model")) throw new Error("A bug.");
  };
  const workflow = { compensateOnFailure: true, delegates: ["agent"] };
  const api = await launch(withWorkflow(run, { model: scripted(asks("pay"), asks("ship"), "Sold."), tools, workflow }));
  const id = await startFlow(api);
  await undone(api, id);
  world.down.clear();
  await retry(api, id);
  expect(await waitingCalls(api)).toMatchObject([{ tool: "ship", caution: expect.stringContaining("made before") }]);
  expect(world.ran).toEqual(["pay", "ship", "refund", "pay"]);
});

test("a person's denial stands in a retry, and a retry that would begin before it is refused", async () => {
  let isRisky = true;
  const { world, tools } = shop({
    pay: { compensate: () => world.ran.push("refund") },
    ship: { approval: () => isRisky },
  });
  const run = (flow) => flow.tool("pay").then(() => flow.tool("ship"));
  const denied = async (compensateOnFailure) => {
    isRisky = true;
    const api = await launch(withWorkflow(run, { tools, workflow: { compensateOnFailure } }));
    const id = await startFlow(api);
    await api.deny((await api.untilCall(id, "AWAITING_APPROVAL")).id, "Fraud.");
    await (compensateOnFailure ? undone(api, id) : api.until(id, "FAILED"));
    isRisky = false;
    return api.until(await retry(api, id), "FAILED");
  };
  expect((await denied(false)).error).toContain("Fraud.");
  await expect(denied(true)).rejects.toMatchObject(refusal("CONFLICT", "before a person denied"));
  expect(world.ran).not.toContain("ship");
});

test("a task is not retried beside a live fork, nor undone beneath its retry", async () => {
  const { world, tools } = shop({ ship: { approval: true } });
  const model = scripted(asks("pay"), () => (world.down.has("model") ? "" : asks("ship")));
  const api = await launch({ model, tools });
  const [forked, retried] = [await failedTask(api), await failedTask(api)];
  world.down.clear();
  const byHand = await forkOf(api, { taskId: forked, tools: "LIVE" });
  await expect(retry(api, forked)).rejects.toMatchObject(refusal("CONFLICT", `the live fork ${byHand}`));
  const fork = await retry(api, retried);
  await expect(api.compensate(retried)).rejects.toMatchObject(refusal("CONFLICT", `while it goes on as ${fork}`));
  await api.compensate(fork);
  await api.compensate(retried);
  await undone(api, retried);
});
