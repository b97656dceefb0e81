import { getNamedType, isCompositeType, isNonNullType } from "graphql";
import { apiSchema } from "../../src/app/features.ts";
import { hasPermission } from "../../src/domain/core/access.ts";
import { EMPTY_REPORT } from "./tenants.ts";

const none = () => [{}];
const inTenant =
  (more = () => ({})) =>
  (it) => [more(it), { ...more(it), tenant: it.tenant }];
const filtered =
  (...filters) =>
  (it) => [
    {},
    ...[({ tenant }) => ({ tenant }), ({ subject }) => ({ subject }), ...filters].map((each) => ({ filter: each(it) })),
  ];
const byWord = ({ word }) => ({ text: word });
const grouped = (probe, by) => (it) => probe(it).map((args) => ({ ...args, by }));
const tasksFilter = filtered(
  ({ solo }) => ({ forkOf: solo }),
  ({ trigger }) => ({ trigger }),
);
const inBulk = (it) => tasksFilter(it).map((args) => ({ ...args, kind: "CANCEL", all: true }));
const callsFilter = filtered(byWord, ({ task }) => ({ taskId: task }));
const onTask =
  (more = {}) =>
  (it) =>
    [it.task, it.chat].map((taskId) => ({ taskId, ...more }));
const onCall =
  (more = {}) =>
  (it) =>
    [it.booking, it.refund].map((id) => ({ id, ...more }));
const onMemory =
  (more = {}) =>
  (it) =>
    [it.memory, it.procedure].map((id) => ({ id, ...more }));
const byId = (it) => [it.task, it.fork].map((id) => ({ id }));
const onTrigger = inTenant(({ trigger }) => ({ name: trigger }));
const onSubject = (more = {}) => inTenant(({ subject }) => ({ subject, ...more }));
const memoryScopes = (it) =>
  [{}, { subject: it.subject }, { subject: it.subject, tenant: it.tenant }].map((scope) => ({
    agent: "agent",
    ...scope,
  }));
const filesOf = (it) => [it.attachment, it.upload];
const starting = (it) =>
  inTenant(() => ({ agent: "agent", goal: "Own chat", subject: it.subject, idempotencyKey: "shared-key" }))(it).map(
    (input) => ({ input }),
  );

/** For every root field, the arguments with which to go after someone else's things. A new field must be added here. */
export const PROBES = {
  Query: {
    agents: none,
    archive: none,
    bulkAction: (it) => [{ id: it.bulkAction }],
    bulkActionDryRun: inBulk,
    bulkActions: inTenant(),
    calendar: () => [{ lastDays: 2 }],
    compareTasks: (it) => [
      { a: it.solo, b: it.fork },
      { a: it.solo.slice(0, 8), b: it.task.slice(0, 8) },
    ],
    consolidation: inTenant(() => ({ agent: "agent" })),
    correctMemoryDryRun: onMemory({ text: "Other." }),
    credentials: onSubject(),
    damagedStreams: (it) => [{}, { taskId: it.damaged }, { tenant: it.tenant }],
    decisions: filtered(byWord),
    erasure: (it) => [{ id: it.erasure }],
    evaluations: inTenant(),
    eventGroups: grouped(filtered(byWord), ["TENANT", "TYPE"]),
    events: filtered(byWord),
    explainMemory: (it) => [{ id: it.memory, taskId: it.task }],
    followUps: filtered(),
    forgetDryRun: onMemory(),
    legalHold: onSubject(),
    me: none,
    memories: (it) => memoryScopes(it).map((filter) => ({ filter })),
    memory: onMemory(),
    notifications: inTenant(),
    readModels: none,
    recall: (it) => memoryScopes(it).map((scope) => ({ input: { ...scope, query: "books aisle" } })),
    replayTask: byId,
    retention: none,
    seals: none,
    timestamp: none,
    lastVerification: none,
    nextVerificationAt: none,
    signingKeys: none,
    spendCaps: inTenant(),
    statistics: tasksFilter,
    subject: inTenant(({ subject }) => ({ name: subject })),
    task: (it) => [...byId(it), { id: it.task, atRevision: 1 }, { id: it.task, atRevision: 900 }, { id: it.damaged }],
    tasks: tasksFilter,
    tenants: none,
    thread: inTenant(({ subject }) => ({ agent: "agent", name: "shared-key", subject })),
    toolCall: onCall(),
    toolCallGroups: grouped(callsFilter, ["TENANT", "TOOL"]),
    toolCalls: callsFilter,
    trigger: onTrigger,
    triggers: inTenant(),
    verifyLog: none,
    verifyTask: (it) => [...byId(it), { id: it.damaged }],
    why: (it) => [{ toolCallId: it.refund }],
  },
  Mutation: {
    approveToolCall: onCall(),
    archiveLog: none,
    cancelFollowUp: (it) => [{ id: it.followUp }],
    cancelTask: onTask(),
    closeTask: onTask(),
    compensateTask: onTask(),
    consolidateMemory: inTenant(() => ({ agent: "agent" })),
    correctMemory: onMemory({ text: "Other." }),
    deleteTrigger: onTrigger,
    denyToolCall: onCall(),
    eraseSubject: onSubject(),
    eraseTask: (it) => [{ taskId: it.solo }],
    eraseTenant: (it) => [{ tenant: it.tenant }],
    fireTrigger: onTrigger,
    forget: onMemory(),
    forkTask: (it) => [{ input: { taskId: it.task } }],
    pauseTask: onTask(),
    pauseTrigger: onTrigger,
    placeLegalHold: onSubject({ reason: "A case." }),
    raiseBudget: onTask({ budget: { steps: 99 } }),
    rebuild: none,
    releaseLegalHold: onSubject(),
    removeCredential: (it) => onSubject({ name: it.word })(it),
    resolveToolCall: onCall({ resolution: "FAILED" }),
    resumeTask: onTask(),
    resumeTrigger: onTrigger,
    retryTask: onTask(),
    rollbackTask: onTask({ toRevision: 0 }),
    rotateSigningKey: none,
    sealLog: none,
    sendMessage: onTask({ text: "Hello?" }),
    setCredential: onSubject({ name: "own", value: "Its own value." }),
    setTenantLimits: (it) => [{ tenant: it.tenant, concurrency: 1 }],
    signalTask: onTask({ name: "go" }),
    upgradeTask: onTask(),
    startBulkAction: inBulk,
    stopBulkAction: (it) => [{ id: it.bulkAction }],
    createTrigger: (it) =>
      inTenant(() => ({ name: it.trigger, agent: "agent", goal: "Own chat", every: "8d" }))(it).map((input) => ({
        input,
      })),
    importTasks: inTenant((it) => ({
      agent: "agent",
      transcripts: [
        {
          subject: it.subject,
          messages: [
            { role: "user", content: "Own" },
            { role: "assistant", content: "Hi." },
          ],
        },
      ],
    })),
    recordEvaluation: inTenant((it) => ({ name: it.evaluation, report: EMPTY_REPORT })),
    rehearseTask: (it) => starting(it).map(({ input }) => ({ input: { ...input, idempotencyKey: "other-key" } })),
    remember: (it) =>
      memoryScopes(it)
        .slice(1)
        .map((scope) => ({ memories: [{ ...scope, kind: "FACT", key: "seat", text: "Own." }] })),
    startTask: (it) => [
      ...starting(it),
      ...filesOf(it).map((id) => ({ input: { agent: "agent", goal: "Own chat", attachments: [id] } })),
    ],
  },
  Subscription: {
    events: filtered(byWord),
    taskEvents: onTask(),
    taskUpdated: onTask(),
    tasksUpdated: tasksFilter,
    taskProgress: onTask(),
    newestTasks: tasksFilter,
    tokenDeltas: onTask(),
    verification: none,
  },
};

/** These make something under the given names in the caller's own data, so they come last, and their answers differ each time. */
export const CREATING = [
  "consolidateMemory",
  "createTrigger",
  "importTasks",
  "recordEvaluation",
  "rehearseTask",
  "remember",
  "setCredential",
  "startBulkAction",
  "startTask",
];

const DEPTH = 4;

/** All that this role may read of a type, down to a depth. `edges` only repeats `nodes`. */
function selectionOf(type, role, depth, above) {
  if (!isCompositeType(type)) return "";
  const fields = Object.values(type.getFields()).flatMap((field) => {
    const { permission, admitsUsers } = field.extensions;
    const inner = getNamedType(field.type);
    const isAllowed = !permission || hasPermission([role], permission) || (admitsUsers && role === "user");
    if (!isAllowed || field.name === "edges" || field.args.some((arg) => isNonNullType(arg.type))) return [];
    if (isCompositeType(inner) && (depth === 1 || above.includes(inner))) return [];
    return [field.name + selectionOf(inner, role, depth - 1, [...above, type])];
  });
  return ` { __typename ${fields.join(" ")} }`;
}

/** An operation on a root field that takes each argument as a variable, and reads all that the role may. */
export function operationOn(kind, name, role) {
  const field = apiSchema().getType(kind).getFields()[name];
  const list = (text) => (field.args.length > 0 ? `(${field.args.map(text).join(", ")})` : "");
  const selection = selectionOf(getNamedType(field.type), role, DEPTH, []);
  return `${kind.toLowerCase()} ${list((arg) => `$${arg.name}: ${arg.type}`)} { ${name}${list((arg) => `${arg.name}: $${arg.name}`)}${selection} }`;
}

/** The queries that a token with a tenant is refused. A refusal is logged, and so changes the tenant's lists. */
export const WHOLE_LOG_QUERIES = [
  "archive",
  "readModels",
  "seals",
  "verifyLog",
  "timestamp",
  "lastVerification",
  "nextVerificationAt",
];

/** For every route, the requests with which to go after someone else's things. */
export const ROUTE_PROBES = {
  "/export": (it) => [
    ...["events", "calls", "usage"].flatMap((what) => filtered(byWord)(it).map((args) => ({ what, ...args }))),
    ...inTenant(() => ({ what: "subject", subject: it.subject }))(it),
    { what: "tenant", tenant: it.tenant },
    { what: "period", since: "2020-01-01" },
    ...["report", "bundle"].flatMap((what) => [it.task, it.damaged].map((task) => ({ what, task }))),
  ],
  "/files": filesOf,
  "/ag-ui": (it) =>
    [`approval:${it.booking}:1:0`, `question:${it.chat}:1:0`].map((interruptId) => ({
      ...{ threadId: "none", runId: "run", messages: [] },
      resume: [{ interruptId, status: "resolved", payload: { approved: true, answer: "Own." } }],
    })),
  "/chat": (it) =>
    [
      { role: "user", parts: [{ type: "file", mediaType: "text/plain", url: `/files/${it.attachment}` }] },
      {
        role: "assistant",
        parts: [
          {
            type: "tool-book",
            state: "approval-responded",
            approval: { id: `approval:${it.booking}:1:0`, approved: true },
          },
        ],
      },
    ].map((message) => ({ id: "none", messages: [{ id: "m", ...message }] })),
  "/mcp": (it) =>
    [
      { name: "agent", arguments: { taskId: it.chat, goal: "Own." } },
      { name: "why", arguments: { toolCallId: it.refund } },
      { name: "search", arguments: { text: it.word } },
    ].map((params) => ({ jsonrpc: "2.0", id: 1, method: "tools/call", params })),
  // The gateway takes no id. tests/e2e/gateway has one tenant continue another's conversation, and name its run.
  "/v1": () => [],
  // A hook takes a signature and no token. It is probed with a signal for another tenant's task.
  "/hooks": () => [],
  // A link takes a ticket and no token. tests/e2e/credentials shows who is given one.
  "/oauth": () => [],
};
