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
import { launch } from "../../support/app.ts";
import { sleep } from "../../support/async.ts";
import { scripted } from "../../support/scripted-model.ts";

const ROLES = ["user", "viewer", "operator", "approver", "auditor", "admin"];

/** Every field of the guarded types, under the roles beside admin that may use it. A new one must be added here. */
const ACCESS = {
  "user viewer operator approver auditor": `Query.me Query.task Query.tasks Subscription.taskUpdated Subscription.tasksUpdated Subscription.tokenDeltas
    Task.id Task.agent Task.goal Task.subject Task.status Task.waitingFor Task.revision Task.conversation Task.reply Task.result Task.question Task.questionRevision
    Task.actions Task.erased Task.messages Task.wakesAt Task.createdAt Task.updatedAt`,
  "viewer operator approver auditor": `Query.agents Query.readModels Query.damagedStreams Query.toolCall Query.toolCalls Query.toolCallGroups Query.events Query.decisions
    Query.eventGroups Query.why Query.trigger Query.triggers Query.followUps Query.notifications Query.spendCaps Subscription.taskEvents Subscription.events
    Task.agentVersion Task.priority Task.stateBar Task.stage Task.stages Task.trigger Task.briefing Task.parent Task.children Task.failedCallCount Task.error Task.usage
    Task.budget Task.toolCalls Task.events Task.checkpoints Task.modelRequest Task.state Task.workspace Task.compensation
    Task.kind Task.fork Task.steps Task.story Query.calendar Query.compareTasks Query.replayTask Query.statistics Query.evaluations`,
  "user operator": "Mutation.startTask Mutation.sendMessage Mutation.cancelTask",
  operator: `Mutation.signalTask Mutation.pauseTask Mutation.resumeTask Mutation.closeTask Mutation.raiseBudget Mutation.compensateTask Mutation.createTrigger
    Mutation.pauseTrigger Mutation.resumeTrigger Mutation.fireTrigger Mutation.deleteTrigger Mutation.cancelFollowUp Mutation.remember Mutation.forget Mutation.correctMemory
    Mutation.consolidateMemory Mutation.forkTask Mutation.rehearseTask Mutation.rollbackTask Mutation.importTasks Mutation.recordEvaluation`,
  approver: "Mutation.approveToolCall Mutation.denyToolCall Mutation.resolveToolCall",
  "operator auditor":
    "Query.recall Query.forgetDryRun Query.correctMemoryDryRun Query.memory Query.memories Query.explainMemory Query.consolidation",
  auditor:
    "Query.verifyLog Query.verifyTask Query.seals Query.signingKeys Query.erasure Query.subject Query.legalHold Subscription.verification",
  "": "Task.erasable Mutation.rebuild Mutation.eraseSubject Mutation.eraseTask Mutation.placeLegalHold Mutation.releaseLegalHold Mutation.sealLog Mutation.rotateSigningKey",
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
  return { Int: "1", Float: "1", Boolean: "false", JSON: "1" }[type.name] ?? `"${name === "agent" ? "agent" : "x"}"`;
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
  const taskId = await api.as("user").start();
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

test("the fields that a user may use lead to no type but these, whose own fields need no guard", () => {
  const reached = new Set(GUARDED.map((name) => apiSchema().getType(name)));
  const open = [];
  for (const type of reached) {
    for (const field of fieldsOf(type)) {
      const isGuarded = GUARDED.includes(type.name);
      if (!isGuarded) open.push(`${type.name}.${field.name}`);
      if (
        (!isGuarded || expected.get(`${type.name}.${field.name}`)?.startsWith("user")) &&
        isObjectType(getNamedType(field.type))
      )
        reached.add(getNamedType(field.type));
    }
  }
  expect(
    open
      .filter((name) => !/(Connection|Edge|PageInfo)\./.test(name))
      .sort()
      .join(" "),
  ).toBe(
    "Caller.actor Caller.agents Caller.permissions Caller.roles Caller.visibleAgents Message.at Message.revision Message.role Message.text TokenDelta.revision TokenDelta.taskId TokenDelta.text",
  );
});
