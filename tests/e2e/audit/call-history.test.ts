import { expect, test } from "vitest";
import { z } from "zod";
import { callLabels } from "../../../src/domain/audit/labels.ts";
import { launch } from "../../support/app.ts";
import { eventsWhere, exported } from "../../support/audit.ts";
import { compared, fork, imported } from "../../support/forks.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const MARKS = "id status kind supplied undoes undoneBy";
const EDITS = "arguments requestedArguments edits { actor arguments }";

function shop(amount, refund = {}) {
  const model = scripted(asks(["refund", { amount, order: "40" }]), "Done.");
  const input = z.object({ amount: z.number(), order: z.string(), currency: z.string().default("EUR") });
  const tool = { input, auditFields: ["amount", "order"], run: () => "Refunded.", compensate: () => "Undone." };
  return { model, tools: { refund: { ...tool, ...refund } } };
}

const listed = async (api, filter, fields = MARKS) =>
  (
    await api.query(`query ($filter: ToolCallFilter) { toolCalls(filter: $filter) { nodes { ${fields} } } }`, {
      filter,
    })
  ).toolCalls.nodes;

test("an undone call, its undo, a dry run and an import are marked wherever calls are listed", async () => {
  const api = await launch(shop(40));
  const { id } = await api.until(await api.start(), "COMPLETED");
  const { id: dry, revision } = await api.until(await fork(api, id), "COMPLETED");
  const result = { role: "tool", tool_call_id: "call_0", content: "Refunded." };
  await imported(api, { messages: [{ role: "user", content: "Refund." }, asks("refund"), result] });
  const before = (await api.task(id)).revision;
  await api.compensate(id);
  await expect.poll(() => api.eventTypes(id)).toContain("CompensationFinished");

  const [refund, undo] = [`${id}.1.0`, `${id}.1.0.undo1`];
  const pair = [
    { id: refund, status: "SUCCEEDED", kind: "REAL", undoes: null, undoneBy: undo },
    { id: undo, status: "SUCCEEDED", kind: "REAL", undoes: refund, undoneBy: null },
  ];
  const all = { kind: ["REAL", "REHEARSAL", "IMPORTED"] };
  const marks = [["undone"], ["dry run", "recorded"], ["imported"], ["undo"]];
  expect((await listed(api, all)).map(callLabels)).toEqual(marks);
  expect(await listed(api, { taskId: id })).toMatchObject(pair);
  const lists = `toolCalls(first: 1) { nodes { ${MARKS} } } steps { nodes { calls { ${MARKS} } } }`;
  expect(await api.fields(id, `${lists} compensation { calls { nodes { call { ${MARKS} } } } }`)).toMatchObject({
    toolCalls: { nodes: [pair[0]] },
    steps: { nodes: [{ calls: [pair[0]] }, { calls: [] }] },
    compensation: { calls: { nodes: [{ call: pair[0] }] } },
  });
  expect((await api.fields(id, lists, before)).toolCalls.nodes).toMatchObject([{ undoneBy: null }]);
  expect((await api.fields(dry, lists, revision)).steps.nodes[0].calls).toMatchObject([{ kind: "REHEARSAL" }]);
  expect(
    await api.query(
      `{ toolCall(id: "${refund}") { ${MARKS} } toolCallGroups(filter: { kind: [REAL] }, by: [TOOL, STATUS]) { key count } }`,
    ),
  ).toMatchObject({
    toolCall: pair[0],
    toolCallGroups: [
      { key: ["refund", "UNDONE"], count: 1 },
      { key: ["undo refund", "SUCCEEDED"], count: 1 },
    ],
  });

  const csv = (await exported(api, { what: "calls", format: "csv", filter: all })).text.trim().split("\r\n");
  expect(csv.map((line) => line.replaceAll('"', "").split(",").slice(-7, -3))).toEqual([
    ["kind", "supplied", "undoes", "undoneBy"],
    ["REAL", "", "", undo],
    ["REHEARSAL", "recorded", "", ""],
    ["IMPORTED", "imported", "", ""],
    ["REAL", "", refund, ""],
  ]);
  const report = async (task) => (await exported(api, { what: "report", task })).text;
  expect(await report(id)).toMatch(/SUCCEEDED, undone.*undo refund/s);
  expect(await report(dry)).toContain("SUCCEEDED, dry run");
  expect((await report(id)) + (await report(dry))).not.toContain("undefined");
});

test("an audit field is found as a list prints it, whether it is text or a number", async () => {
  const api = await launch(shop(40));
  await api.until(await api.start(), "COMPLETED");
  const hits = async (auditFields) => [
    (await listed(api, { auditFields })).length,
    (await eventsWhere(api, { auditFields, type: ["ToolCallSucceeded"] })).length,
  ];
  for (const fields of [{ amount: "40" }, { amount: 40 }, { order: 40 }, { amount: "40", order: "40" }])
    expect(await hits(fields)).toEqual([1, 1]);
  for (const fields of [{ amount: "040" }, { amount: "4" }, { amount: "40", order: "41" }])
    expect(await hits(fields)).toEqual([0, 0]);
});

test("after an edit, a call has both values and the editor, and so has a recorded fork, whose model is told", async () => {
  const parts = shop(900, { approval: true });
  const api = await launch(parts);
  const args = (amount) => ({ amount, order: "40", currency: "EUR" });
  async function approved(edit) {
    const id = await api.start();
    const call = await api.untilCall(id, "AWAITING_APPROVAL");
    await api.as("approver").approve(call.id, edit && { arguments: edit });
    return (await api.until(id, "COMPLETED")).id;
  }
  const why = async (id) => (await api.query(`{ why(toolCallId: "${id}.1.0") { call { ${EDITS} } } }`)).why.call;
  const lastResults = () => toolResults(parts.model.requests.at(-1));
  const forked = async (id, more) => (await api.until(await fork(api, id, more), "COMPLETED")).id;

  const id = await approved(args(600));
  const told = lastResults();
  const story = {
    arguments: args(600),
    requestedArguments: { amount: 900, order: "40" },
    edits: [{ actor: "approver", arguments: args(600) }],
  };
  expect([await why(id), told]).toEqual([story, [expect.stringMatching(/changed the arguments.*600/)]]);
  const { revision: afterEdit } = (await api.events(id)).find(({ type }) => type === "ToolCallEdited");
  const first = await forked(id);
  for (const make of [() => forked(id), () => forked(first), () => forked(id, { atRevision: afterEdit })]) {
    const each = await make();
    expect([await why(each), lastResults()]).toEqual([story, told]);
    expect(await compared(api, id, each)).toMatchObject({ identical: true });
  }
  expect(JSON.parse((await exported(api, { what: "calls" })).text)).toMatchObject({
    arguments: args(600),
    requestedArguments: { amount: 900 },
    editedBy: ["approver"],
  });

  const unedited = await approved();
  expect(await compared(api, id, unedited)).toMatchObject({ identical: false });
  expect(await why(await forked(unedited))).toEqual({ ...story, arguments: args(900), edits: [] });
});
