import {
  getNamedType,
  isCompositeType,
  isEnumType,
  isInputObjectType,
  isListType,
  isNonNullType,
  isObjectType,
} from "graphql";
import { expect, test } from "vitest";
import { apiSchema } from "../../../src/app/features.ts";
import { hasPermission } from "../../../src/domain/core/access.ts";
import { launch } from "../../support/app.ts";
import { sleep } from "../../support/async.ts";
import { scripted } from "../../support/scripted-model.ts";

const ROLES = ["user", "viewer", "operator", "approver", "auditor", "admin"];

/** Every field of the guarded types, under the roles beside admin that may use it. A new one must be added here. */
const ACCESS = {
  "user viewer operator approver auditor": `Query.me Query.task Query.tasks Subscription.taskUpdated Subscription.tasksUpdated Subscription.tokenDeltas
    Task.id Task.agent Task.goal Task.subject Task.status Task.waitingFor Task.revision Task.conversation Task.reply Task.result Task.question Task.questionRevision
    Query.credentials Task.credentialRequests Query.toolCall Query.toolCalls Task.toolCalls Task.tenant Task.input Task.isWorkflow Task.actions Task.erased Task.archived Task.messages Task.wakesAt Task.createdAt Task.updatedAt
    Task.retriedAs Task.turnRevision Task.openQuestions Task.stalled Task.pendingApprovals Subscription.taskProgress Subscription.newestTasks`,
  "viewer operator approver auditor": `Query.agents Query.readModels Query.damagedStreams Query.tenants Query.toolCallGroups Query.events Query.decisions
    Query.eventGroups Query.why Query.trigger Query.triggers Query.followUps Query.notifications Query.spendCaps Subscription.taskEvents Subscription.events
    Task.agentVersion Task.priority Task.stateBar Task.stage Task.stages Task.trigger Task.briefing Task.parent Task.children Task.failedCallCount Task.error Task.usage
    Task.budget Task.events Task.checkpoints Task.modelRequest Task.state Task.workspace Task.compensation
    Task.kind Task.fork Task.steps Task.story Query.calendar Query.compareTasks Query.replayTask Query.statistics Query.evaluations
    Task.outdated Task.upgradeRefusal Task.upgradeStages
    Query.bulkAction Query.bulkActions`,
  "user operator":
    "Mutation.startTask Mutation.sendMessage Mutation.cancelTask Mutation.closeTask Mutation.forget Mutation.correctMemory Query.thread",
  operator: `Mutation.signalTask Mutation.pauseTask Mutation.resumeTask Mutation.raiseBudget Mutation.compensateTask Mutation.createTrigger
    Mutation.pauseTrigger Mutation.resumeTrigger Mutation.fireTrigger Mutation.deleteTrigger Mutation.cancelFollowUp Mutation.remember
    Mutation.consolidateMemory Mutation.forkTask Mutation.rehearseTask Mutation.rollbackTask Mutation.importTasks Mutation.recordEvaluation
    Mutation.upgradeTask
    Mutation.retryTask Mutation.startBulkAction Mutation.stopBulkAction Query.bulkActionDryRun`,
  "user approver": "Mutation.approveToolCall Mutation.denyToolCall",
  approver: "Mutation.resolveToolCall",
  "user operator auditor": "Query.memory Query.memories",
  // With no subject or tenant named, these concern the deployment's credentials, which an operator may not change.
  user: "Mutation.eraseSubject Mutation.setCredential Mutation.removeCredential",
  "operator auditor":
    "Query.recall Query.forgetDryRun Query.correctMemoryDryRun Query.explainMemory Query.consolidation",
  auditor:
    "Query.archive Query.retention Query.verifyLog Query.verifyTask Query.seals Query.timestamp Query.lastVerification Query.nextVerificationAt Query.signingKeys Query.erasure Query.subject Query.legalHold Subscription.verification",
  "": "Task.erasable Mutation.archiveLog Mutation.rebuild Mutation.eraseTenant Mutation.setTenantLimits Mutation.eraseTask Mutation.placeLegalHold Mutation.releaseLegalHold Mutation.sealLog Mutation.rotateSigningKey",
};

const GUARDED = ["Query", "Mutation", "Subscription", "Task"];
const fieldsOf = (type) => Object.values(type.getFields());
const expected = new Map(
  Object.entries(ACCESS).flatMap(([roles, fields]) =>
    fields.split(/\s+/).map((field) => [field, `${roles} admin`.trim()]),
  ),
);

/** The least that the type takes. */
function sample(wrapped, name) {
  const type = isNonNullType(wrapped) ? wrapped.ofType : wrapped;
  if (isListType(type)) return "[]";
  if (isEnumType(type)) return type.getValues()[0].name;
  if (isInputObjectType(type)) return `{ ${required(fieldsOf(type))} }`;
  return (
    { Int: "1", Float: "1", Boolean: "false", JSON: "1" }[type.name] ??
    `"${{ agent: "agent", subject: "customer-1" }[name] ?? "x"}"`
  );
}

const required = (members) =>
  members
    .filter(({ type }) => isNonNullType(type))
    .map(({ name, type }) => `${name}: ${sample(type, name)}`)
    .join(" ");

function operationFor(type, field, taskId) {
  const args = required(field.args);
  const selection = `${field.name}${args && `(${args})`} ${isCompositeType(getNamedType(field.type)) ? "{ __typename }" : ""}`;
  return type === "Task" ? `{ task(id: "${taskId}") { ${selection} } }` : `${type.toLowerCase()} { ${selection} }`;
}

test("every field is open to the roles that it is meant for and to no other, over HTTP and WebSocket", {
  timeout: 120_000,
}, async () => {
  const api = await launch({ model: scripted("Done.") });
  const clients = ROLES.map((role) => ({ role, http: api.as(role), socket: api.as(role).socket({}) }));
  const overHttp = ({ http }, query) =>
    http.query(query).then(
      () => "",
      ({ code }) => code,
    );
  const overSocket = async ({ socket }, query) => {
    const updates = socket.iterate({ query });
    const first = updates.next().then(
      ({ value }) => value?.errors?.[0].extensions.code,
      ([{ extensions }]) => extensions.code,
    );
    return first.finally(() => updates.return());
  };
  /** A subscription that is allowed may have nothing to say until something happens. */
  const stirring = async (answer) => {
    const answered = answer.then(() => true);
    while (!(await Promise.race([answered, sleep(300, false)]))) await api.as("user").start();
    return answer;
  };
  const actual = new Map();
  for (const type of GUARDED) {
    // The mutations erase the user, and the task with them.
    const taskId = await api.as("user").start();
    for (const field of fieldsOf(apiSchema().getType(type))) {
      const query = operationFor(type, field, taskId);
      const allowed = async (attempt) => {
        const codes = await Promise.all(clients.map((client) => attempt(client, query)));
        expect(codes, query).not.toContain("INTERNAL_SERVER_ERROR");
        return ROLES.filter((_, index) => codes[index] !== "FORBIDDEN").join(" ");
      };
      const bySocket = allowed(overSocket);
      actual.set(`${type}.${field.name}`, await (type === "Subscription" ? stirring(bySocket) : bySocket));
      if (type !== "Subscription") expect(await allowed(overHttp), query).toBe(actual.get(`${type}.${field.name}`));
    }
  }
  expect(Object.fromEntries(actual)).toEqual(Object.fromEntries(expected));
});

test("the fields that a user may use lead to no other fields than these", () => {
  const reached = new Set(GUARDED.map((name) => apiSchema().getType(name)));
  const open = [];
  for (const type of reached) {
    for (const field of fieldsOf(type)) {
      const { permission, admitsUsers } = field.extensions;
      const isOpen = !permission || admitsUsers || hasPermission(["user"], permission);
      if (isOpen && !GUARDED.includes(type.name)) open.push(`${type.name}.${field.name}`);
      if (isOpen && isObjectType(getNamedType(field.type))) reached.add(getNamedType(field.type));
    }
  }
  const names = open.filter((name) => !/(Connection|Edge|PageInfo)\./.test(name));
  expect(names.sort()).toEqual(
    `Attachment.bytes Attachment.id Attachment.name Attachment.problem Attachment.sha256 Attachment.type
    Caller.actor Caller.agents Caller.permissions Caller.roles Caller.startable Caller.subject Caller.tenant Caller.visibleAgents
    Credential.level Credential.name Credential.setAt CredentialRequest.link CredentialRequest.name CredentialRequest.server
    Erasure.completedAt Erasure.id Erasure.memories Erasure.requestedAt Erasure.tasks Memory.archivedAs Memory.endedAt
    Memory.entities Memory.expiresAt Memory.id Memory.importance Memory.key Memory.kind Memory.occurredAt Memory.owner
    Memory.speaker Memory.status Memory.storedAt Memory.subject Memory.taskId Memory.tenant Memory.text Memory.thread
    Memory.version Memory.versions Message.at Message.attachments Message.revision Message.role Message.text
    Message.transcript Question.revision Question.taskId Question.text
    Startable.description Startable.inputSchema Startable.isWorkflow Startable.name
    TaskProgress.calls TaskProgress.delta TaskProgress.message TaskProgress.rejected TaskProgress.revision TaskProgress.task
    TokenDelta.offset TokenDelta.revision TokenDelta.taskId TokenDelta.text TokenDelta.withdrawn
    ToolCall.actions ToolCall.approvalRefusal ToolCall.approvalsGiven ToolCall.approversNeeded
    ToolCall.arguments ToolCall.awaitsSubject ToolCall.caution
    ToolCall.expiresAt ToolCall.finishedAt ToolCall.id ToolCall.requestedAt ToolCall.status ToolCall.taskId ToolCall.tool
    ToolCall.version`.split(/\s+/),
  );
});
