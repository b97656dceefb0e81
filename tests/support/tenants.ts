import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { ROLES } from "../../src/domain/core/access.ts";
import { SECRET, TOKENS } from "./config.ts";
import { asks, scripted } from "./scripted-model.ts";

/** For each tenant, a token for each role, named like `acme-auditor`, and users named like `acme-ana`. */
export function tenantTokens(...tenants) {
  const own = tenants.flatMap((tenant) => [
    ...ROLES.filter((role) => role !== "user").map((role) => ({
      token: `${tenant}-${role}`,
      actor: role,
      roles: [role],
      tenant,
    })),
    ...["ana", "bob"].map((subject) => ({
      token: `${tenant}-${subject}`,
      actor: subject,
      roles: ["user"],
      agents: ["agent"],
      tenant,
    })),
  ]);
  return { tokens: [...TOKENS, ...own] };
}

export const first = async (api, text, variables) => Object.values(await api.query(text, variables))[0];

export const eraseTenant = (api, tenant) =>
  first(api, "mutation ($tenant: String!) { eraseTenant(tenant: $tenant) { id completedAt tasks memories } }", {
    tenant,
  });

export const setLimits = (api, tenant, limits) =>
  first(
    api,
    `mutation { setTenantLimits(tenant: "${tenant}", ${limits}) { concurrency spendCaps { period measure limit spent } } }`,
  );

export const remember = async (api, memory) =>
  (
    await first(api, "mutation ($all: [MemoryInput!]!) { remember(memories: $all) { id } }", {
      all: [{ agent: "agent", kind: "FACT", ...memory }],
    })
  )[0].id;

export const memoryTexts = async (api, filter = {}) =>
  (
    await first(api, "query ($filter: MemoryFilter!) { memories(filter: $filter) { nodes { text } } }", {
      filter: { agent: "agent", ...filter },
    })
  ).nodes.map(({ text }) => text);

/** The first word of the goal, which a scripted model puts into all that it writes. */
export const wordIn = ({ messages }) => /\w+/.exec(messages[1].content)[0];

/** A travel desk that uses every kind of data. A goal with "chat" gets only a reply. Any other ends up waiting for two people. */
export function travelDesk(more = {}) {
  const input = { type: "object" };
  const unlessChat = (turn) => (request) =>
    request.messages[1].content.includes("chat") ? `Hello, ${wordIn(request)}.` : turn(wordIn(request));
  return {
    model: {
      ...scripted(
        unlessChat((word) =>
          asks(
            ["lookup", { word }],
            ["add_follow_up", { text: `${word} later`, due: "3 days" }],
            ["remember", { kind: "fact", text: `${word} flies.` }],
          ),
        ),
        unlessChat((word) => asks(["book", { word }], ["refund", { word }])),
        (request) => `Done, ${wordIn(request)}.`,
      ),
      price: { input: 1000, output: 0 },
    },
    tools: {
      lookup: { input, effect: "read", run: ({ word }) => `staffonly ${word}` },
      book: { input, approval: { by: "subject" }, run: () => "Booked." },
      refund: { input, approval: true, run: () => "Refunded." },
    },
    agent: { tools: ["lookup", "book", "refund", "add_follow_up"], memory: { consolidate: false } },
    auth: tenantTokens("acme", "globex"),
    // Nothing listens there, so the notifications stay pending.
    notifications: { team: { url: "http://127.0.0.1:1/", secret: SECRET, text: true } },
    ...more,
  };
}

const NO_RUNS = {
  runs: 0,
  ...Object.fromEntries(
    "success allPassed stepSpread sequences tokens costUsd seconds traceability".split(" ").map((name) => [name, null]),
  ),
};
export const EMPTY_REPORT = { baseline: NO_RUNS, candidate: NO_RUNS, cases: [], recurring: [] };

/** Stores one of everything at the travel desk, as a tenant's admin. `word` is in all of it. Gives the ids and names. */
export async function furnish(staff, subject, word) {
  const note = (name) => staff.upload(`${word} ${name}`, { type: "text/plain", name: `${word}.txt`, subject });
  const [{ id: attachment }, { id: upload }] = [await note("travels"), await note("waits")];
  const task = await staff.start({
    goal: `${word} books`,
    subject,
    idempotencyKey: "shared-key",
    attachments: [attachment],
  });
  const chat = await staff.start({ goal: `${word} chat`, subject, conversation: true });
  const solo = await staff.start({ goal: `${word} chat` });
  await Promise.all([staff.until(task, "APPROVAL"), staff.until(chat, "INPUT"), staff.until(solo, "COMPLETED")]);
  const calls = await staff.calls(task);
  const callTo = (name) => calls.find(({ tool }) => tool === name);
  const fork = await first(staff, `mutation { forkTask(input: { taskId: "${solo}" }) { id } }`);
  const [trigger, evaluation] = [`${word}-nightly`, `${word}-eval`];
  for (const name of [trigger, `shared-${subject}`])
    await staff.query(
      `mutation { createTrigger(input: { name: "${name}", agent: "agent", goal: "${word} chat", every: "9d" }) { name } }`,
    );
  const run = await first(staff, `mutation { fireTrigger(name: "${trigger}") { id } }`);
  await staff.query(`mutation ($report: JSON!) { recordEvaluation(name: "${evaluation}", report: $report) { name } }`, {
    report: { ...EMPTY_REPORT, suite: word },
  });
  const memory = await remember(staff, { subject, key: "seat", text: `${word} likes the aisle.` });
  const procedure = await remember(staff, {
    kind: "PROCEDURE",
    key: `how-${subject}`,
    text: `${word} books by phone.`,
  });
  await staff.query(`mutation { consolidateMemory(agent: "agent") { tally } }`);
  await staff.query(`mutation { setCredential(name: "${word}", value: "${word} key", subject: "${subject}") }`);
  const bulk = `mutation { startBulkAction(kind: CANCEL, filter: { subject: "${subject}", status: [PAUSED] }, reason: "${word}") { id } }`;
  const bulkAction = (await first(staff, bulk)).id;
  const busy = "{ tasks(filter: { status: [QUEUED, RUNNING] }) { totalCount } }";
  await expect.poll(() => first(staff, busy)).toEqual({ totalCount: 0 });
  return {
    ...{ task, chat, solo, fork: fork.id, memory, procedure, trigger, evaluation, delivery: run.id, subject, word },
    ...{ attachment, upload, bulkAction },
    booking: callTo("book").id,
    refund: callTo("refund").id,
    followUp: callTo("add_follow_up").result.id,
  };
}

/** Ids and names of the same form, of things that have never existed. */
export function unknownLike(things) {
  const other = (value) =>
    value.replace(
      /^(fork-)?[\da-f-]{20,}/,
      (id, fork = "") =>
        fork + (id.includes("-") ? randomUUID() : randomUUID().replaceAll("-", "").slice(0, id.length)),
    );
  const entries = Object.entries(things).map(([name, value]) => [
    name,
    other(value) === value ? `no${name.toLowerCase()}` : other(value),
  ]);
  return Object.fromEntries(entries);
}
