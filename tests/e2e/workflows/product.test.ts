import { expect, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/app.ts";
import { command } from "../../support/command.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { released, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

const first = async (api, text, variables) => Object.values(await api.query(text, variables))[0];

test("an input, a step's name and a result are found by a search, and gone after an erasure", async () => {
  let entered = 0;
  const run = async (flow, { word }) => ++entered && { said: await flow.step(`about ${word}`, () => `${word} again`) };
  const api = await launch(withWorkflow(run));
  const id = await startFlow(api, { word: "zebrafish" }, { subject: "ana" });
  await resultOf(api, id);
  const search = async () =>
    (await first(api, '{ events(filter: { text: "zebrafish" }) { nodes { type } } }')).nodes.map(({ type }) => type);
  expect(await search()).toEqual(["TaskStarted", "StepRecorded", "WorkflowReturned"]);
  expect(JSON.stringify((await api.events(id)).map(({ data }) => data))).not.toContain("zebrafish");

  await api.query('mutation { eraseSubject(subject: "ana") { __typename } }');
  await api.query("mutation { rebuild { events } }");
  expect(await search()).toEqual([]);
  expect(await api.fields(id, "status goal input result story { nodes { name text } }")).toMatchObject({
    status: "COMPLETED",
    goal: null,
    input: null,
    result: null,
  });
  expect([await first(api, "{ verifyLog { ok } }"), entered]).toEqual([{ ok: true }, 1]);
});

test("a trigger gives a workflow its own input, or else what it was fired with, and a bad one fails that run", async () => {
  const triggers = {
    fixed: { agent: "flow", every: "30d", input: { n: 1 } },
    open: { agent: "flow", every: "30d", overlap: "allow" },
  };
  const api = await launch(
    withWorkflow((_flow, { n }) => n, { workflow: { input: z.object({ n: z.int() }) }, triggers }),
  );
  const fire = async (name, payload) =>
    (
      await first(
        api,
        "mutation ($name: String!, $payload: JSON) { fireTrigger(name: $name, payload: $payload) { taskId } }",
        { name, payload },
      )
    ).taskId;
  expect(await resultOf(api, await fire("fixed"))).toBe(1);
  expect(await resultOf(api, await fire("open", { n: 2 }))).toBe(2);
  expect((await api.until(await fire("open", { n: "two" }), "FAILED")).error).toContain(
    "The input of flow is not valid: n:",
  );
  await expect(launch(withWorkflow(() => {}, { triggers: { lost: { agent: "agent", every: "1d" } } }))).rejects.toThrow(
    "triggers.lost.goal: this is required",
  );
});

test("the command runs a workflow on an input, and replays its open tasks against the code at hand", async () => {
  const waits =
    (name) =>
    async (flow, { wait }) => {
      const sum = await flow.step(name, () => 3);
      return wait ? flow.signal("go") : { sum };
    };
  const api = await launch(withWorkflow(waits("add")));
  const run = (...args) => command([...args, "--url", api.url, "--token", "admin"]);
  expect(await run("run", "flow", "--input", "{}")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/> step add: 3\n.*"sum": 3/s),
  });
  const open = await startFlow(api, { wait: true });
  await released(api, open);
  expect(await run("replay")).toMatchObject({ code: 0, stdout: expect.stringContaining("in 0 of 2 tasks") });

  await api.reload(withWorkflow(waits("sum")));
  const replayed = await run("replay", "--status", "waiting");
  expect(replayed.code).toBe(1);
  expect(replayed.stdout).toMatch(new RegExp(`${open}.*the step "add".*the step "sum"`, "s"));
});

test("in a real server, a rejection that the code catches only later does not fail its task", async () => {
  const config = `export default {
    workflows: { flow: { async run(flow) {
      const failing = (async () => flow.step("broken", () => Promise.reject(new Error("Boom."))))();
      await flow.sleep(300);
      return failing.catch(({ message }) => message);
    } } },
    auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
  };`;
  const { api } = await serve(writeConfig(scratchFolder(), config), await scratchStores());
  expect(await resultOf(api, await startFlow(api))).toBe("Boom.");
});
