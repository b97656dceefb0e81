import { expect, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/runtime.ts";
import { forkOf, released, replayOf, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

const tool = (run, more = {}) => ({ effect: "idempotent", input: z.looseObject({}), run, ...more });
const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));

test("calls that wait their turn are not made once the code has thrown", async () => {
  let paid = 0;
  const tools = { pay: tool(() => api.clock.sleep(1000).then(() => ++paid)) };
  const run = (flow) =>
    Promise.all([
      flow.step("check", () => Promise.reject(new Error("No."))),
      ...many(200, (n) => flow.tool("pay", { n })),
    ]);
  const api = await launch(withWorkflow(run, { tools }));
  const id = await startFlow(api);
  await api.until(id, "FAILED");
  expect(paid).toBe(128);

  await api.reload(withWorkflow((flow) => run(flow).catch(() => "Fine."), { tools }));
  expect((await replayOf(api, id)).changes[0].differences[0].a).toBe('The log has the error "No.".');
});

test("calls that wait for approval leave room for others", async () => {
  const tools = { guarded: tool(() => "Done.", { approval: true }), quick: tool(() => "Quick.") };
  const run = (flow) => many(130, (n) => flow.tool("guarded", { n })) && flow.tool("quick");
  const api = await launch(withWorkflow(run, { tools }));
  expect(await resultOf(api, await startFlow(api))).toBe("Quick.");
});

test("a wait for any of several signals takes them in order, and loses none across rounds", async () => {
  const run = async (flow, seen) => {
    const { name, payload } = await flow.signal(["add", "remove", "stop"]);
    await flow.step("work", () => {});
    return name === "stop" ? seen : flow.continueAsNew([...seen, `${name} ${payload}`]);
  };
  const api = await launch(withWorkflow(run));
  const taskId = await startFlow(api, []);
  expect((await api.until(taskId, "SIGNAL")).stateBar).toContain('the signal "add" or "remove" or "stop"');
  await api.pause(taskId);
  for (const [n, name] of ["add", "remove", "add", "stop"].entries()) await api.signal(taskId, name, n);
  await api.resume(taskId);
  expect(await resultOf(api, taskId)).toEqual(["add 0", "remove 1", "add 2"]);
  expect(await resultOf(api, await forkOf(api, { taskId }))).toEqual(["add 0", "remove 1", "add 2"]);
});

test("a question that lost a race does not hide the next one", async () => {
  const api = await launch(
    withWorkflow((flow) => Promise.race([flow.ask("First?"), flow.sleep("1h")]).then(() => flow.ask("Second?"))),
  );
  const id = await startFlow(api);
  await released(api, id, 2);
  expect((await api.task(id)).question).toBe("Second?");
  await api.send(id, "Yes.");
  expect(await resultOf(api, id)).toBe("Yes.");
});

test("a carried value is not parsed again, and a recorded fork sees its parent's time in every round", async () => {
  const run = async (flow, { cents, round }) => {
    await flow.tool("note", { at: flow.now() });
    await flow.sleep("1h");
    return round < 2 ? flow.continueAsNew({ cents, round: round + 1 }) : cents;
  };
  const input = z.object({ cents: z.number().transform((dollars) => dollars * 100), round: z.int().default(0) });
  const api = await launch(withWorkflow(run, { tools: { note: tool(() => "Noted.") }, workflow: { input } }));
  const taskId = await startFlow(api, { cents: 1 });
  expect(await resultOf(api, taskId)).toBe(100);
  expect(await resultOf(api, await forkOf(api, { taskId }))).toBe(100);
});

test("a loop that only starts afresh pauses, and one that has spent its seconds waits", async () => {
  const spin = { run: (flow, input) => flow.continueAsNew(input) };
  const slow = async (flow, input) =>
    flow.continueAsNew((await flow.step("work", () => api.clock.sleep(2000))) ?? input);
  const api = await launch(withWorkflow(slow, { workflow: { budget: { seconds: 1 } }, workflows: { spin } }));
  const spent = await startFlow(api);
  await api.until(spent, "BUDGET");
  expect(await api.eventTypes(spent)).not.toContain("WorkflowContinued");
  expect((await api.until(await startFlow(api, {}, { agent: "spin" }), "PAUSED")).error).toContain(
    "1000 times in a row",
  );
});

test("a step is not tried again while its task is paused", async () => {
  let attempts = 0;
  const flaky = () => (++attempts < 5 ? Promise.reject(new Error("Not yet.")) : "Now.");
  const api = await launch(withWorkflow((flow) => flow.step("flaky", flaky, { retries: 20 })));
  const id = await startFlow(api);
  await api.eventually(() => expect(attempts).toBeGreaterThan(0));
  await api.pause(id);
  const before = attempts;
  await released(api, id);
  expect(attempts).toBe(before);
  await api.resume(id);
  expect(await resultOf(api, id)).toBe("Now.");
});

test("in a simulated run a sleep moves the time on, and a read step follows an edited input", async () => {
  const run = async (flow, { days }) => {
    const end = flow.now() + (await flow.step("days", () => days, { effect: "read" })) * 86_400_000;
    let slept = 0;
    for (; flow.now() < end; slept++) await flow.sleep("1d");
    return slept;
  };
  const api = await launch(withWorkflow(run));
  const taskId = await startFlow(api, { days: 1 });
  expect(await resultOf(api, taskId)).toBe(1);
  const rehearsal = await api.query('mutation { rehearseTask(input: { agent: "flow", input: { days: 3 } }) { id } }');
  expect(await resultOf(api, rehearsal.rehearseTask.id)).toBe(3);

  const fork = await forkOf(api, { taskId, message: '{"days":0}', tools: "SIMULATED" });
  expect(await resultOf(api, fork)).toBe(0);
  const { compareTasks } = await api.query(
    `{ compareTasks(a: "${taskId}", b: "${fork}") { promptDifferences { path a b } } }`,
  );
  expect(compareTasks.promptDifferences).toEqual([{ path: "input.days", a: 1, b: 0 }]);
});
