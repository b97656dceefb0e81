import { expect, test } from "vitest";
import { z } from "zod";
import { refusal } from "../../support/api-client.ts";
import { MemoryCluster } from "../../support/in-memory.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";
import { claimParts, released, replayOf, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

const tool = (run, more = {}) => ({
  description: "A tool",
  effect: "idempotent",
  input: z.looseObject({}),
  run,
  ...more,
});

test("the claim delegates, records a step, waits for its approval and three days, and returns", async () => {
  const ran = [];
  const api = await launch(claimParts(ran));
  const id = await api.start({ agent: "claim", goal: null, input: { text: "A broken window." } });
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  const waiting = await api.until(id, "TIMER");
  const done = await api.until(id, "COMPLETED");

  expect(done).toMatchObject({ result: { paid: 120 }, goal: '{"text":"A broken window."}', reply: null });
  expect(Date.parse(done.updatedAt) - Date.parse(waiting.updatedAt)).toBeGreaterThan(2.99 * 86_400_000);
  expect(ran).toEqual(["policy", "pay 120"]);
  expect(await api.children(id)).toMatchObject([{ agent: "extractor", goal: "A broken window." }]);
  expect(await api.fields(id, "isWorkflow input")).toEqual({ isWorkflow: true, input: { text: "A broken window." } });
  expect(await replayOf(api, id)).toMatchObject({ requests: 5, changed: 0 });
});

test.each(["before", "after"])(
  "the claim, killed %s every append in turn, pays once and ends the same",
  async (when) => {
    let doubts = 0;
    for (let fatal = 1, wasKilled = true; wasKilled; fatal++) {
      const ran = [];
      const cluster = new MemoryCluster();
      const parts = claimParts(ran, { approval: false });
      const watcher = await launch(parts, cluster, { roles: [] });
      const id = await watcher.start({ agent: "claim", goal: null, input: { text: "A broken window." } });

      const append = cluster.store.append.bind(cluster.store);
      let [appends, doomed] = [0];
      wasKilled = false;
      cluster.store.append = async (...args) => {
        if (++appends !== fatal) return append(...args);
        if (when === "after") await Promise.allSettled([append(...args)]);
        wasKilled = true;
        (await doomed).kill();
        await launch(parts, cluster);
        return new Promise(() => {});
      };
      doomed = launch(parts, cluster);
      await doomed;
      const task = await watcher.eventually(async () => {
        const doubted = (await watcher.calls(id)).find(({ status }) => status === "IN_DOUBT");
        if (doubted && ++doubts) await watcher.resolve(doubted.id, ran.includes("pay 120") ? "SUCCEEDED" : "RETRY");
        const now = await watcher.task(id);
        expect(now.status, `append ${fatal}`).toBe("COMPLETED");
        return now;
      });

      expect(task.result).toEqual({ paid: 120 });
      expect(ran.join(), `append ${fatal}`).toMatch(/^policy,(policy,)?pay 120$/);
      expect(await watcher.children(id)).toHaveLength(1);
      if (!wasKilled) expect(fatal).toBeGreaterThan(15);
    }
    expect(doubts).toBe(1);
  },
);

test("the code sees only what the log holds, on its first run too", async () => {
  const seen = [];
  const run = async (flow, input) => {
    const found = await flow.step("look", () => ({ on: new Date(0), mail: "ana@example.com", gone: undefined }));
    seen.push(structuredClone([input, found, await flow.step("nothing", () => {})]));
    found.mail = "changed by the code";
    await flow.sleep("1h");
  };
  const workflow = { input: z.object({ mail: z.email(), copies: z.int().default(2) }) };
  const api = await launch(withWorkflow(run, { workflow, audit: { redact: { patterns: ["emails"] } } }));
  await resultOf(api, await startFlow(api, { mail: "bo@example.com" }));
  const once = [{ mail: "[email]", copies: 2 }, { on: "1970-01-01T00:00:00.000Z", mail: "[email]" }, undefined];
  expect(seen).toEqual([once, once]);
});

test("races, parallel branches, caught errors, the time and random numbers are the same on every replay", async () => {
  const runs = [];
  const after = (ms, value) => () => api.clock.sleep(ms).then(() => value);
  const api = await launch(
    withWorkflow(async (flow) => {
      const order = [];
      const winner = await Promise.race([flow.step("slow", after(900, "slow")), flow.step("fast", after(10, "fast"))]);
      const branch = async (ms) => {
        await flow.step("first", after(ms));
        order.push(await flow.step("second", after(1, ms)), flow.random());
      };
      await Promise.all([300, 100, 200].map(branch));
      const error = await flow
        .step("broken", () => Promise.reject(Object.assign(new RangeError("No."), { code: "E7" })))
        .catch((each) => each);
      runs.push({ winner, order, error: [error.name, error.message, error.code], at: flow.now() });
      for (let day = 0; day < 2; day++) await flow.sleep("1d");
    }),
  );
  await resultOf(api, await startFlow(api));
  const drawn = expect.toSatisfy((number) => number >= 0 && number < 1);
  expect(runs[0]).toMatchObject({
    winner: "fast",
    order: [100, drawn, 200, drawn, 300, drawn],
    error: ["RangeError", "No.", "E7"],
  });
  expect(new Set(runs[0].order).size).toBe(6);
  expect(runs).toEqual([runs[0], runs[0], runs[0]]);
});

test("timers that came due while no worker ran end in their own order", async () => {
  const parts = withWorkflow((flow) => Promise.race(["2h", "1h"].map((time) => flow.sleep(time).then(() => time))));
  const first = await launch(parts);
  const id = await startFlow(first);
  await released(first, id);
  first.kill();
  await first.clock.jump(86_400_000);
  expect(await resultOf(await launch(parts, first.stores), id)).toBe("1h");
});

test("a signal may come early, a question takes its answer, and each can time out", async () => {
  const api = await launch(
    withWorkflow(async (flow) => {
      const answer = await flow.ask("Which colour?");
      const late = await flow.signal("never", { timeout: "1d" }).catch((error) => error.reason);
      return [answer, late, await flow.signal("paid")];
    }),
  );
  const id = await startFlow(api);
  await api.signal(id, "paid", { cents: 5 });
  expect((await api.until(id, "INPUT")).question).toBe("Which colour?");
  await api.send(id, "Blue.");
  await expect(api.send(id, "And green.")).rejects.toMatchObject(refusal("CONFLICT", "asked no question"));
  expect(await resultOf(api, id)).toEqual(["Blue.", "timeout", { cents: 5 }]);
});

test("a wait that lost a race does not take the signal from the wait that followed it", async () => {
  const api = await launch(
    withWorkflow(async (flow) => {
      for (let round = 1; ; round++) if (await Promise.race([flow.signal("go"), flow.sleep("1d")])) return round;
    }),
  );
  const id = await startFlow(api);
  await released(api, id, 3);
  await api.signal(id, "go", true);
  expect(await resultOf(api, id)).toBe(3);
});

test("when the code ends, what only waits is withdrawn, a child is cancelled, and a call at work is waited for", async () => {
  const ran = [];
  const tools = {
    guarded: tool(() => ran.push("guarded"), { approval: true }),
    slow: tool(() => api.clock.sleep(60_000).then(() => ran.push("slow"))),
  };
  const run = (flow) =>
    Promise.race([flow.tool("guarded"), flow.tool("slow"), flow.agent("idle", {}), flow.sleep("5s")]);
  const workflows = { idle: { run: (flow) => flow.signal("never") } };
  const api = await launch(withWorkflow(run, { tools, workflows, workflow: { delegates: ["idle"] } }));
  const id = await startFlow(api);
  await resultOf(api, id);
  expect((await api.calls(id)).map(({ status }) => status)).toEqual([
    "CANCELLED",
    "SUCCEEDED",
    "CANCELLED",
    "SUCCEEDED",
  ]);
  expect(ran).toEqual(["slow"]);
  expect(await api.children(id)).toMatchObject([{ status: "CANCELLED" }]);
});

test("a denial can be caught, and an error that is not fails the task and undoes its calls", async () => {
  const ran = [];
  const tools = {
    book: tool(() => ran.push("book"), { compensate: () => ran.push("unbook") }),
    pay: tool(() => ran.push("pay"), { approval: true }),
  };
  const run = async (flow) => {
    await flow.tool("book");
    const { reason, message } = await flow.tool("pay").catch((error) => error);
    throw new Error(`${reason}: ${message}`);
  };
  const api = await launch(withWorkflow(run, { tools, workflow: { compensateOnFailure: true } }));
  const id = await startFlow(api);
  await api.deny((await api.untilCall(id, "AWAITING_APPROVAL")).id, "Too much.");
  expect((await api.until(id, "FAILED")).error).toBe("denied: An approver denied the call: Too much.");
  await api.eventually(() => expect(ran).toEqual(["book", "unbook"]));
});

test("the same irreversible call twice is the code's intent, and needs no approval", async () => {
  const tools = { pay: tool(() => "Paid.", { effect: "irreversible" }) };
  const api = await launch(withWorkflow((flow) => Promise.all([flow.tool("pay"), flow.tool("pay")]), { tools }));
  expect(await resultOf(api, await startFlow(api))).toEqual(["Paid.", "Paid."]);
});

test("a step is retried as often as it says under one key, and stops at its timeout", async () => {
  const keys = [];
  const flaky = ({ idempotencyKey }) =>
    keys.push(idempotencyKey) < 3 ? Promise.reject(new Error("Not yet.")) : "Now.";
  const run = async (flow) => [
    await flow.step("flaky", flaky, { retries: 2 }),
    await flow.step("stuck", () => new Promise(() => {}), { timeout: "1m" }).catch(({ name }) => name),
  ];
  const api = await launch(withWorkflow(run));
  expect(await resultOf(api, await startFlow(api))).toEqual(["Now.", "TimeoutError"]);
  expect(keys).toEqual([keys[0], keys[0], keys[0]]);
});

test.each([
  [
    "a step that uses flow",
    (flow) => flow.step("outer", async () => (await null) ?? flow.sleep(1)),
    "A step cannot use flow",
  ],
  ["a result that JSON would lose", (flow) => flow.step("map", () => new Map([[1, 2]])), "a Map cannot be stored"],
  ["a result that is not JSON", () => 1n, "The workflow's result is not JSON"],
  ["a tool that the workflow does not list", (flow) => flow.tool("pay"), 'There is no tool "pay"'],
  ["a delegate that it does not list", (flow) => flow.agent("agent", "Go."), "delegate"],
  ["a step's option that is misspelled", (flow) => flow.step("x", () => 1, { retry: 3 }), 'no option "retry"'],
  ["a duration that is none", (flow) => flow.sleep("soon"), '"soon" is not a duration'],
  [
    "more open waits than the limit",
    (flow) => Promise.all(Array.from({ length: 1001 }, () => flow.signal("x"))),
    "at most 1000 waits",
  ],
])("%s fails the task with the cause", async (_what, run, cause) => {
  const api = await launch(withWorkflow(run));
  expect((await api.until(await startFlow(api), "FAILED")).error).toContain(cause);
});

test("code that waits for something else pauses the task and frees its worker", async () => {
  const api = await launch(withWorkflow(() => new Promise(() => {})));
  expect((await api.until(await startFlow(api), "PAUSED")).error).toContain("Move that into a flow.step");
});

test("an input is checked at the start, by a zod schema or a JSON Schema, and a goal can stand for it", async () => {
  const run = (_flow, input) => input;
  const workflows = {
    json: { input: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] }, run },
    fresh: { input: z.object({ id: z.string().default(() => crypto.randomUUID()) }), run },
  };
  const api = await launch(withWorkflow(run, { workflows }));
  const start = (more) => api.start({ agent: "json", goal: null, ...more });
  await expect(start({ input: { n: "one" } })).rejects.toMatchObject(refusal("BAD_USER_INPUT", "n: must be integer"));
  await expect(start({ goal: "Count." })).rejects.toMatchObject(refusal("BAD_USER_INPUT", "required property 'n'"));
  await expect(start({ input: { n: 1 }, conversation: true })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "conversation"),
  );
  expect(await resultOf(api, await start({ goal: '{"n":3}' }))).toEqual({ n: 3 });
  expect(await resultOf(api, await start({ agent: "flow", goal: "Any text." }))).toBe("Any text.");

  const keyed = { agent: "fresh", input: {}, idempotencyKey: "once" };
  expect(await start(keyed)).toBe(await start(keyed));
  await expect(start({ ...keyed, input: { id: "other" } })).rejects.toMatchObject(refusal("CONFLICT"));
});

test("an agent is shown an input as its goal, or as data beside its goal", async () => {
  const model = scripted("Done.");
  const api = await launch({ models: { default: model }, agents: { agent: { instructions: "Work." } } });
  await api.until(await api.start({ goal: null, input: { order: 7 } }), "COMPLETED");
  await api.until(await api.start({ goal: "Check it.", input: { order: 8 } }), "COMPLETED");
  expect(model.requests.map(({ messages }) => messages[1].content)).toEqual([
    expect.stringMatching(/^{"order":7}/),
    expect.stringMatching(/^Check it\..*"order":8/s),
  ]);
  await expect(api.start({ goal: null })).rejects.toMatchObject(refusal("BAD_USER_INPUT", "The goal is empty"));
});

test("an agent delegates to a workflow with its input, and does not pay for its steps out of its own", async () => {
  const model = scripted(
    asks(["delegate", { agent: "flow", input: { n: "x" } }]),
    asks(["delegate", { agent: "flow", input: { n: 80 } }]),
    "Done.",
  );
  const run = async (flow, { n }) => {
    for (let step = 0; step < n; step++) await flow.step("work", () => step);
    return { did: n };
  };
  const agents = { agent: { instructions: "Work.", delegates: ["flow"] } };
  const api = await launch(
    withWorkflow(run, { models: { default: model }, agents, workflow: { input: z.object({ n: z.int() }) } }),
  );
  expect((await api.until(await api.start(), "COMPLETED")).usage.steps).toBe(3);
  expect(toolResults(model.requests[2])).toEqual([
    expect.stringContaining("n: Invalid input"),
    expect.stringContaining('{"did":80}'),
  ]);
  expect(model.requests[0].tools[0].function.parameters.properties.input.properties).toHaveProperty("n");
});

test("a limit of steps holds the next step until it is raised, also among parallel ones", async () => {
  let ran = 0;
  const run = (flow) => Promise.all(Array.from({ length: 5 }, () => flow.step("work", () => ++ran)));
  const api = await launch(withWorkflow(run, { workflow: { budget: { steps: 3 } } }));
  const id = await startFlow(api);
  expect((await api.until(id, "BUDGET")).stateBar).toContain("Waiting for budget: steps");
  expect(ran).toBe(3);
  await api.raise(id, { steps: 5 });
  expect(await resultOf(api, id)).toEqual([1, 2, 3, 4, 5]);
});

test("hundreds of parallel calls all run, a batch at a time", async () => {
  const tools = { echo: tool(({ n }) => n) };
  const numbers = Array.from({ length: 300 }, (_, n) => n);
  const api = await launch(
    withWorkflow((flow) => Promise.all(numbers.map((n) => flow.tool("echo", { n }))), { tools }),
  );
  expect(await resultOf(api, await startFlow(api))).toEqual(numbers);
});

test("a loop that starts afresh carries its value and its signals, and replays only its last round", async () => {
  const began = [];
  const run = async (flow, { total }) => {
    began.push(total);
    const more = await Promise.race([flow.signal("add"), flow.sleep("30d")]);
    return more === 0 ? total : flow.continueAsNew({ total: total + (await flow.step("add", () => more)) });
  };
  const api = await launch(withWorkflow(run));
  const id = await startFlow(api, { total: 0 });
  for (const more of [1, 2, 3]) await api.signal(id, "add", more);
  await api.waitFor(id, async () =>
    expect(await api.fields(id, "status input")).toEqual({ status: "WAITING", input: { total: 6 } }),
  );
  await api.signal(id, "add", 0);
  expect(await resultOf(api, id)).toBe(6);
  expect(began).toEqual([0, 1, 3, 6, 6]);
  expect((await api.app.core.reader.require(id)).calls.length).toBeLessThan(5);
});

test("a pause lets a running step finish and starts no other, and so does a shutdown", async () => {
  const ran = [];
  const slow = (name) => () => ran.push(name) && api.clock.sleep(5000);
  const parts = withWorkflow(
    async (flow) => {
      for (const name of ["a", "b", "c"]) await flow.step(name, slow(name));
    },
    { worker: { drainTimeout: "20s" } },
  );
  const api = await launch(parts);
  const id = await startFlow(api);
  await api.eventually(() => expect(ran).toEqual(["a"]));
  await api.pause(id);
  await released(api, id);
  expect(ran).toEqual(["a"]);
  await api.resume(id);
  await api.eventually(() => expect(ran).toEqual(["a", "b"]));
  await api.stop();
  await resultOf(await launch(parts, api.stores), id);
  expect(ran).toEqual(["a", "b", "c"]);
});

test("reading, cancelling and undoing a workflow never run its code", async () => {
  let entered = 0;
  const run = async (flow) => {
    entered++;
    await flow.tool("book");
    await flow.signal("never").finally(() => entered++);
  };
  const api = await launch(withWorkflow(run, { tools: { book: tool(() => "Booked.", { compensate() {} }) } }));
  const id = await startFlow(api);
  await released(api, id);
  await api.fields(id, "stateBar input steps { totalCount } story { nodes { sentence name text } }", 5);
  await api.compensate(id);
  await api.waitFor(id, async () => expect((await api.task(id)).stateBar).toContain("Compensation: finished"));
  expect(entered).toBe(1);
});

test("a name is taken once, and a workflow's settings are checked under its own path", async () => {
  const run = () => {};
  await expect(launch(withWorkflow(run, { agents: { flow: { instructions: "Work." } } }))).rejects.toThrow(
    "workflows.flow: an agent has this name too",
  );
  await expect(launch(withWorkflow(run, { workflow: { tools: ["pya"] } }))).rejects.toThrow("workflows.flow.tools");
  await expect(launch(withWorkflow(run, { workflow: { input: z.date() } }))).rejects.toThrow("workflows.flow: input");
});
