/** An end user may not ask for some fields, so each operation takes `$inspects`. */
const CALL = `id taskId tool arguments status version caution expiresAt ... @include(if: $inspects) { result error }`;

const TASK = `id agent goal subject conversation status waitingFor revision reply result question questionRevision erased
  createdAt updatedAt stalled openQuestions { taskId revision text } pendingApprovals { ${CALL} actions } ... @include(if: $inspects) { error stateBar }`;

const operation = (kind: string, variables: string, field: string, selection: string) =>
  `${kind} ($inspects: Boolean!, ${variables}) { answer: ${field} { ${selection} } }`;

export const PERMISSIONS = "{ me { permissions } }";

export const START = operation("mutation", "$input: StartTaskInput!", "startTask(input: $input)", TASK);

export const READ_TASK = operation("query", "$id: ID!", "task(id: $id)", TASK);

export const READ_CALL = operation("query", "$id: ID!", "toolCall(id: $id)", CALL);

export const SEND = operation(
  "mutation",
  "$id: ID!, $text: String!, $attachments: [ID!], $questionRevision: Int, $idempotencyKey: String",
  "sendMessage(taskId: $id, text: $text, attachments: $attachments, questionRevision: $questionRevision, idempotencyKey: $idempotencyKey)",
  TASK,
);

export const CANCEL = operation(
  "mutation",
  "$id: ID!, $reason: String",
  "cancelTask(taskId: $id, reason: $reason)",
  TASK,
);

export const APPROVE = operation(
  "mutation",
  "$id: ID!, $expectedVersion: Int, $comment: String, $arguments: JSON",
  "approveToolCall(id: $id, expectedVersion: $expectedVersion, comment: $comment, arguments: $arguments)",
  CALL,
);

export const DENY = operation(
  "mutation",
  "$id: ID!, $expectedVersion: Int, $comment: String",
  "denyToolCall(id: $id, expectedVersion: $expectedVersion, comment: $comment)",
  CALL,
);

export const STATUS = "subscription ($id: ID!) { answer: taskUpdated(taskId: $id) { status } }";

export const PROGRESS = operation(
  "subscription",
  "$id: ID!, $after: Int",
  "taskProgress(taskId: $id, afterRevision: $after)",
  `revision rejected message { revision role text at attachments { id name type bytes } } calls { ${CALL} } task { ${TASK} }
  delta { revision offset text withdrawn }`,
);

export const EVENTS = `subscription ($id: ID!, $after: Int) {
  answer: taskEvents(taskId: $id, afterRevision: $after) { revision type at actor onBehalfOf data content } }`;

export const NEWEST = operation(
  "subscription",
  "$filter: TaskFilter, $first: Int",
  "newestTasks(filter: $filter, first: $first)",
  TASK,
);
