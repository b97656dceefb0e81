import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { times } from "../../support/async.ts";
import { verifyLog } from "../../support/audit.ts";
import { compared, fork, revisionOf, settled } from "../../support/forks.ts";
import { launch, runTurns } from "../../support/runtime.ts";
import { finishedShopOn } from "../../support/scenes/forks.ts";
import { asks, scripted, toolResults, withoutState } from "../../support/scripted-model.ts";

const finishedShop = finishedShopOn(launch);

test("a fork at any revision, or of such a fork, changes nothing and is the same after a restart", {
  timeout: 180_000,
}, async () => {
  const { api, parent, parts, tools } = await finishedShop({ subject: "customer-1" });
  const before = await api.events(parent.id);
  const forks = await Promise.all(
    before.flatMap(({ revision }) =>
      ["RECORDED", "SIMULATED"].map((mode) => fork(api, parent.id, { atRevision: revision, tools: mode })),
    ),
  );
  await fc.assert(
    fc.asyncProperty(fc.nat(), fc.nat(), async (which, where) => {
      const { id, revision } = await settled(api, forks[which % forks.length]);
      forks.push(await fork(api, id, { atRevision: where % (revision + 1) }));
      expect((await settled(api, forks.at(-1))).reply).toBe(parent.reply);
    }),
    { numRuns: 25 },
  );
  const live = await Promise.all(forks.map((id) => settled(api, id)));

  for (const each of live)
    expect(each).toMatchObject({ status: "COMPLETED", reply: parent.reply, subject: "customer-1" });
  expect([tools.refund.run.mock.calls.length, tools.mail.run.mock.calls.length]).toEqual([1, 1]);
  await api.stop();
  const restarted = await launch(parts, api.stores);
  expect(await restarted.events(parent.id)).toEqual(before);
  expect(await Promise.all(forks.map((id) => restarted.task(id)))).toEqual(live);
  expect(await verifyLog(restarted)).toMatchObject({ ok: true });
});

test("a recorded fork stops at a call that its parent never made, and a simulated one pretends it", async () => {
  const { api, parent, runs } = await finishedShop();
  const recorded = await settled(api, await fork(api, parent.id, { instructions: "Be stingy." }));
  const simulated = await settled(api, await fork(api, parent.id, { instructions: "Be stingy.", tools: "SIMULATED" }));

  expect(recorded).toMatchObject({
    status: "FAILED",
    error: expect.stringContaining('diverged at step 2: the parent never called refund {"amount":4}'),
  });
  expect(simulated).toMatchObject({ status: "COMPLETED", reply: expect.stringContaining("Done. Sent.") });
  expect(runs()).toEqual([1, 1, 1]);
  const { firstDifferentStep, promptDifferences, steps } = await compared(api, parent.id, simulated.id);
  expect([firstDifferentStep, promptDifferences[0].path]).toEqual([2, "messages[0].content"]);
  expect(steps.nodes[1].differences).toContainEqual({ path: "calls[0].arguments.amount", a: 40, b: 4 });
});

test("a live fork asks for approval again, uses new keys, and repeats nothing that it shares", async () => {
  const { api, parent, runs, tools } = await finishedShop();
  const id = await fork(api, parent.id, {
    atRevision: await revisionOf(api, parent.id, "ToolCallSucceeded"),
    tools: "LIVE",
  });
  // The refund's tool asks for approval, and the mail's does not, but the parent has sent that same mail.
  for (const tool of ["refund", "mail"]) {
    const call = await api.untilCall(id, "AWAITING_APPROVAL");
    expect(call.tool).toBe(tool);
    await api.approve(call.id);
  }
  await api.until(id, "COMPLETED");

  expect(runs()).toEqual([1, 2, 2]);
  expect(new Set(tools.refund.run.mock.calls.map(([, { idempotencyKey }]) => idempotencyKey)).size).toBe(2);
});

test("a fork can edit a result or the goal", async () => {
  const { api, parent, model } = await finishedShop();
  const atRevision = await revisionOf(api, parent.id, "ToolCallSucceeded");
  expect((await settled(api, await fork(api, parent.id, { atRevision, result: "Lost." }))).reply).toBe(
    "So: Lost. Refunded. Sent.",
  );
  expect((await settled(api, await fork(api, parent.id, { message: "Another goal." }))).goal).toBe("Another goal.");
  expect(model.requests.at(-1).messages[1].content).toContain("Another goal.");
  await expect(fork(api, parent.id, { atRevision: 1, result: "x" })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "Revision 1"),
  );
  await expect(fork(api, parent.id, { atRevision: 999 })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "no revision 999"),
  );
});

test("a turn added to one branch is not in the other, and the parent's later messages are fed to a recorded fork", async () => {
  const parts = { model: scripted(({ messages }) => `Heard ${withoutState(messages.at(-1).content)}`) };
  const api = await launch(parts);
  const id = await api.start({ goal: "one", conversation: true });
  const { revision } = await api.until(id, "INPUT");
  await api.send(id, "two").then(() => api.until(id, "INPUT"));
  const [live, recorded] = await Promise.all(
    ["LIVE", "RECORDED"].map((tools) => fork(api, id, { atRevision: revision, tools })),
  );
  await api.send(live, "three");
  await Promise.all([live, recorded].map((each) => settled(api, each)));
  await api.stop();

  const restarted = await launch(parts, api.stores);
  const said = async (task) => (await restarted.messages(task)).map(({ text }) => text).join();
  expect(await Promise.all([id, recorded, live].map(said))).toEqual([
    "one,Heard one,two,Heard two",
    "one,Heard one,two,Heard two",
    "one,Heard one,three,Heard three",
  ]);
});

test("a rollback to before a call that cannot be undone does not run it again, and is not repeated", async () => {
  const run = vi.fn(() => "Sent.");
  const { api, id } = await runTurns([asks("mail")], { tools: { mail: { input: { type: "object" }, run } } });
  const { revision } = (await api.checkpoints(id)).find(({ label }) => label === "Before mail");
  const rollBack = (task, to) => api.query(`mutation { rollbackTask(taskId: "${task}", toRevision: ${to}) { id } }`);
  await rollBack(id, revision);
  await api.settled();
  expect(await api.eventTypes(id)).toContain("RollbackForked");
  const { forkId } = (await api.fields(id, "compensation { forkId }")).compensation;

  expect([(await settled(api, forkId)).status, run.mock.calls.length]).toEqual(["COMPLETED", 1]);
  await expect(rollBack(id, 0)).rejects.toMatchObject(refusal("CONFLICT", forkId));
  await expect(rollBack(forkId, 0)).rejects.toMatchObject(refusal("BAD_USER_INPUT", id));
});

test("a fork at any revision of a staged task goes through the stages that are left", async () => {
  const stages = ["a", "b"].map((name) => ({ name, instructions: `Do ${name}.` }));
  const api = await launch({
    model: scripted(({ messages }) => /Do \w/.exec(messages[0].content)[0]),
    agent: { stages },
  });
  const { id, revision } = await api.until(await api.start(), "COMPLETED");
  const replies = await Promise.all(
    times(revision + 1, async (atRevision) => (await settled(api, await fork(api, id, { atRevision }))).reply),
  );
  expect(new Set(replies)).toEqual(new Set(["Do b"]));
});

test.each(["RECORDED", "LIVE"])("in a %s fork, an edited answer takes the place of the person's", async (tools) => {
  const model = scripted(asks(["ask_person", { question: "Go?" }]), (request) => toolResults(request)[0]);
  const api = await launch({ model, agent: { tools: ["ask_person"] } });
  const { id } = await api.until(await api.start(), "INPUT");
  await api.send(id, "yes").then(() => api.until(id, "COMPLETED"));
  const input = { atRevision: await revisionOf(api, id, "MessageReceived"), tools, idempotencyKey: "once" };
  const edited = await fork(api, id, { ...input, message: "no" });

  expect([(await settled(api, edited)).reply, await fork(api, id, { ...input, message: "no" })]).toEqual([
    "no",
    edited,
  ]);
  await expect(fork(api, id, { ...input, message: "maybe" })).rejects.toMatchObject(refusal("CONFLICT"));
});
