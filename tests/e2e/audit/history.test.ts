import { expect, test, vi } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { dumpOf, eventsWhere, exported, refunded, refunding } from "../../support/audit.ts";
import { remember } from "../../support/memory.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";
import { fired } from "../../support/triggers.ts";

test("an auditor finds events, decisions and calls by what they were, in both orders, and counts them by group", async () => {
  const api = await launch(refunding());
  const auditor = api.as("auditor");
  const waitingForEvents = vi.spyOn(api.app.core.readModels, "beyond");
  const feed = auditor.subscribe('subscription { events(filter: { type: ["ToolCallApproved"] }) { actor position } }');
  await expect.poll(() => waitingForEvents).toHaveBeenCalled();
  const first = await refunded(api.as("operator"), {
    goal: "Refund the broken kettles of order 1182.",
    subject: "customer-1",
  });
  const second = await refunded(api, { goal: "请退还订单 7" }, "second");
  const found = async (filter, ...rest) =>
    (await eventsWhere(auditor, filter, ...rest)).map(({ type, taskId }) => `${taskId === first.id ? 1 : 2} ${type}`);
  expect(await found({ text: "KETTLE broke" })).toEqual(["1 TaskStarted"]);
  expect(await found({ text: "订单" })).toEqual(["2 TaskStarted"]);
  expect(await found({ text: "退款" }, "events", "newestFirst: true")).toEqual([
    "2 ToolCallSucceeded",
    "1 ToolCallSucceeded",
  ]);
  expect(await found({ actor: "second" })).toEqual(["2 ToolCallApproved"]);
  expect(await found({ auditFields: { order: "1182" }, effect: "IRREVERSIBLE", tool: "refund" }, "decisions")).toEqual([
    "1 ToolCallAssessed",
    "1 ToolCallApproved",
  ]);
  expect(
    await found({ subject: "customer-1", model: "default", type: ["ModelReplied"], until: second.createdAt }),
  ).toEqual(["1 ModelReplied", "1 ModelReplied"]);
  expect(await found({ subject: "nobody" })).toEqual([]);
  expect([(await eventsWhere(auditor, {}))[0].type, (await eventsWhere(api.as("viewer"), {}))[0].type]).toEqual([
    "AgentVersionRegistered",
    "TaskStarted",
  ]);

  const { agentVersion } = await api.fields(first.id, "agentVersion");
  const calls = async (filter) =>
    (
      await auditor.query("query ($filter: ToolCallFilter) { toolCalls(filter: $filter) { nodes { auditFields } } }", {
        filter,
      })
    ).toolCalls.nodes.map(({ auditFields }) => auditFields.order);
  const filters = [
    { actor: "operator" },
    { text: "1182" },
    { subject: "customer-1" },
    { agentVersion, model: "default", text: "完成", approvedBy: "second" },
  ];
  expect(await Promise.all(filters.map(calls))).toEqual([["1182"], ["1182"], ["1182"], ["7"]]);
  expect(
    await auditor.query(
      '{ eventGroups(filter: { type: ["ModelReplied"] }, by: [AGENT, MODEL]) { key count tokens costUsd } toolCallGroups(by: [TOOL, STATUS]) { key count } }',
    ),
  ).toEqual({
    eventGroups: [{ key: ["agent", "default"], count: 4, tokens: 440, costUsd: 0.4 }],
    toolCallGroups: [{ key: ["refund", "SUCCEEDED"], count: 2 }],
  });

  await expect.poll(() => feed.seen.map(({ actor }) => actor)).toEqual(["approver", "second"]);
  const resumed = auditor.subscribe(
    `subscription { events(filter: { type: ["ToolCallApproved"] }, after: "${feed.seen[0].position}") { actor } }`,
  );
  await expect.poll(() => resumed.seen).toEqual([{ actor: "second" }]);
});

test("why gives the trigger, the version, the exact request, the memories, the reply, the approval and the result", async () => {
  const parts = refunding({
    agent: { memory: true },
    triggers: { nightly: { agent: "agent", goal: "Refund order 5", subject: "customer-1", cron: "@yearly" } },
  });
  const api = await launch(parts);
  await remember(api, "Prefers store credit.");
  const taskId = await fired(api.as("operator"), "nightly");
  const { id } = await api.as("approver").approve((await api.untilCall(taskId, "AWAITING_APPROVAL")).id);
  await api.until(taskId, "COMPLETED");
  const { why } = await api
    .as("auditor")
    .query(
      `{ why(toolCallId: "${id}") { causes { type actor } definition request memories reply { content } events { type actor } call { result } } }`,
    );
  expect(why).toMatchObject({
    causes: [{ type: "DeliveryReceived", actor: "operator" }, { type: "TriggerFired" }, { type: "TaskStarted" }],
    definition: { name: "agent" },
    request: await api.request(taskId, (await api.eventTypes(taskId)).indexOf("ModelRequested")),
    memories: [{ text: "Prefers store credit." }],
    reply: { content: { calls: [{ name: "refund" }] } },
    events: [
      { type: "ToolCallAssessed" },
      { type: "ToolCallApproved", actor: "approver" },
      { type: "ToolCallStarted" },
      { type: "ToolCallSucceeded" },
    ],
    call: { result: "退款已完成" },
  });
});

test("exports keep users' text as text, and they and refusals are logged, within a bound", async () => {
  const parts = refunding();
  parts.tools.refund.run = () => '=HYPERLINK("x")\r\n<script>alert(1)</script>';
  const api = await launch(parts);
  const { id } = await refunded(api, { goal: "<img src=x> order 9", subject: "customer-1" });
  const csv = await exported(api, {
    what: "calls",
    format: "csv",
    filter: { tool: "refund", since: "2020-01-01T00:00:00Z" },
  });
  expect(csv.text).toMatch(/^\uFEFFid,requestedAt,.*"approver","",.*,"'=HYPERLINK\(""x""\)\r\n<script>/s);
  const report = await exported(api, { what: "report", task: id });
  expect([
    /<(script|img)/.test(report.text),
    report.text.includes("&#60;img src=x&#62; order 9"),
    report.text.includes("Intact"),
  ]).toEqual([false, true, true]);
  const lines = (await exported(api, { what: "subject", subject: "customer-1" })).text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ stream }) => stream.endsWith(id)).map(({ content }) => content)).toEqual(
    (await api.events(id)).map(({ content }) => content),
  );
  expect((await exported(api, { what: "events" })).text).toContain("AgentVersionRegistered");
  const refusals = [
    exported(api, { what: "events" }, "viewer"),
    exported(api, { what: "events", filter: { sinse: 1 } }),
    exported(api, { what: "subject", subject: "nobody" }),
  ];
  expect((await Promise.all(refusals)).map(({ status }) => status)).toEqual([403, 400, 404]);

  await api
    .as("user")
    .pause(id)
    .catch(() => {});
  await api.resume(id).catch(() => {});
  await Promise.all(
    times(100, () =>
      api
        .as("viewer")
        .cancel("a caller's text")
        .catch(() => {}),
    ),
  );
  await api.app.stop();
  const trail = await eventsWhere(await launch(parts, api.stores), {
    type: ["DataExported", "CommandRefused", "RefusalsOmitted"],
  });
  expect([...trail.slice(0, 8), trail.at(-1), trail.length]).toMatchObject([
    { actor: "auditor", data: { what: "calls", format: "csv", filteredBy: ["tool", "since"] } },
    ...["report", "subject", "events"].map((what) => ({ data: { what } })),
    { actor: "viewer", data: { field: "export", code: "FORBIDDEN" } },
    { actor: expect.stringMatching(/^subject:/), data: { field: "Mutation.pauseTask", target: id } },
    { data: { code: "CONFLICT" } },
    { data: { target: null } },
    { data: { count: 43 } },
    65,
  ]);
});

test("secrets and patterns are redacted before they are stored or used, and requests still rebuild", async () => {
  const model = scripted(
    asks(["look", { card: 4111111111111111, note: "Mail me@shop.example" }]),
    "Call +44 20 7946 0958 by 2031-01-31.",
  );
  const look = vi.fn(() => ({ key: "sk-live-0123456789", badge: "EMP-1234", order: "1234567890123456" }));
  const api = await launch({
    model,
    models: { other: { model: "x", baseUrl: "http://127.0.0.1:1/v1", apiKey: "sk-live-0123456789" } },
    tools: { look: { input: { type: "object" }, run: look } },
    audit: { redact: { patterns: ["cards", "phones", "emails"], custom: { badge: "EMP-\\d+" } } },
  });
  const input = {
    goal: "Pay with 4111 1111 1111 1111 12 31, or ring 13800138000.",
    context: { to: "trusted@shop.example" },
    idempotencyKey: "once",
  };
  const id = await api.start(input);
  expect(await api.until(id, "COMPLETED")).toMatchObject({
    goal: "Pay with [card] 12 31, or ring [phone].",
    reply: "Call [phone] by 2031-01-31.",
  });
  expect(await api.start(input)).toBe(id);
  expect(look.mock.calls).toMatchObject([[{ card: "[card]", note: "Mail [email]" }, { context: input.context }]]);
  expect(toolResults(model.requests[1])).toEqual(['{"key":"[secret]","badge":"[badge]","order":"1234567890123456"}']);
  expect(await api.request(id, (await api.eventTypes(id)).lastIndexOf("ModelRequested"))).toEqual(model.requests[1]);
  expect(await dumpOf(api.stores)).not.toMatch(/sk-live|4111 ?1111|me@shop|7946 0958|EMP-1/);
});
