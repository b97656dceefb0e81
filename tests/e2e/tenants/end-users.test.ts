import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { erase, exported } from "../../support/audit.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { first, furnish, memoryTexts, remember, tenantTokens, travelDesk } from "../../support/tenants.ts";

const auth = tenantTokens("acme");
const decide = (client, verb, id, more = "") =>
  first(client, `mutation { ${verb}ToolCall(id: "${id}" ${more}) { status } }`);
const waitingFor = async (client) =>
  (
    await first(
      client,
      "{ toolCalls(filter: { status: [AWAITING_APPROVAL] }) { nodes { id tool arguments actions } } }",
    )
  ).nodes;

test("a user confirms their own call, and sees no other; nobody confirms it for them", async () => {
  const api = await launch(travelDesk({ notifications: {} }));
  const [ana, staff] = [api.as("acme-ana"), api.as("acme-approver")];
  const id = await ana.start({ goal: "Lisbon please" });
  await api.until(id, "APPROVAL");
  const [booking, refund] = (await api.calls(id)).slice(-2);
  expect(await waitingFor(ana)).toEqual([
    { id: booking.id, tool: "book", arguments: { word: "Lisbon" }, actions: ["APPROVE", "DENY"] },
  ]);
  expect(await ana.fields(id, "toolCalls { totalCount nodes { id } }")).toEqual({
    toolCalls: { totalCount: 1, nodes: [{ id: booking.id }] },
  });
  expect(await first(ana, `{ toolCall(id: "${refund.id}") { id } }`)).toBeNull();
  await expect(ana.query(`{ toolCall(id: "${booking.id}") { result } }`)).rejects.toMatchObject(refusal("FORBIDDEN"));
  for (const verb of ["approve", "deny"])
    await expect(decide(ana, verb, refund.id)).rejects.toMatchObject(refusal("NOT_FOUND"));
  await expect(decide(ana, "approve", booking.id, "arguments: { word: 1 }")).rejects.toMatchObject(
    refusal("FORBIDDEN", "Editing"),
  );
  for (const other of [staff, api])
    await expect(decide(other, "approve", booking.id)).rejects.toMatchObject(
      refusal("FORBIDDEN", "confirmed by the task's subject"),
    );

  expect(await decide(staff, "approve", booking.id, 'arguments: { word: "Porto" }')).toEqual({
    status: "AWAITING_APPROVAL",
  });
  await expect(decide(ana, "approve", booking.id)).rejects.toMatchObject(refusal("CONFLICT", "version 2"));
  await decide(ana, "approve", booking.id, "expectedVersion: 2");
  await staff.deny(refund.id);
  await api.until(id, "COMPLETED");
  expect((await api.calls(id)).at(-2)).toMatchObject({ status: "SUCCEEDED", arguments: { word: "Porto" } });
  expect(JSON.stringify(await api.events(id))).not.toMatch(/"ana"/);
});

test("a confirmation reaches the user from a child task, adds to approvers, and falls to an approver with no subject", async () => {
  const turn = ({ messages }) =>
    messages[1].content.startsWith("Pay") ? asks("pay") : asks(["delegate", { agent: "payer", goal: "Pay." }]);
  const pay = { approval: { by: "subject", approvers: 1, excludeStarter: true }, run: () => "Paid." };
  const api = await launch({
    model: scripted(turn, "Done."),
    tools: { pay, tip: { approval: { by: "subject" }, run: () => "Tipped." } },
    agent: { tools: ["delegate"], delegates: ["payer"] },
    agents: { payer: { instructions: "Pay.", tools: ["pay"] } },
    auth,
  });
  const ana = api.as("acme-ana");
  const [paid, declined] = [await ana.start(), await ana.start()];
  await expect.poll(() => waitingFor(ana)).toHaveLength(2);
  const callOf = async (id) =>
    api.untilCall(await api.waitFor(id, async () => (await api.children(id))[0].id), "AWAITING_APPROVAL");
  const [yes, no] = [await callOf(paid), await callOf(declined)];
  expect(await ana.fields(yes.id.split(".")[0], "id")).toBeNull();
  expect(await decide(ana, "approve", yes.id)).toEqual({ status: "AWAITING_APPROVAL" });
  await api.as("acme-approver").approve(yes.id);
  expect(await decide(ana, "deny", no.id)).toEqual({ status: "DENIED" });
  await Promise.all([paid, declined].map((id) => api.until(id, "COMPLETED")));

  const nobodys = await api.start({ agent: "payer", goal: "Pay." });
  await api.as("approver").approve((await api.untilCall(nobodys, "AWAITING_APPROVAL")).id);
  expect((await api.until(nobodys, "COMPLETED")).reply).toBe("Done.");
});

test("a user closes, reads, corrects, forgets, exports and erases their own, unless the law says to keep it", async () => {
  const api = await launch(
    travelDesk({ notifications: {}, agents: { fraud: { instructions: "Check.", memory: { consolidate: false } } } }),
  );
  const [ana, staff] = [api.as("acme-ana"), api.as("acme-admin")];
  const { chat, memory } = await furnish(staff, "ana", "anaword");
  const hidden = await remember(staff, { agent: "fraud", subject: "ana", text: "staffonly suspicion" });
  await first(ana, `mutation { closeTask(taskId: "${chat}") { id } }`);
  await staff.until(chat, "COMPLETED");

  const facts = () => memoryTexts(ana, { kind: ["FACT", "PROCEDURE"] });
  expect(await facts()).toEqual(["anaword flies.", "anaword likes the aisle."]);
  await expect(memoryTexts(ana, { agent: "fraud" })).rejects.toMatchObject(refusal("FORBIDDEN"));
  expect(await ana.query(`{ memory(id: "${hidden}") { id } }`)).toEqual({ memory: null });
  expect(await ana.query(`mutation { forget(id: "${hidden}") }`)).toEqual({ forget: false });
  const { id } = await first(
    ana,
    `mutation { correctMemory(id: "${memory}", text: "anaword likes the window.") { id } }`,
  );

  const { status, text } = await exported(api, { what: "subject", subject: "ana" }, "acme-ana");
  expect(status).toBe(200);
  for (const own of ["anaword books", "Hello, anaword.", "likes the aisle", "likes the window", 'book {\\"word'])
    expect(text).toContain(own);
  expect(text).not.toMatch(/staffonly|Follow the script|refund|books by phone/);

  await staff.query('mutation { placeLegalHold(subject: "ana", reason: "staffonly fraud case") }');
  const kept = {
    code: "CONFLICT",
    message: "Your data must be kept for legal reasons, so it cannot be deleted for now.",
  };
  await expect(erase(ana, "ana")).rejects.toMatchObject(kept);
  await expect(ana.query(`mutation { forget(id: "${id}") }`)).rejects.toMatchObject(kept);
  await staff.query('mutation { releaseLegalHold(subject: "ana") }');
  expect(await ana.query(`mutation { forget(id: "${id}") }`)).toEqual({ forget: true });
  expect(await facts()).toEqual(["anaword flies."]);

  await expect(erase(ana, "bob")).rejects.toMatchObject(refusal("FORBIDDEN"));
  const { seen } = ana.subscribe(`subscription { taskUpdated(taskId: "${chat}") { erased goal } }`);
  await expect.poll(() => seen.length).toBe(1);
  expect((await erase(ana, "ana")).completedAt).toEqual(expect.any(String));
  await expect.poll(() => seen.at(-1)).toEqual({ erased: true, goal: null });
  expect(await ana.query("{ tasks { totalCount } }")).toEqual({ tasks: { totalCount: 0 } });
  expect(await staff.query(`{ subject(name: "ana") { name } memory(id: "${hidden}") { id } }`)).toEqual({
    subject: null,
    memory: null,
  });
});

test("a user with no tenant is not the person of that name in a tenant, and only a relay may choose one", async () => {
  const relay = { token: "front", actor: "front", roles: ["user"], agents: ["agent"], relay: true };
  const api = await launch({ model: scripted("Done."), auth: { tokens: [...auth.tokens, relay] } });
  const id = await api.start({ tenant: "acme", subject: "customer-1" });
  expect(await api.as("user").fields(id, "id")).toBeNull();
  await expect(api.as("user").start({ tenant: "acme" })).rejects.toMatchObject(refusal("FORBIDDEN", "tenant"));
  const forHer = { "Perdure-On-Behalf-Of": "customer-1" };
  expect(await api.as("front", forHer).fields(id, "id")).toBeNull();
  expect(await api.as("front", { ...forHer, "Perdure-Tenant": "acme" }).fields(id, "id")).toEqual({ id });
});

test("only the user's own token for that agent confirms, a retry warns them, and an approver decides an undo", async () => {
  const tokens = [
    { token: "namesake", actor: "ana", roles: ["approver"] },
    { token: "elsewhere", actor: "ana", roles: ["user"], agents: ["other"], tenant: "acme" },
  ];
  let runs = 0;
  const run = () => (runs++ === 0 ? Promise.reject(new Error("No answer.")) : "Booked.");
  const api = await launch({
    model: scripted(asks("book"), "Done."),
    tools: { book: { approval: { by: "subject" }, run, compensate: () => "Cancelled." } },
    agent: { tools: ["book"] },
    agents: { other: { instructions: "Other." } },
    auth: { tokens: [...auth.tokens, ...tokens] },
  });
  const ana = api.as("acme-ana");
  const id = await ana.start();
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  const seenBy = (client) =>
    first(client, `{ toolCall(id: "${call.id}") { actions caution awaitsSubject approvalsGiven } }`);
  await expect(decide(api.as("namesake"), "approve", call.id)).rejects.toMatchObject(refusal("FORBIDDEN"));
  await expect(decide(api.as("elsewhere"), "approve", call.id)).rejects.toMatchObject(refusal("NOT_FOUND"));
  expect(await waitingFor(api.as("elsewhere"))).toEqual([]);
  expect(await seenBy(api)).toEqual({
    actions: ["EDIT", "DENY"],
    caution: null,
    awaitsSubject: true,
    approvalsGiven: 0,
  });

  await decide(ana, "approve", call.id);
  await api.untilCall(id, "IN_DOUBT");
  await api.query(`mutation { resolveToolCall(id: "${call.id}", resolution: RETRY) { id } }`);
  expect(await seenBy(ana)).toMatchObject({
    caution: expect.stringContaining("may have been done already"),
    approvalsGiven: 0,
  });
  await decide(ana, "approve", call.id, "expectedVersion: 2");
  await api.until(id, "COMPLETED");

  await api.query(`mutation { compensateTask(taskId: "${id}") { id } }`);
  const undo = await api.untilCall(id, "AWAITING_APPROVAL");
  expect(await waitingFor(ana)).toEqual([]);
  expect(await decide(api.as("acme-approver"), "approve", undo.id)).toEqual({ status: "PENDING" });
});

test("a user has no procedure and no note that their agent only reads, and their correction is marked as theirs", async () => {
  const api = await launch({
    model: scripted("Done."),
    agent: { memory: true },
    agents: { fraud: { instructions: "Check.", memory: true } },
    memory: { spaces: { risk: { read: ["agent"], write: ["fraud"] } } },
    auth,
  });
  const [ana, staff] = [api.as("acme-ana"), api.as("acme-admin")];
  const own = await remember(staff, { subject: "ana", speaker: "Sales", text: "Likes tea." });
  const others = [
    await remember(staff, { agent: "fraud", space: "risk", subject: "ana", text: "staffonly Never refund." }),
    await remember(staff, { kind: "PROCEDURE", subject: "ana", text: "staffonly Always verify." }),
  ];
  expect(await memoryTexts(ana)).toEqual(["Likes tea."]);
  expect((await exported(api, { what: "subject", subject: "ana" }, "acme-ana")).text).not.toContain("staffonly");
  const correct = (id) => first(ana, `mutation { correctMemory(id: "${id}", text: "Is a VIP.") { speaker } }`);
  for (const id of others) {
    await expect(correct(id)).rejects.toMatchObject(refusal("NOT_FOUND"));
    expect(await first(ana, `mutation { forget(id: "${id}") }`)).toBe(false);
  }
  expect(await correct(own)).toEqual({ speaker: "user" });
});
